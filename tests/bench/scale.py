"""How cost grows with size: a tenth of the things and of the work, beside all of both."""

import contextlib
import functools
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench import history, profilers
from bench.meter import Usage
from bench.quality import Quality
from bench.table import heading, mib, percent, ratio, row
from support import cgroups
from support.program import running
from support.tools import build

# The larger size of each at the default length; both are cut down for shorter runs.
SIZES = {
    "processes": 5000,
    "binaries": 2000,
    "mappings": 60000,
    "stacks": 10000,
    "batches": history.BATCHES_A_DAY,
}
FULL_SECONDS = 20
# The smaller size is short and so noisier; its median run counts.
SMALL_RUNS = 3
WARM_UP_SECONDS = 0.5
OFTEN = "100ms"


@dataclass
class Run:
    work: float  # the load's CPU seconds
    usage: Usage
    added_memory: int
    stats: dict

    @property
    def share(self):
        return self.usage.seconds / self.work


@functools.cache
def one_busy_cpus_batch():
    return history.real_batches("compile", 95, 2)


@contextlib.contextmanager
def prepared(dimension, count, seconds):
    """The load's command and the daemon's options, with the files that they need."""
    program, files = build("crowd.c"), Path("scale").resolve()
    files.mkdir()
    if dimension == "binaries":
        for number in range(count):
            shutil.copy(program, files / f"copy{number}")
        script = 'for copy in "$0"/*; do "$copy" stacks 1 "$1"; done'
        yield ["sh", "-ec", script, files, seconds / count], []
    elif dimension == "batches":
        history.fill(files, one_busy_cpus_batch(), count)
        yield [program, "stacks", 1, seconds], ["--store", files]
    else:
        yield [program, dimension, count, seconds], []
    shutil.rmtree(files)


def run_load(profiler, directory, command):
    with running(*cgroups.inside(directory), *command) as load:
        profiler.watch_until(lambda: load.poll() is not None)
    if load.returncode:
        raise subprocess.CalledProcessError(load.returncode, load.args)


def set_interval(profiler, interval):
    if not profiler.daemon.reload(f"interval: {interval}"):
        profiler.fail("refused its settings")


def warm_up(profiler, directory):
    """Pays for libc and the kernel's names, which would flatter the larger size."""
    set_interval(profiler, OFTEN)
    script = '"$0" forks 100 "$1"; "$0" mappings 1000 "$1"'
    run_load(profiler, directory, ["sh", "-ec", script, build("crowd.c"), WARM_UP_SECONDS / 2])
    profiler.daemon.wait_for_batches()


def measure(options, dimension, count, seconds):
    with (
        prepared(dimension, count, seconds) as (command, arguments),
        cgroups.cgroup() as directory,
        profilers.daemon(options.frequency, "--cgroup", directory, *arguments) as profiler,
    ):
        warm_up(profiler, directory)
        # All of the things are to be in one profile; batches are to be many.
        set_interval(profiler, OFTEN if dimension == "batches" else "1h")
        profiler.poll()
        usage, work, memory = profiler.usage(), cgroups.cpu_seconds(directory), profiler.memory
        profiler.peak_memory = memory
        run_load(profiler, directory, command)
        if dimension == "batches":
            history.ask(profiler, "/v1/profile?format=pprof")
        # Stopping would store the profile too, but has a fixed cost of its own.
        set_interval(profiler, OFTEN)
        profiler.daemon.wait_for_batches(1)
        work, usage = cgroups.cpu_seconds(directory) - work, profiler.usage() - usage
        profiler.stop()
        return Run(work, usage, profiler.peak_memory - memory, profiler.stats())


def show(dimension, count, run, small):
    quality, samples = Quality.of_hostprof(run.stats), run.stats["samples"]
    row(
        *(dimension, f"{count:,}", f"{run.work:.2f}", f"{run.usage.seconds:.3f}"),
        *(f"{run.usage.bpf_seconds:.3f}", ratio(run.share, small.share), mib(run.added_memory)),
        *(percent(quality.whole, quality.samples), sum(samples["lost"].values())),
    )


def scale(options):
    heading(
        *("of", "count", "profiled CPU s", "CPU s", "of it BPF", "growth to the work's"),
        *("MiB added", "whole stacks", "lost"),
    )
    for dimension in options.load:
        count = max(10, int(SIZES[dimension] * min(1, options.seconds / FULL_SECONDS)))
        tenths = [(count // 10, options.seconds / 10)] * SMALL_RUNS
        sizes = [(1, 0), *tenths, (count, options.seconds)]
        nothing, *smalls, large = (measure(options, dimension, *size) for size in sizes)
        for run in (*smalls, large):
            run.usage -= nothing.usage  # what the measuring costs the daemon
        small = sorted(smalls, key=lambda run: run.share)[SMALL_RUNS // 2]
        show(dimension, count // 10, small, small)
        show(dimension, count, large, small)
