"""Whether the daemon keeps up with a large host: real records, replayed through its own ring."""

import math
import os
import platform
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from bench import loads, profilers
from bench.table import heading, mib, percent, ratio, row
from support import bpf, cgroups
from support.paths import ROOT
from support.program import running
from support.tools import need

CPUS = 256
MOST_CPUS = 64 * CPUS
HIGHEST_FREQUENCY = 10000
# One interval, and longer than the sampler takes to announce every process again.
CAPTURE_SECONDS = 10
# Below this share of the rate that was asked for, the replay itself is the limit.
ENOUGH_SENT = 0.95


def build_tools():
    """Not cached, since they include the product's headers."""
    includes = ["-O2", "-I", ROOT / "include"]
    for name in ("ring_tap", "replay"):
        source = loads.PROGRAMS / f"{name}.c"
        subprocess.run([need("gcc"), *includes, source, "-lbpf", "-o", name], check=True)
    architecture = {"x86_64": "x86", "aarch64": "arm64"}[platform.machine()]
    command = [need("clang-16"), "-target", "bpf", "-mcpu=v3", "-g", *includes, "-I", ROOT / "bpf"]
    command += ["-idirafter", Path("/usr/include", sysconfig.get_config_var("MULTIARCH"))]
    command += [f"-D__TARGET_ARCH_{architecture}", "-c", loads.PROGRAMS / "replay.bpf.c"]
    subprocess.run([*command, "-o", "replay.bpf.o"], check=True)


@dataclass
class Step:
    samples: int
    refused: int  # by the ring, and unknown to the daemon
    ring_bytes: int


class Bench:
    def __init__(self, profiler, seconds):
        self.profiler, self.seconds = profiler, seconds
        self.ring = bpf.only_ring(profiler.process.pid)
        self.accepted = 0  # replayed samples, which the sampler has not counted as taken

    def samples(self):
        return self.profiler.daemon.status()["samples"]

    def measure(self, name, seconds, run):
        """Prints a row for what run() sends. Gives that, and the number of samples lost."""
        self.profiler.peak_memory = 0
        usage, before = self.profiler.usage(), self.samples()
        step = run()
        usage, after = self.profiler.usage() - usage, self.samples()
        lost = {reason: count - before["lost"][reason] for reason, count in after["lost"].items()}
        lost["ring_full"] += step.refused
        stored = after["stored"] - before["stored"]
        whole = stored - sum(after["incomplete"].values()) + sum(before["incomplete"].values())
        row(
            *(name, f"{step.samples / seconds:,.0f}", mib(step.ring_bytes / seconds)),
            percent(usage.process_seconds, seconds),
            ratio(usage.process_seconds * 1e6, step.samples),
            *(mib(self.profiler.peak_memory), percent(whole, stored)),
            ", ".join(f"{count:,} {reason}" for reason, count in lost.items() if count) or 0,
        )
        return step, sum(lost.values())

    def capture(self):
        taken = self.samples()["taken"]
        command = ["./ring_tap", self.ring["map_id"], CAPTURE_SECONDS]
        with open("capture", "wb") as file, running(*command, stdout=file) as tap:
            self.profiler.watch_until(lambda: tap.poll() is not None)
        if tap.returncode:
            raise subprocess.CalledProcessError(tap.returncode, command)
        return Step(self.samples()["taken"] - taken, 0, os.path.getsize("capture"))

    def send(self, replay, rate):
        print(rate, self.seconds, file=replay.stdin, flush=True)
        self.profiler.watch(self.seconds)
        step = Step(*map(int, replay.stdout.readline().split()))
        self.accepted += step.samples - step.refused
        return step

    def climb(self, frequency):
        """Doubles the rate until samples are lost. Gives the CPUs of the last step before that."""
        copies = math.ceil(CPUS / os.cpu_count())
        command = ["./replay", "replay.bpf.o", self.ring["map_id"], "capture", copies]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        sustained, cpus = 0, CPUS
        with running(*command, **pipes) as replay:
            self.send(replay, CPUS * frequency)  # so that the first row holds a whole batch's cost
            while cpus <= MOST_CPUS:
                rate = cpus * frequency
                step, lost = self.measure(
                    f"as {cpus:,} CPUs", self.seconds, lambda rate=rate: self.send(replay, rate)
                )
                if lost or step.samples < ENOUGH_SENT * rate * self.seconds:
                    break
                sustained, cpus = cpus, 2 * cpus
        return sustained


def drain_under(options, load):
    # The same samples a second as the large host's, and with them a ring of the same size.
    frequency = min(math.ceil(CPUS * options.frequency / os.cpu_count()), HIGHEST_FREQUENCY)
    heading(
        *(load, "samples a second", "ring MiB/s", "of one CPU", "us a sample", "peak MiB"),
        *("whole stacks", "lost"),
    )
    with (
        loads.under(loads.LOADS[load]) as directory,
        profilers.daemon(frequency, "--cgroup", directory) as profiler,
    ):
        bench = Bench(profiler, options.seconds)
        profiler.watch(CAPTURE_SECONDS)
        bench.measure(f"live at {frequency} Hz", CAPTURE_SECONDS, bench.capture)
        with cgroups.frozen(directory):
            sustained = bench.climb(options.frequency)
            profiler.stop()
        samples = profiler.stats()["samples"]
    missing = samples["taken"] + bench.accepted - samples["stored"] - sum(samples["lost"].values())
    print(
        f"\nA ring of {mib(bench.ring['max_entries'])} MiB; nothing lost up to {sustained:,} CPUs "
        f"at {options.frequency} Hz; {missing} samples unaccounted for.\n"
    )
    return sustained and not missing


def drain(options):
    build_tools()
    failures = [load for load in options.load if not drain_under(options, load)]
    return 1 if failures else 0
