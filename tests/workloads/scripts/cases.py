"""Usage: cases.py CASE[=SECONDS]...  The tests find lines by the comments that start with @."""

import ctypes
import functools
import os
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for number in range(20000):  # @spin
            number += 1  # @spin


def inner(seconds):
    spin(seconds)  # @inner


def middle(seconds):
    inner(seconds)  # @middle


def outer(seconds):
    seconds += 0
    middle(seconds)  # @outer


def in_thread(name, function, *arguments):
    def run():
        ctypes.CDLL(None).prctl(15, name.encode(), 0, 0, 0)
        function(*arguments)

    thread = threading.Thread(target=run)
    thread.start()
    return thread


def chain(seconds):
    in_thread("chain", outer, seconds).join()


def crowd(seconds):
    """Threads that run without the GIL, behind many that wait."""
    library, done = ctypes.CDLL(os.environ["CALLBACK_LIBRARY"]), threading.Event()

    def left():
        library.spin_natively(ctypes.c_double(seconds))

    def right():
        library.spin_natively(ctypes.c_double(seconds))

    waiting = [in_thread("idle", done.wait) for _ in range(50)]
    busy = [in_thread("left", left), in_thread("right", right)]
    waiting += [in_thread("idle", done.wait) for _ in range(50)]
    for thread in busy:
        thread.join()
    done.set()


def wrapped(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Shop:
    class Till:
        @staticmethod
        def añadir(seconds):
            合計(seconds)

    def __init__(self, seconds):
        self.open(seconds)

    @wrapped
    def open(self, seconds):
        self.Till.añadir(seconds)


def 合計(seconds):
    𠮷(seconds)


def 𠮷(seconds):
    spin(seconds)


def names(seconds):
    # Often enough for the call of the constructor to be specialised.
    for _ in range(20):
        Shop(seconds / 20)


def produce(seconds):
    yield spin(seconds)


def delegate(seconds):
    yield from produce(seconds)


def generators(seconds):
    list(delegate(seconds))


async def fetch(seconds):
    spin(seconds)


async def handle(seconds):
    await fetch(seconds)


def coroutines(seconds):
    list(handle(seconds).__await__())


def called_back(seconds):
    spin(seconds)


def through_c(seconds):
    callback = ctypes.CFUNCTYPE(None, ctypes.c_double)(called_back)
    ctypes.CDLL(os.environ["CALLBACK_LIBRARY"]).call_back(callback, ctypes.c_double(seconds))


def recurse(depth, seconds):
    return recurse(depth - 1, seconds) if depth > 1 else spin(seconds)


def deep(seconds):
    recurse(500, seconds)


def reuse(seconds):
    """Code objects that take each other's place. made_N_K calls only kept_K."""
    kept = {"spin": spin}
    for kind in range(7):
        exec(f"def kept_{kind}(): spin(0.004)", kept)
    for number in range(int(seconds / 0.004)):
        name, scope = f"made_{number:04}_{number % 7}", {}
        exec(f"def {name}(): kept_{number % 7}()", kept, scope)
        scope.pop(name)()


def work(seconds):
    spin(seconds)


def fork(seconds):
    for _ in range(10):
        if not os.fork():
            ctypes.CDLL(None).prctl(15, b"worker", 0, 0, 0)
            work(seconds / 10)
            os._exit(0)
        os.wait()


def application(environment, start_response):
    """For a WSGI server."""
    outer(0.02)
    start_response("200 OK", [])
    return [b"done"]


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        case, _, amount = argument.partition("=")
        globals()[case](float(amount or 0.1))
