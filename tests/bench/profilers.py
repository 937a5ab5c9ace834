"""Starts and stops the profilers, each in a cgroup of its own under a meter."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.meter import Meter
from support import cgroups
from support.paths import HOSTPROF
from support.program import running
from support.tools import build


class Profiler(Meter):
    def __init__(self, directory):
        super().__init__(directory)
        self.files = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.process = None

    @contextlib.contextmanager
    def command(self, *command, **options):
        with open(self.files / "log", "a") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.files, **options}
            with running(*cgroups.inside(self.directory), *command, **options) as self.process:
                yield self

    def fail(self, what):
        sys.exit(f"{self.process.args[4]} {what}:\n{(self.files / 'log').read_text()[-4000:]}")

    def check_running(self):
        if self.process.poll() is not None:
            self.fail("ended early")

    def finish(self):
        self.watch_until(lambda: self.process.poll() is not None)
        if self.process.returncode:
            self.fail(f"ended with status {self.process.returncode}")

    def stop(self):
        self.check_running()
        os.killpg(self.process.pid, signal.SIGINT)
        self.watch_until(lambda: self.process.poll() is not None)

    def stats(self):
        return json.loads((self.files / "stats.json").read_text())

    def stored_bytes(self):
        return sum(p.stat().st_size for p in (self.files / "store").rglob("*") if p.is_file())


@contextlib.contextmanager
def metered():
    with cgroups.cgroup() as directory, contextlib.closing(Profiler(directory)) as profiler:
        yield profiler


@contextlib.contextmanager
def daemon(frequency, *arguments):
    """`hostprof run` with its default settings, once it samples."""
    with metered() as profiler, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(profiler.files / "notify"))
        notices.settimeout(0.2)
        command = [HOSTPROF, "run", "-c", "/dev/null", "-F", frequency, "--store", "store"]
        command += ["--stats", "stats.json", "--socket", profiler.files / "socket"]
        command += ["--listen", "127.0.0.1:0", *arguments]
        with profiler.command(*command, env={**os.environ, "NOTIFY_SOCKET": notices.getsockname()}):
            notice = b""
            while b"READY=1" not in notice:
                profiler.check_running()
                with contextlib.suppress(TimeoutError):
                    notice = notices.recv(4096)
            profiler.poll()
            yield profiler


@contextlib.contextmanager
def empty_probe(*arguments):
    command = [build("empty_probe.c", "-lbpf"), *arguments]
    with metered() as profiler, profiler.command(*command, stdout=subprocess.PIPE):
        if not profiler.process.stdout.readline():
            profiler.fail("could not attach")
        profiler.poll()
        yield profiler


@contextlib.contextmanager
def peer(command, frequency, directory):
    environment = {**os.environ, "FREQUENCY": str(frequency), "CGROUP": str(directory)}
    with metered() as profiler, profiler.command("sh", "-c", command, env=environment):
        yield profiler
