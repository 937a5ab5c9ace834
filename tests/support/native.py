"""What the tests of native frames share."""

import subprocess

from support.program import record, running, wait_for
from support.tools import build

SECONDS = "0.4"
# Start-up and exit take a few samples of a short run.
MOST = 0.9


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
