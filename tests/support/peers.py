"""The programs of tests/peers: the real Collector's receiver, stand-in backends, and pprof."""

import contextlib
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from support.paths import ROOT
from support.program import running
from support.tools import cached, digest, need

SOURCE = ROOT / "tests" / "peers"


def program():
    def make(directory):
        subprocess.run(
            [need("go"), "build", "-trimpath", "-buildvcs=false", "-o", directory / "peers", "."],
            cwd=SOURCE,
            env={"HOME": str(directory.parent), **os.environ, "CGO_ENABLED": "0"},
            check=True,
        )

    return cached(f"peers-{digest(*sorted(SOURCE.iterdir()))}", make) / "peers"


def run(*arguments):
    result = subprocess.run([program(), *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def make_certificates(directory):
    """Fills the directory with {ca,server,client}.{crt,key}, and gives it back."""
    run("certificates", directory)
    return directory


def totals(profiles):
    """By sample type, such as "samples/count"."""
    sums = Counter()
    for profile in profiles:
        sums[profile["type"]] += sum(sample["value"] for sample in profile["samples"])
    return sums


class Peer:
    def __init__(self, directory, addresses):
        self.directory = Path(directory)
        self.address, self.grpc_address = addresses[0], addresses[-1]

    def order(self, **orders):
        """How to answer from now on; tests/peers/server.go lists the orders."""
        (self.directory / "next").write_text(json.dumps(orders))
        (self.directory / "next").replace(self.directory / "orders.json")

    @property
    def requests(self):
        journal = self.directory / "journal.jsonl"
        whole_lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
        return [json.loads(line) for line in whole_lines]

    def answered(self, status):
        return [request for request in self.requests if request["status"] == status]

    @property
    def profiles(self):
        return [profile for request in self.answered(200) for profile in request["profiles"] or []]


@contextlib.contextmanager
def peer(kind, *options):
    """A "collector", a "backend" (Pyroscope, Parca and Datadog) or a "proxy", on loopback."""
    with tempfile.TemporaryDirectory() as directory:
        command = [program(), kind, "-directory", directory, *options]
        with running(*command, stdout=subprocess.PIPE, text=True) as process:
            addresses = process.stdout.readline().split()
            assert addresses, f"the {kind} did not start"
            yield Peer(directory, addresses)
