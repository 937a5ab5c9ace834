"""One recording's CPU and memory, beside perf's and an empty BPF program's."""

import time
from dataclasses import dataclass

from bench import loads, profilers
from bench.meter import Usage
from bench.quality import Quality
from bench.table import heading, mib, ratio, row
from support import cgroups
from support.paths import HOSTPROF


@dataclass
class Outcome:
    usage: Usage
    memory: int
    quality: Quality
    profiled: float  # the load's CPU seconds meanwhile
    written: int = 0

    @property
    def share(self):
        return self.usage.seconds / self.profiled


def record_with_hostprof(options, directory):
    command = [HOSTPROF, "record", "--cgroup", directory, "-F", options.frequency]
    command += ["-d", f"{options.seconds * 1000:.0f}ms", "-o", "out.pb.gz", "--stats", "stats.json"]
    start = cgroups.cpu_seconds(directory)
    with profilers.metered() as profiler, profiler.command(*command):
        profiler.finish()
        profiled = cgroups.cpu_seconds(directory) - start
        written = (profiler.files / "out.pb.gz").stat().st_size
        quality = Quality.of_hostprof(profiler.stats())
        return Outcome(profiler.usage(), profiler.peak_memory, quality, profiled, written)


def record_with_perf(options, directory):
    command = ["perf", "record", "--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
    command += ["-e", "cpu-clock", "-F", options.frequency, "--call-graph", "dwarf", "-a"]
    command += ["-G", directory.relative_to(cgroups.MOUNT), "--", "sleep", options.seconds]
    with profilers.metered() as profiler:
        data, stacks = profiler.files / "perf.data", profiler.files / "stacks"
        start = cgroups.cpu_seconds(directory)
        with profiler.command(*command):
            profiler.finish()
        profiled = cgroups.cpu_seconds(directory) - start
        with open(stacks, "w") as to, profiler.command("perf", "script", "--no-inline", stdout=to):
            profiler.finish()
        quality = Quality.of_perf(stacks.read_text(errors="replace"))
        written = data.stat().st_size
        data.unlink()
        return Outcome(profiler.usage(), profiler.peak_memory, quality, profiled, written)


def record_nothing(options, directory):
    with profilers.empty_probe("timer", options.frequency, directory) as profiler:
        start = cgroups.cpu_seconds(directory)
        profiler.watch(options.seconds / 4)  # it has no start to spread over a longer run
        usage, profiled = profiler.usage(), cgroups.cpu_seconds(directory) - start
        return Outcome(usage, profiler.peak_memory, Quality(usage.bpf_runs), profiled)


def beside_perf(options):
    """Each profiler in turn on one running load, from its start to its last named stack."""
    heading(
        *("load", "profiler", "CPU s", "of it BPF", "to perf's", "us a sample", "peak MiB"),
        *("samples due", "samples", "whole stacks", "named frames", "bytes written"),
    )
    for load in options.load:
        with loads.under(loads.LOADS[load]) as directory:
            time.sleep(min(options.seconds / 4, 5))
            outcomes = {
                "hostprof": record_with_hostprof(options, directory),
                "perf": record_with_perf(options, directory),
                "empty BPF": record_nothing(options, directory),
            }
        for name, outcome in outcomes.items():
            usage = outcome.usage
            row(
                *(load, name, f"{usage.seconds:.3f}", f"{usage.bpf_seconds:.3f}"),
                ratio(outcome.share, outcomes["perf"].share),
                ratio(usage.seconds * 1e6, outcome.quality.samples),
                *(mib(outcome.memory), f"{outcome.profiled * options.frequency:.0f}"),
                *(*outcome.quality.cells(), f"{outcome.written:,}"),
            )
