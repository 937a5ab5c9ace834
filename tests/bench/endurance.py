"""How cost grows with size and with time."""

import statistics
import subprocess

from bench import loads, profilers
from bench.table import heading, mib, ratio, row
from support import cgroups
from support.paths import HOSTPROF
from support.program import running
from support.tools import build

# The larger size of each at the default length; both are cut down for shorter runs.
SIZES = {"processes": 5000, "binaries": 2000, "mappings": 60000, "stacks": 10000, "batches": 200}
DIMENSIONS = list(SIZES)
FULL_SECONDS = 20
SOAK_READINGS = 12
FLAT_GROWTH = 1.05
SPARE_DESCRIPTORS = 16


def crowd(dimension, count, seconds):
    program = build("crowd.c")
    if dimension == "binaries":
        script = 'for i in $(seq $1); do cp "$0" copy$i; ./copy$i stacks 1 $2; done; rm copy*'
        return ["sh", "-ec", script, program, count, seconds / count]
    return [program, "stacks" if dimension == "batches" else dimension, count, seconds]


def measure_size(options, dimension, count, seconds):
    """The daemon's CPU after its start-up; for batches, with that of a report on them all."""
    interval = ["--interval", "100ms"] if dimension == "batches" else []
    with (
        cgroups.cgroup() as directory,
        profilers.daemon(options.frequency, "--cgroup", directory, *interval) as profiler,
    ):
        before = profiler.usage()
        with running(*cgroups.inside(directory), *crowd(dimension, count, seconds)) as load:
            profiler.watch_until(lambda: load.poll() is not None)
        if load.returncode:
            raise subprocess.CalledProcessError(load.returncode, load.args)
        profiler.stop()
        if dimension == "batches":
            with profiler.command(HOSTPROF, "report", "--store", "store", "--since", "1d"):
                profiler.finish()
        cost, work = (profiler.usage() - before).seconds, cgroups.cpu_seconds(directory)
        return cost, work, profiler.peak_memory, profiler.stats()["samples"]


def scale(options):
    heading("of", "count", "profiled CPU s", "CPU s", "growth to the work's", "peak MiB", "lost")
    for dimension in options.load:
        large = max(10, int(SIZES[dimension] * min(1, options.seconds / FULL_SECONDS)))
        shares = []
        for count, seconds in ((large // 10, options.seconds / 10), (large, options.seconds)):
            cost, work, memory, samples = measure_size(options, dimension, count, seconds)
            shares.append(cost / work)
            row(
                *(dimension, count, f"{work:.2f}", f"{cost:.3f}", ratio(shares[-1], shares[0])),
                *(mib(memory), f"{sum(samples['lost'].values())} of {samples['taken']}"),
            )


def soak_under(options, load):
    """Whether the last third of the run holds no more than the middle one."""
    memory, descriptors = [], []
    heading("load", "seconds", "MiB", "descriptors", "CPU s")
    with (
        loads.under(loads.LOADS[load]) as directory,
        profilers.daemon(options.frequency, "--cgroup", directory) as profiler,
    ):
        for reading in range(1, SOAK_READINGS + 1):
            profiler.watch(options.seconds / SOAK_READINGS)
            profiler.check_running()
            memory.append(profiler.memory)
            descriptors.append(profiler.descriptors)
            row(
                *(load, f"{reading * options.seconds / SOAK_READINGS:.0f}", mib(profiler.memory)),
                *(profiler.descriptors, f"{profiler.usage().seconds:.2f}"),
            )
        profiler.stop()
        samples = profiler.stats()["samples"]
    third, median = SOAK_READINGS // 3, statistics.median
    flat = median(memory[-third:]) <= FLAT_GROWTH * median(memory[third:-third])
    flat &= min(descriptors[-third:]) <= max(descriptors[third:-third]) + SPARE_DESCRIPTORS
    lost = sum(samples["lost"].values())
    print(
        f"\n{'Flat' if flat else 'GROWING'}; peak {mib(profiler.peak_memory)} MiB; "
        f"{samples['taken']} samples taken, {samples['stored']} stored, {lost} lost.\n"
    )
    return flat and samples["taken"] == samples["stored"] + lost


def soak(options):
    failures = [load for load in options.load if not soak_under(options, load)]
    return 1 if failures else 0
