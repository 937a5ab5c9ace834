"""Runs the libFuzzer targets. What they learn is kept in their build directory."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

from bench.table import heading, row
from support.paths import ROOT

BUILD = ROOT / "build-fuzz"
SEEDS = ROOT / "tests" / "fuzz" / "corpus"
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in SEEDS.parent.glob("fuzz_*.c"))
OPTIONS = ["-Dtests=true", "-Dlibfuzzer=true", "-Db_sanitize=address,undefined", "-Db_lundef=false"]
ENVIRONMENT = {**os.environ, "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
HANG_SECONDS = 10
HANG_REPLAYS = 3
TIMED_OUT = 70  # libFuzzer's exit status


def build(names):
    quiet = {"check": True, "stdout": subprocess.DEVNULL}
    if not (BUILD / "build.ninja").exists():
        environment = {"CC": "clang-16", **os.environ}
        subprocess.run(["meson", "setup", BUILD, ROOT, *OPTIONS], env=environment, **quiet)
    targets = [f"tests/fuzz/fuzz_{name}" for name in names]
    subprocess.run(["ninja", "--quiet", "-C", BUILD, *targets], check=True)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_for(seconds, command, output):
    """Stops a fuzzer by its CPU time, which libFuzzer cannot. Returns its status and that time."""
    used = 0
    with subprocess.Popen(command, stderr=output, env=ENVIRONMENT) as fuzzer:
        while fuzzer.poll() is None:
            time.sleep(1)
            used = cpu_seconds(fuzzer.pid)
            if used >= seconds:
                fuzzer.send_signal(signal.SIGUSR1)  # it ends after the current input
    return fuzzer.returncode, used


def was_paused(command, log):
    """libFuzzer times an input by the wall clock, so only a timeout that repeats is a hang."""
    suspect = Path(re.findall(r"Test unit written to (.*)", log)[-1])
    for _ in range(HANG_REPLAYS):
        replay = subprocess.run([*command, suspect], capture_output=True, env=ENVIRONMENT)
        if replay.returncode == 0:
            suspect.unlink()
            return True
    return False


def run_target(program, name, seconds):
    """Prints the target's row, and returns whether the run was clean."""
    found, log = BUILD / "found" / name, BUILD / f"{name}.log"
    found.mkdir(parents=True, exist_ok=True)
    command = [program, f"-timeout={HANG_SECONDS}", f"-artifact_prefix={BUILD}/{name}-"]
    command += ["-use_value_profile=1", "-print_final_stats=1", "-close_fd_mask=3"]
    total = 0
    with open(log, "w") as output:
        while True:
            status, used = run_for(seconds - total, [*command, found, SEEDS / name], output)
            total += used
            text = log.read_text(errors="replace")
            if status != TIMED_OUT or not was_paused(command, text):
                break
    inputs = sum(map(int, re.findall(r"executed_units: (\d+)", text)))
    edges = max(map(int, re.findall(r" cov: (\d+)", text)), default=0)
    row(name, f"{total:.0f}", inputs, edges, f"FAILED: see {log}" if status else "clean")
    return status == 0


def fuzz(options):
    build(options.load)
    heading("target", "CPU s", "inputs", "edges", "result")
    programs = {name: BUILD / "tests" / "fuzz" / f"fuzz_{name}" for name in options.load}
    clean = [run_target(program, name, options.seconds) for name, program in programs.items()]
    return 0 if all(clean) else 1
