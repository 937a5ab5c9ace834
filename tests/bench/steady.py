"""The daemon once it has warmed up, idle, under load, or beside another profiler."""

import contextlib
import os
import subprocess

from bench import loads, profilers
from bench.quality import Quality
from bench.table import heading, mib, percent, ratio, row
from support import cgroups, peers
from support.program import NAMESPACES, running

DAY_SECONDS = 86400
WARM_UP_SHARE = 0.5


@contextlib.contextmanager
def inner_namespace():
    """Before a command, runs it in a PID namespace that holds neither meter nor Collector."""
    init = ["sh", "-c", "sleep infinity & echo; wait"]
    with running(*NAMESPACES, *init, stdout=subprocess.PIPE) as unshare:
        unshare.stdout.readline()
        links = f"/proc/{unshare.pid}/ns"
        enter = ["nsenter", f"--pid={links}/pid_for_children", f"--mount={links}/mnt"]
        yield [*enter, "env", "-C", os.getcwd()]


def collector_for(options):
    return peers.peer("collector") if options.otlp else contextlib.nullcontext()


def delivered(collector):
    if not collector:
        return "-"
    for request in collector.requests:
        if request["error"]:
            print(f"the Collector refused a request: {request['error']}")
    return peers.totals(collector.profiles)["samples/count"]


def measure(profiler, directory, options):
    """The cells that can be seen from outside any profiler."""
    load_at_start = cgroups.cpu_seconds(directory)
    profiler.watch(options.seconds * WARM_UP_SHARE)
    before, load_before = profiler.usage(), cgroups.cpu_seconds(directory)
    profiler.watch(options.seconds)
    usage, load_at_end = profiler.usage() - before, cgroups.cpu_seconds(directory)
    profiler.stop()
    profiled = load_at_end - load_before
    return (
        *(f"{profiled:.1f}", f"{usage.seconds:.3f}", f"{usage.bpf_seconds:.3f}"),
        *(percent(usage.seconds, profiled, 3), f"{before.seconds:.2f}", mib(profiler.peak_memory)),
        f"{(load_at_end - load_at_start) * options.frequency:.0f}",
    )


def measure_hostprof(options, directory):
    with collector_for(options) as collector:
        arguments = ["--cgroup", directory]
        arguments += ["--otlp", f"http://{collector.address}"] if collector else []
        # A peer that takes its whole namespace samples itself too.
        with profilers.daemon(options.frequency, *arguments, itself=bool(options.peer)) as profiler:
            cells = measure(profiler, directory, options)
            daily = profiler.stored_bytes() * DAY_SECONDS / (1 + WARM_UP_SHARE) / options.seconds
            quality = Quality.of_hostprof(profiler.stats())
        return *cells, delivered(collector), *quality.cells(), mib(daily)


def measure_peer(options, directory, prefix):
    with collector_for(options) as collector:
        variables = {"FREQUENCY": options.frequency, "CGROUP": directory}
        if collector:
            variables |= {"OTLP_HTTP": collector.address, "OTLP_GRPC": collector.grpc_address}
        with profilers.peer(options.peer, prefix, **variables) as profiler:
            cells = measure(profiler, directory, options)
        return *cells, delivered(collector), *"----"


def steady(options):
    heading(
        *("load", "profiler", "profiled CPU s", "CPU s", "of it BPF", "of the profiled"),
        *("warm-up CPU s", "peak MiB", "samples due", "delivered", "taken", "whole stacks"),
        *("named frames", "MiB a day"),
    )
    for load in options.load:
        with (
            inner_namespace() if options.peer else contextlib.nullcontext([]) as prefix,
            loads.under(loads.LOADS[load], prefix) as directory,
        ):
            row(load, "hostprof", *measure_hostprof(options, directory))
            if options.peer:
                row(load, "peer", *measure_peer(options, directory, prefix))


def idle(options):
    heading("wake-ups a second", "CPU ms a second", "BPF runs a second", "MiB")
    with (
        cgroups.cgroup() as nothing,
        profilers.daemon(options.frequency, "--cgroup", nothing) as profiler,
    ):
        profiler.watch(min(options.seconds, 5))
        before, wake_ups = profiler.usage(), profiler.wake_ups()
        profiler.watch(options.seconds)
        usage = profiler.usage() - before
        counts = (profiler.wake_ups() - wake_ups, usage.seconds * 1000, usage.bpf_runs)
        row(*(ratio(count, options.seconds) for count in counts), mib(profiler.memory))
        profiler.stop()
