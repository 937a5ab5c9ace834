"""What a query over a day of batches costs the daemon."""

import ctypes
import itertools
import shutil
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import loads, profilers
from bench.table import heading, mib, row

INTERVAL_SECONDS = 10
BATCHES_A_DAY = 86400 // INTERVAL_SECONDS
# Offsets in a batch's header, which docs/store.md describes.
CHECKSUM, CHECKED, INFO = 8, 16, 24
QUERIES = ["/v1/profile?format=json", "/v1/profile?format=pprof", "/v1/timeline?since=1d"]


def real_batches(load, frequency, seconds):
    with (
        loads.under(loads.LOADS[load]) as directory,
        profilers.daemon(frequency, "--cgroup", directory) as profiler,
    ):
        profiler.watch(seconds)
        profiler.stop()
        return [path.read_bytes() for path in sorted(profiler.daemon.store.glob("*.batch"))]


def fill(store, batches, count):
    """The same batches again and again, so their stacks and PIDs repeat more than a day's do."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.argtypes, xxh3.restype = (ctypes.c_char_p, ctypes.c_size_t), ctypes.c_uint64
    now = int(time.time())
    starts = range(now - count * INTERVAL_SECONDS, now, INTERVAL_SECONDS)
    shutil.rmtree(store, ignore_errors=True)
    store.mkdir()
    for number, (start, batch) in enumerate(zip(starts, itertools.cycle(batches)), 1):
        file = bytearray(batch)
        struct.pack_into("<3Q", file, INFO, number, start * 10**9, INTERVAL_SECONDS * 10**9)
        struct.pack_into("<Q", file, CHECKSUM, xxh3(bytes(file[CHECKED:]), len(file) - CHECKED))
        (store / f"{number:012}-{start}-{start + INTERVAL_SECONDS + 1}.batch").write_bytes(file)
    return sum(path.stat().st_size for path in store.iterdir())


def ask(profiler, target):
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(profiler.daemon.call, target)
        profiler.watch_until(asked.done)
    answer = asked.result()
    if answer.status != 200:
        profiler.fail(f"answered {answer.status}")
    return answer


def measure(profiler, target):
    profiler.peak_memory = 0
    before = profiler.usage()
    answer = ask(profiler, target)
    seconds = (profiler.usage() - before).seconds
    return f"{seconds:.2f}", mib(profiler.peak_memory), f"{len(answer.body):,}"


def day(options):
    heading("load", "store MiB", "query", "CPU s", "peak MiB", "bytes")
    store = Path("day").resolve()
    for load in options.load:
        size = fill(store, real_batches(load, options.frequency, options.seconds), BATCHES_A_DAY)
        with (
            loads.under(lambda start: None) as idle,
            profilers.daemon(options.frequency, "--cgroup", idle, "--store", store) as profiler,
        ):
            for target in QUERIES:
                row(load, mib(size), f"`{target}`", *measure(profiler, target))
