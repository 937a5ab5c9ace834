# Usage: cases.rb CASE[=SECONDS]...  The tests find lines by the comments that start with @.

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def count
  number = 0
  number += 1 while number < 5000 # @count
end

def spin(seconds)
  stop = now + seconds
  count while now < stop # @spin
end

module Shop
  module Priced
    def price(seconds) = Shop.größe(seconds)
  end

  class Till
    include Priced

    def inner
      spin(0.001) # @inner
    end

    def middle
      inner # @middle
    end

    def outer(_unused = [1, 2, 3].sum)
      middle # @outer
    end

    def self.open(seconds)
      "remembered" =~ /member/
      [seconds].each_slice(1) { |slice| slice.each_index { new.price(seconds) } }
    end
  end

  def self.größe(seconds) = spin(seconds)
end

# Each step is short, so that a JIT gets to compile the whole chain.
def chain(seconds)
  Thread.new do
    Thread.current.name = "chain"
    till = Shop::Till.new
    stop = now + seconds
    till.outer while now < stop
    Thread.current.name = "done" # the native thread lives on
  end.join
end

def names(seconds) = Shop::Till.open(seconds)

def recurse(depth, seconds) = depth > 1 ? recurse(depth - 1, seconds) : spin(seconds)

def deep(seconds) = recurse(500, seconds)

def in_fiber(seconds) = spin(seconds)

def fibers(seconds) = Fiber.new { in_fiber(seconds) }.resume

# So many instructions that the last lines are past the first blocks of the line index.
eval("def long(seconds)\n#{"  seconds += 0\n" * 300}  spin(seconds)\nend", nil, "long.rb", 1)

# Methods that take each other's place, or move. made_N_K calls only kept_K.
def reuse(seconds)
  7.times { |kind| eval("def kept_#{kind} = spin(0.004)") }
  (seconds / 0.004).to_i.times do |number|
    name = format("made_%04d_%d", number, number % 7)
    eval("def #{name} = kept_#{number % 7}")
    send(name)
    Object.remove_method(name)
    number % 10 == 0 ? GC.compact : GC.start(full_mark: false)
  end
end

ARGV.each do |argument|
  name, amount = argument.split("=")
  send(name, Float(amount || 0.1))
end
