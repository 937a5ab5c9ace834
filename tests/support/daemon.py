"""A daemon with a store, a socket, a port and a selection of its own."""

import contextlib
import http.client
import json
import shlex
import signal
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.folded import Folded
from support.paths import HOSTPROF
from support.program import hostprof, running, wait_for


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.body)

    @property
    def folded(self):
        assert self.status == 200, self.text
        return Folded.parse(self.text)


def ask(connection, target, headers=None, method="GET"):
    with contextlib.closing(connection):
        connection.request(method, target, headers=headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


class Daemon:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.store = self.directory / "store"
        self.socket = self.directory / "socket"
        self.settings = self.directory / "settings.yaml"
        self.process = None

    @property
    def log(self):
        return (self.directory / "log").read_text()

    @property
    def address(self):
        return self.status()["http"]["address"]

    @property
    def token(self):
        return (self.store / "token").read_text().strip()

    @property
    def link(self):
        return f"http://{self.address}/?token={self.token}"

    def connect(self):
        connected = socket.socket(socket.AF_UNIX)
        try:
            connected.connect(str(self.socket))
        except OSError:
            connected.close()
            raise
        return connected

    def call(self, target):
        """Asks on the socket, as root."""
        connection = http.client.HTTPConnection("localhost")
        connection.sock = self.connect()
        return ask(connection, target)

    def get(self, target, headers=None, method="GET"):
        """Asks on TCP, with the token unless there are headers."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"}
        return ask(http.client.HTTPConnection(self.address), target, headers, method)

    def status(self):
        return self.call("/v1/status").json

    def is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self.call("/readyz").status == 200
        except OSError:
            return False

    def wait_for_batches(self, count=2):
        """Of two more batches, the second holds all that has been sampled by now."""
        wanted = self.status()["store"]["written"] + count
        wait_for(lambda: self.status()["store"]["written"] >= wanted, "batches")

    def report(self, *arguments):
        result = hostprof("report", "--store", self.store, "--format", "folded", *arguments)
        return Folded.parse(result.stdout)

    def reload(self, settings):
        """Whether the daemon took this text as its settings."""
        before = self.status()["reloads"]
        self.settings.write_text(settings)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.status()["reloads"] != before, "the reload")
        return self.status()["reloads"]["applied"] > before["applied"]

    def stop(self, how=signal.SIGTERM):
        """Ends it in good order, and gives its last status."""
        self.process.send_signal(how)
        assert self.process.wait(120) == 0, self.log
        return json.loads((self.directory / "stats.json").read_text())


@contextlib.contextmanager
def daemon(*arguments, settings="", directory=None, prefix=(), **options):
    """
    `hostprof run`, once it is ready. The arguments hold the selection and beat those here.
    With the `directory` of an earlier one, it goes on with that store.
    """
    assert {"-p", "--cgroup"} & set(map(str, arguments)), "the host is not ours to profile"
    with tempfile.TemporaryDirectory(prefix="hostprof-") as scratch:
        Path(scratch).chmod(0o755)  # for callers without privileges
        started = Daemon(directory or scratch)
        started.settings.write_text(settings)
        command = [*prefix, HOSTPROF, "run", "-c", started.settings, "--store", started.store]
        command += ["--socket", started.socket, "--listen", "127.0.0.1:0", "--interval", "200ms"]
        command += ["--stats", started.directory / "stats.json", *arguments]
        with (
            open(started.directory / "log", "w") as log,
            running(*command, stdin=subprocess.DEVNULL, stderr=log, **options) as process,
        ):
            started.process = process
            wait_for(started.is_ready, "the daemon")
            yield started


class Launcher:
    """A shell to select with `-p launcher.pid`: what it runs later is in the selection."""

    END = "end of output: "

    def __init__(self, shell):
        self.shell, self.pid = shell, shell.pid

    def attempt(self, line):
        """The exit status and the output of a line of shell."""
        self.shell.stdin.write(f'{{ {line}\n}} 2>&1 </dev/null; echo "{self.END}$?"\n')
        self.shell.stdin.flush()
        output = ""
        while self.END not in output:
            more = self.shell.stdout.readline()
            assert more, f"the shell has ended: {output}"
            output += more
        output, status = output.split(self.END)
        return int(status), output

    def run(self, *command):
        """Waits for the command to succeed, and gives its output."""
        status, output = self.attempt(shlex.join(map(str, command)))
        assert status == 0, output
        return output

    def start(self, *command):
        """Leaves the command running, and gives its PID as the shell sees it."""
        return int(self.attempt(f"{shlex.join(map(str, command))} >/dev/null 2>&1 & echo $!")[1])


@contextlib.contextmanager
def launcher(*prefix):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(*prefix, "sh", cwd="/", **pipes) as shell:
        started = Launcher(shell)
        started.run("true")
        yield started
