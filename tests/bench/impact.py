"""What profiling costs the workload, by the workload's own clock."""

import contextlib
import csv
import statistics
import subprocess

from bench import loads, profilers
from bench.table import heading, percent, ratio, row
from support import cgroups
from support.program import running
from support.tools import build

EVENT_LOADS = ["ping-pong", "redis", "malloc"]
ROUNDS = 3  # with and without the profiler in turn; the median counts


def unprofiled(*_):
    return contextlib.nullcontext()


def time_with(start_profiler, kind, seconds):
    """The stopwatch's figure, and the profiler's usage during it."""
    with cgroups.cgroup() as directory:
        command = [*cgroups.inside(directory), build("bench/stopwatch.c"), kind, seconds]
        with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stopwatch:
            stopwatch.stdout.readline()
            with start_profiler(stopwatch.pid, directory) as profiler:
                before = profiler and profiler.usage()
                figure = float(stopwatch.communicate(b"\n")[0])
                return figure, profiler and profiler.usage() - before


def in_turn(profilers_by_name, kind, seconds):
    """For each profiler, its round with the median figure."""
    rounds = {name: [] for name in profilers_by_name}
    for _ in range(ROUNDS):
        for name, start in profilers_by_name.items():
            rounds[name].append(time_with(start, kind, seconds / ROUNDS))
    return {
        name: sorted(runs, key=lambda run: run[0])[ROUNDS // 2] for name, runs in rounds.items()
    }


def hostprof_on(options, event):
    return lambda pid, _: profilers.daemon(options.frequency, "-p", pid, "-e", event)


def tick(options):
    contenders = {
        "none": unprofiled,
        "empty BPF": lambda _, group: profilers.empty_probe("timer", options.frequency, group),
        "hostprof": hostprof_on(options, "cpu"),
    }
    results = in_turn(contenders, "interrupts", options.seconds)
    background, _ = results.pop("none")
    lost = {name: (ns - background) / options.frequency for name, (ns, _) in results.items()}
    ticks = options.frequency * options.seconds / ROUNDS
    heading("profiler", "us the workload loses a tick", "BPF us a tick", "BPF to an empty tick")
    for name, (_, usage) in results.items():
        bpf_ns = usage.bpf_seconds * 1e9 / ticks
        row(
            name,
            f"{lost[name] / 1000:.1f}",
            f"{bpf_ns / 1000:.2f}",
            ratio(bpf_ns, lost["empty BPF"]),
        )


def ping_pong(options):
    contenders = {"none": unprofiled, **{e: hostprof_on(options, e) for e in ("off-cpu", "wall")}}
    results = in_turn(contenders, "ping-pong", options.seconds)
    for name, (ns, _) in results.items():
        row("ping-pong", name, f"{ns:.0f} ns a round trip", f"{ns - results['none'][0]:+.0f} ns")


def malloc(options):
    contenders = {
        "none": unprofiled,
        "bare uprobe": lambda pid, _: profilers.empty_probe("malloc", pid),
        **{event: hostprof_on(options, event) for event in ("alloc", "heap")},
    }
    results = in_turn(contenders, "malloc", options.seconds)
    added = {name: ns - results["none"][0] for name, (ns, _) in results.items()}
    for name, (ns, _) in results.items():
        beside = f"{ratio(added[name], added['bare uprobe'])} of a bare uprobe"
        row("malloc", name, f"{ns:.0f} ns a call", f"{added[name]:+.0f} ns, {beside}")


def redis_rate(directory, requests):
    command = [*cgroups.inside(directory), *loads.REDIS_CLIENT, "--csv", "-n", str(requests)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return statistics.harmonic_mean(float(test["rps"]) for test in csv.DictReader(lines))


def redis(options):
    rates = {"none": [], "off-cpu": []}
    with loads.under(loads.redis_server) as directory:
        # The client sends this many twice: to set and to get.
        requests = int(redis_rate(directory, 10000) * options.seconds / ROUNDS / 2) + 1
        for _ in range(ROUNDS):
            rates["none"].append(redis_rate(directory, requests))
            with profilers.daemon(options.frequency, "--cgroup", directory, "-e", "off-cpu"):
                rates["off-cpu"].append(redis_rate(directory, requests))
    plain = statistics.median(rates["none"])
    for name, figures in rates.items():
        rate = statistics.median(figures)
        row("redis", name, f"{rate:.0f} requests a second", percent(plain - rate, plain))


def events(options):
    heading("load", "event", "measured", "cost")
    for load in options.load:
        {"ping-pong": ping_pong, "redis": redis, "malloc": malloc}[load](options)
