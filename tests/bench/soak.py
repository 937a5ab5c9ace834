"""Whether memory and descriptors stay flat over a long run."""

import statistics

from bench import loads, profilers
from bench.table import heading, mib, row

READINGS = 12
FLAT_GROWTH = 1.05
SPARE_DESCRIPTORS = 16


def soak_under(options, load):
    """Whether the last third of the run holds no more than the middle one."""
    memory, descriptors = [], []
    heading("load", "seconds", "MiB", "descriptors", "CPU s", "files known", "names MiB")
    with (
        loads.under(loads.LOADS[load]) as directory,
        profilers.daemon(options.frequency, "--cgroup", directory) as profiler,
    ):
        for reading in range(1, READINGS + 1):
            profiler.watch(options.seconds / READINGS)
            profiler.check_running()
            memory.append(profiler.memory)
            descriptors.append(profiler.descriptors)
            caches = profiler.daemon.status()["counters"]
            row(
                *(load, f"{reading * options.seconds / READINGS:.0f}", mib(profiler.memory)),
                *(profiler.descriptors, f"{profiler.usage().seconds:.2f}"),
                *(caches["files_known"], mib(caches["name_cache_bytes"])),
            )
        profiler.stop()
        samples = profiler.stats()["samples"]
    third, median = READINGS // 3, statistics.median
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
