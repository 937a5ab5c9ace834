"""Measures what hostprof costs. Each benchmark prints a Markdown table."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import drain, fuzz, history, impact, loads, perf, scale, soak, steady, traffic
from bench.meter import counting_bpf_time
from support.program import NAMESPACES


@dataclass
class Benchmark:
    run: Callable
    summary: str
    # The defaults.
    seconds: float
    frequency: int
    load: Sequence[str] = ()

    @property
    def choices(self):
        """One that runs any of the common loads can run them all."""
        is_common = self.load and set(self.load) <= set(loads.LOADS)
        return list(loads.LOADS if is_common else self.load)


STEADY_LOADS = [name for name in loads.LOADS if name != "churn"]
BENCHMARKS = {
    "perf": Benchmark(perf.beside_perf, "beside perf's DWARF mode", 20, 499, ["compile", "redis"]),
    "steady": Benchmark(steady.steady, "the daemon, once it has warmed up", 60, 19, STEADY_LOADS),
    "idle": Benchmark(steady.idle, "wake-ups and CPU with nothing to sample", 30, 19),
    "tick": Benchmark(impact.tick, "a 30-frame sample beside an empty tick", 10, 499),
    "events": Benchmark(impact.events, "what events cost a workload", 10, 99, impact.EVENT_LOADS),
    "scale": Benchmark(scale.scale, "cost at ten times the size", 20, 499, list(scale.SIZES)),
    "drain": Benchmark(drain.drain, "the samples of 256 CPUs, replayed", 20, 19, ["mixed"]),
    "history": Benchmark(history.day, "queries over a day of batches", 59, 19, ["compile"]),
    "soak": Benchmark(soak.soak, "memory and descriptors over a long run", 1800, 99, ["churn"]),
    "traffic": Benchmark(traffic.traffic, "bytes stored and sent; needs Go", 55, 76, ["mixed"]),
    "fuzz": Benchmark(fuzz.fuzz, "each fuzzer under ASan and UBSan", 600, 0, fuzz.TARGETS),
}


def positive(text):
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be more than 0")
    return float(text)


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="hostprof.sh bench",
        description=__doc__,
        epilog="\n".join(f"{name:8}{row.summary}" for name, row in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("benchmark", nargs="?", default="perf", choices=BENCHMARKS)
    parser.add_argument("--load", action="append", help="only this load, dimension or fuzzer")
    parser.add_argument("--seconds", type=positive, help="of each measurement")
    parser.add_argument("--frequency", type=lambda text: max(1, int(positive(text))), metavar="HZ")
    parser.add_argument(
        "--peer",
        metavar="COMMAND",
        help="with steady: also measure this profiler, a shell command that runs until SIGINT; "
        "$FREQUENCY and $CGROUP tell it the rate and where the load runs",
    )
    parser.add_argument(
        "--otlp",
        action="store_true",
        help="with steady: export to the tests' Collector, which needs Go; a peer finds its "
        "addresses in $OTLP_HTTP and $OTLP_GRPC",
    )
    options = parser.parse_args()
    chosen = BENCHMARKS[options.benchmark]
    allowed = chosen.choices
    if not set(options.load or []) <= set(allowed):
        parser.error(f"the loads of {options.benchmark} are: {', '.join(allowed) or 'none'}")
    if (options.peer or options.otlp) and options.benchmark != "steady":
        parser.error("--peer and --otlp go with steady")
    options.load = options.load or chosen.load
    options.seconds = options.seconds or chosen.seconds
    options.frequency = options.frequency or chosen.frequency
    return options


def describe_machine(options):
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    rate = f" at {options.frequency} Hz" if options.frequency else ""
    print(
        f"{options.benchmark}: {options.seconds:g} s{rate}; {os.cpu_count()} x "
        f"{models[0] if models else platform.machine()}, Linux {platform.release()}, "
        f"load average {os.getloadavg()[0]:.1f}\n",
        flush=True,
    )


def main():
    options = parse_arguments()
    # In a PID namespace of its own, nothing outlives an interruption.
    if "HOSTPROF_BENCH_CONFINED" not in os.environ:
        os.environ["HOSTPROF_BENCH_CONFINED"] = "1"
        # The shell is PID 1, and reaps the orphans.
        init = ["sh", "-c", 'trap : INT; "$@"; exit $?', "init"]
        os.execvp(NAMESPACES[0], [*NAMESPACES, *init, sys.executable, *sys.argv])
    describe_machine(options)
    with tempfile.TemporaryDirectory(prefix="hostprof-bench-") as scratch, counting_bpf_time():
        os.chdir(scratch)
        return BENCHMARKS[options.benchmark].run(options)


if __name__ == "__main__":
    sys.exit(main())
