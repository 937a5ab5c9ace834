"""Runs hostprof, and the workloads that it profiles."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.folded import Folded
from support.paths import HOSTPROF

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
NAMESPACES = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Before a command, runs it as a container would: in namespaces of its own, without privileges.
CONTAINER = [*NAMESPACES, *NOBODY]


def hostprof(*arguments, check=True, timeout=300, **options):
    result = subprocess.run(
        [HOSTPROF, *map(str, arguments)], capture_output=True, text=True, timeout=timeout, **options
    )
    assert not check or result.returncode == 0, result.stderr
    return result


@dataclass
class Recorded:
    folded: Folded
    stats: dict
    stdout: str
    stderr: str


def record(*arguments, frequency=499, **options):
    """`hostprof record` into folded stacks. The arguments hold the selection."""
    assert {"--", "-p", "--cgroup"} & set(map(str, arguments)), "the host is not ours to profile"
    with tempfile.TemporaryDirectory() as scratch:
        output, stats = Path(scratch, "out.folded"), Path(scratch, "stats.json")
        result = hostprof(
            "record", "-F", frequency, "-o", output, "--stats", stats, *arguments, **options
        )
        folded = Folded.parse(output.read_text())
        return Recorded(folded, json.loads(stats.read_text()), result.stdout, result.stderr)


@contextlib.contextmanager
def running(*command, **options):
    """A process in the background, ended with its group when the block ends."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition, what, seconds=120):
    """The first true result of condition(). The deadline only ends a hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result
