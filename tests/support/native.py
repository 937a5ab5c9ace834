"""What the tests of native frames share."""

import os
import subprocess

from support.paths import WORKLOADS
from support.program import record, running, wait_for
from support.tools import build, cached, digest, need

SECONDS = "0.4"
# Start-up and exit take a few samples of a short run.
MOST = 0.9
GO_SOURCES = WORKLOADS / "native" / "go"
NEWEST_GO = "1.27.5"
# The roots of Go's stacks that belong to no goroutine.
SCHEDULER = {"runtime.mstart", "runtime.mcall", "runtime.morestack", "runtime.rt0_go"}


def run(*command, **options):
    command = list(map(str, command))
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def spinner(leaf="leaf", *flags, **options):
    """A program whose stack is main > outer > `leaf`."""
    return build("native/leaf.c", f"-DLEAF={leaf}", *flags, **options)


def library(leaf="leaf", *flags):
    """A library with outer > `leaf`, for the loader."""
    return spinner(leaf, "-DLIBRARY", "-shared", "-fPIC", *flags, name="libleaf.so")


def loader():
    return build("native/loader.c")


def go_build(release, package, linker_flags="-s -w", mode="exe", **variables):
    go = need("/usr/lib/go-1.19/bin/go" if release == "1.19" else "go")
    environment = {**os.environ, "GOTOOLCHAIN": f"go{release}", "GOFLAGS": "-buildvcs=false"}
    environment.pop("GOROOT", None)
    environment.update(variables)
    command = [go, "build", "-trimpath", f"-buildmode={mode}", f"-ldflags={linker_flags}", "-o"]
    sources = [WORKLOADS / "spin.h", *sorted((GO_SOURCES / package).iterdir())]
    key = digest(*command, release, variables, *sources)

    def make(directory):
        run(*command, directory / package, f"./{package}", cwd=GO_SOURCES, env=environment)

    return cached(f"go-{package}-{key}", make) / package


def profile(*command):
    return record("--", *command, frequency=999).folded


def profile_running(*command, meanwhile=lambda: None):
    """Attaches to a process that has said that it runs, and samples until it has been seen."""
    with running(*command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        meanwhile()
        attach = ("-p", process.pid, "-d", "300ms")
        return wait_for(
            lambda: (folded := record(*attach, frequency=999).folded).total >= 20 and folded,
            "samples",
        )


def in_own_mounts(script, *arguments):
    """The command that runs a script, with "$1" and so on, in a mount namespace of its own."""
    return ["unshare", "--mount", "sh", "-ec", script, "sh", *arguments]


def assert_chain(folded, *names):
    """Most samples hold the chain, and at least 97% of those reach the thread's entry."""
    assert folded.share(*names) >= MOST, folded
    assert folded.through(names[-1]).whole_share >= 0.97, folded
