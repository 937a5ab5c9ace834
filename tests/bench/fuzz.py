"""Runs the libFuzzer targets. What they learn is kept in their build directory."""

import math
import os
import re
import subprocess

from bench.table import heading, row
from support.paths import ROOT

BUILD = ROOT / "build-fuzz"
SEEDS = ROOT / "tests" / "fuzz" / "corpus"
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in SEEDS.parent.glob("fuzz_*.c"))
OPTIONS = ["-Dtests=true", "-Dlibfuzzer=true", "-Db_sanitize=address,undefined", "-Db_lundef=false"]


def build(names):
    quiet = {"check": True, "stdout": subprocess.DEVNULL}
    if not (BUILD / "build.ninja").exists():
        environment = {"CC": "clang-16", **os.environ}
        subprocess.run(["meson", "setup", BUILD, ROOT, *OPTIONS], env=environment, **quiet)
    targets = [f"tests/fuzz/fuzz_{name}" for name in names]
    subprocess.run(["ninja", "--quiet", "-C", BUILD, *targets], check=True)


def last(pattern, text):
    return (re.findall(pattern, text) or ["-"])[-1]


def fuzz(options):
    build(options.load)
    heading("target", "inputs", "edges", "result")
    status = 0
    for name in options.load:
        found, log = BUILD / "found" / name, BUILD / f"{name}.log"
        found.mkdir(parents=True, exist_ok=True)
        command = [BUILD / "tests" / "fuzz" / f"fuzz_{name}", found, SEEDS / name, "-timeout=20"]
        command += [f"-max_total_time={math.ceil(options.seconds)}", "-print_final_stats=1"]
        command += [f"-artifact_prefix={BUILD}/{name}-", "-close_fd_mask=3"]
        environment = {**os.environ, "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
        with open(log, "w") as output:
            failed = subprocess.run(command, stderr=output, env=environment).returncode
        text = log.read_text(errors="replace")
        result = f"FAILED: see {log}" if failed else "clean"
        row(name, last(r"executed_units: (\d+)", text), last(r"cov: (\d+)", text), result)
        status |= bool(failed)
    return status
