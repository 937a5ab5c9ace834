"""Measures what hostprof costs. Each benchmark prints a Markdown table."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from bench import cost, drain, fuzz, history, impact, loads, scale, soak, steady, traffic
from bench.meter import counting_bpf_time
from support.program import NAMESPACES

STEADY_LOADS = [name for name in loads.LOADS if name != "churn"]
# name: (function, default seconds, default rate, default loads, summary)
BENCHMARKS = {
    "perf": (cost.beside_perf, 20, 499, ["compile", "redis"], "beside perf's DWARF mode"),
    "steady": (steady.steady, 60, 19, STEADY_LOADS, "the daemon, once it has warmed up"),
    "idle": (cost.idle, 30, 19, [], "wake-ups and CPU with nothing to sample"),
    "tick": (impact.tick, 10, 499, [], "a 30-frame sample beside an empty tick"),
    "events": (impact.events, 10, 99, impact.EVENT_LOADS, "what off-cpu and alloc cost a workload"),
    "scale": (scale.scale, 20, 499, list(scale.SIZES), "cost at ten times the size"),
    "drain": (drain.drain, 20, 19, ["mixed"], "the samples of 256 CPUs and more, replayed"),
    "history": (history.day, 59, 19, ["compile"], "queries over a day of batches"),
    "soak": (soak.soak, 1800, 99, ["churn"], "memory and descriptors over a long run"),
    "traffic": (traffic.traffic, 55, 76, ["mixed"], "bytes stored and sent; needs Go"),
    "fuzz": (fuzz.fuzz, 600, 0, fuzz.TARGETS, "each fuzzer under ASan and UBSan"),
}


def positive(text):
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be more than 0")
    return float(text)


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="hostprof.sh bench",
        description=__doc__,
        epilog="\n".join(f"{name:8}{row[-1]}" for name, row in BENCHMARKS.items()),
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
    options.run, seconds, frequency, known, _ = BENCHMARKS[options.benchmark]
    if options.benchmark in ("perf", "steady", "drain", "soak", "history", "traffic"):
        allowed = list(loads.LOADS)
    else:
        allowed = known
    if not set(options.load or []) <= set(allowed):
        parser.error(f"the loads of {options.benchmark} are: {', '.join(allowed) or 'none'}")
    if (options.peer or options.otlp) and options.benchmark != "steady":
        parser.error("--peer and --otlp go with steady")
    options.load = options.load or known
    options.seconds = options.seconds or seconds
    options.frequency = options.frequency or frequency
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
    # Here a peer sees no process but the benchmark's, and nothing outlives an interruption.
    if "HOSTPROF_BENCH_CONFINED" not in os.environ:
        os.environ["HOSTPROF_BENCH_CONFINED"] = "1"
        # The shell is PID 1, and reaps the orphans.
        init = ["sh", "-c", 'trap : INT; "$@"; exit $?', "init"]
        os.execvp(NAMESPACES[0], [*NAMESPACES, *init, sys.executable, *sys.argv])
    describe_machine(options)
    with tempfile.TemporaryDirectory(prefix="hostprof-bench-") as scratch, counting_bpf_time():
        os.chdir(scratch)
        return options.run(options)


if __name__ == "__main__":
    sys.exit(main())
