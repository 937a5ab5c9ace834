"""Cgroup v2 directories of a test's own."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

from support.program import wait_for

HYBRID = Path("/sys/fs/cgroup/unified")
MOUNT = HYBRID if HYBRID.is_dir() else HYBRID.parent


def members(directory):
    """The processes in a cgroup and below it."""
    return [int(p) for file in directory.rglob("cgroup.procs") for p in file.read_text().split()]


def cpu_seconds(directory):
    fields = dict(line.split() for line in (directory / "cpu.stat").read_text().splitlines())
    return int(fields["usage_usec"]) / 1e6


def inside(directory):
    """Before a command, runs it in this cgroup, which is made if it is missing."""
    directory.mkdir(parents=True, exist_ok=True)
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(directory)]


def is_empty(directory):
    return "populated 0" in (directory / "cgroup.events").read_text()


def end_members(directory):
    for pid in filter(None, members(directory)):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return is_empty(directory)


@contextlib.contextmanager
def cgroup():
    """A new cgroup. When the block ends, so does everything in it."""
    top = Path(tempfile.mkdtemp(prefix="hostprof-test-", dir=MOUNT))
    top.chmod(0o755)
    try:
        yield top
    finally:
        wait_for(lambda: end_members(top), f"the end of {top}")
        for directory, _, _ in os.walk(top, topdown=False):
            os.rmdir(directory)


@contextlib.contextmanager
def frozen(directory):
    """Its processes stand still, and can still be read."""
    (directory / "cgroup.freeze").write_text("1")
    try:
        yield
    finally:
        (directory / "cgroup.freeze").write_text("0")
