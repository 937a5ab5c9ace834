<?php
// Usage: cases.php CASE[=SECONDS]...  The tests find lines by the comments that start with @.

namespace Shop;

function now(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin(float $seconds): void
{
    for ($end = now() + $seconds, $sum = 0; now() < $end;) {
        for ($i = 0; $i < 200000; $i++) $sum ^= $i; // @spin
    }
}

class Till
{
    public function inner(): void
    {
        spin(0.002); // @inner
    }

    public function middle(): void
    {
        $this->inner(); // @middle
    }

    public function outer(): void
    {
        $this->middle(); // @outer
    }

    public static function größe(float $seconds): void
    {
        array_map(fn ($amount) => spin($amount), [$seconds]);
    }
}

// Each step is short, so that a JIT gets to compile the whole chain.
function chain(float $seconds): void
{
    for ($till = new Till(), $end = now() + $seconds; now() < $end;) {
        $till->outer();
    }
}

function names(float $seconds): void
{
    Till::größe($seconds);
}

function produce(float $seconds): \Generator
{
    yield spin($seconds);
}

function delegate(float $seconds): \Generator
{
    yield from produce($seconds);
}

function generators(float $seconds): void
{
    foreach (delegate($seconds) as $_);
}

function recurse(int $depth, float $seconds): void
{
    $depth > 1 ? recurse($depth - 1, $seconds) : spin($seconds);
}

function deep(float $seconds): void
{
    recurse(500, $seconds);
}

function in_fiber(float $seconds): void
{
    spin($seconds);
}

function fibers(float $seconds): void
{
    (new \Fiber(fn () => in_fiber($seconds)))->start();
}

function patterns(float $seconds): void
{
    $text = str_repeat('lorem ipsum dolor ', 2000);
    for ($end = now() + $seconds; now() < $end;) {
        preg_match('/(\w+) (\w+) amet/', $text . 'sit amet');
        preg_replace('/\w+\s+(?=\d)/', '', $text);
    }
}

// Each request's function takes the place of the last one's. made_N_K calls only kept_K.
function reuse(int $number): void
{
    $kind = $number % 7;
    $name = sprintf('made_%04d_%d', $number, $kind);
    eval("function kept_$kind() { Shop\\spin(0.004); } function $name() { kept_$kind(); }");
    $name();
}

// What a page might do.
function page(): void
{
    $rows = [];
    for ($i = 0; $i < 1500; $i++) {
        $rows[] = ['id' => $i, 'name' => md5("row $i"), 'mail' => "user$i@example.org"];
    }
    usort($rows, fn ($a, $b) => strcmp($a['name'], $b['name']));
    $html = '';
    foreach (json_decode(json_encode($rows), true) as $row) {
        $mail = preg_replace('/^(\w)\w*@/', '$1...@', $row['mail']);
        $html .= sprintf("<tr><td>%d<td>%s\n", $row['id'], htmlspecialchars($mail));
    }
    echo strlen($html);
}

if (PHP_SAPI != 'cli') {
    isset($_GET['reuse']) ? reuse((int) $_GET['reuse']) : page();
} else {
    foreach (array_slice($argv, 1) as $argument) {
        [$case, $amount] = explode('=', "$argument=0.1");
        ("Shop\\$case")((float) $amount);
    }
}
