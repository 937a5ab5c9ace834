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
from support.daemon import Daemon
from support.paths import HOSTPROF
from support.program import running
from support.tools import build


class Profiler(Meter):
    def __init__(self, directory):
        super().__init__(directory)
        self.files = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.daemon = Daemon(self.files)  # for when it is `hostprof run`
        self.name = self.process = None

    @contextlib.contextmanager
    def command(self, *command, prefix=(), **options):
        self.name = command[0]
        command = [*prefix, *cgroups.inside(self.directory), *command]
        with open(self.files / "log", "a") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.files, **options}
            with running(*command, **options) as self.process:
                yield self

    def fail(self, what):
        sys.exit(f"{self.name} {what}:\n{(self.files / 'log').read_text()[-4000:]}")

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
        self.watch_until(lambda: cgroups.is_empty(self.directory))

    def stats(self):
        return json.loads((self.files / "stats.json").read_text())

    def stored_bytes(self):
        return sum(p.stat().st_size for p in self.daemon.store.rglob("*") if p.is_file())


@contextlib.contextmanager
def metered():
    with cgroups.cgroup() as directory, contextlib.closing(Profiler(directory)) as profiler:
        yield profiler


@contextlib.contextmanager
def daemon(frequency, *arguments, itself=False):
    """`hostprof run` with its default settings, once it samples."""
    with metered() as profiler, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(profiler.files / "notify"))
        notices.settimeout(0.2)
        profiler.daemon.settings.touch()
        command = [
            HOSTPROF,
            "run",
            "-c",
            profiler.daemon.settings,
            "-F",
            frequency,
            "--store",
            "store",
        ]
        command += ["--stats", "stats.json", "--socket", profiler.daemon.socket]
        command += ["--listen", "127.0.0.1:0", *arguments]
        command += ["--cgroup", profiler.directory] if itself else []
        with profiler.command(*command, env={**os.environ, "NOTIFY_SOCKET": notices.getsockname()}):
            profiler.daemon.process, notice = profiler.process, b""
            while b"READY=1" not in notice:
                profiler.check_running()
                with contextlib.suppress(TimeoutError):
                    notice = notices.recv(4096)
            profiler.poll()
            yield profiler


@contextlib.contextmanager
def empty_probe(*arguments):
    command = [build("bench/empty_probe.c", "-lbpf"), *arguments]
    with metered() as profiler, profiler.command(*command, stdout=subprocess.PIPE):
        if not profiler.process.stdout.readline():
            profiler.fail("could not attach")
        profiler.poll()
        yield profiler


@contextlib.contextmanager
def peer(command, prefix, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with (
        metered() as profiler,
        profiler.command("sh", "-c", command, prefix=prefix, env=environment),
    ):
        yield profiler
