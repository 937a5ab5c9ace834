"""What must hold through every fault.

Two daemons watch one cgroup, in which a resident spins throughout. At the end, while the fault
lasts, one daemon is killed and the other is asked to stop.
"""

import contextlib
import json
import subprocess
import time
from pathlib import Path

from support import bpf, cgroups
from support.daemon import daemon
from support.program import running, wait_for
from support.tools import build

FREQUENCY = 499
BYSTANDER_SECONDS = 0.3
SHUTDOWN_SECONDS = 5
LEAST_SHARE = 0.7


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def is_alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


def let_run(process, seconds):
    goal = cpu_seconds(process.pid) + seconds
    wait_for(lambda: cpu_seconds(process.pid) > goal, "it to run")


def children_of(pid, name=None):
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for child in (task / "children").read_text().split():
                if name in (None, Path(f"/proc/{child}/comm").read_text().strip()):
                    found.append(int(child))
    return found


@contextlib.contextmanager
def leaving_nothing(watcher, held=()):
    """The block ends the daemon. Its BPF objects must go with it, and all children not `held`."""
    children = set(children_of(watcher.process.pid)) - set(held)
    objects = bpf.objects(watcher.process.pid)
    assert children and len(objects) > 2
    yield
    wait_for(lambda: not any(map(is_alive, children)), "its children to end", seconds=30)
    wait_for(lambda: not any(bpf.exists(*o) for o in objects), "BPF objects to go", seconds=30)


def assert_profiled(folded, process, seconds):
    named = folded.of(process).whole.through("main", "outer", "middle")
    assert named.total > LEAST_SHARE * FREQUENCY * seconds, folded.of(process)


class Ordeal:
    def __init__(self, directory, watcher, doomed, resident):
        self.directory, self.resident = directory, resident
        self.daemon, self.doomed = watcher, doomed
        self.bystander = None
        self.status = None  # the daemon's last

    def run(self, *command, **options):
        command = [*cgroups.inside(self.directory), *map(str, command)]
        return subprocess.run(command, **{"check": True, **options})

    def start(self, *command, **options):
        return running(*cgroups.inside(self.directory), *command, **options)

    def run_bystander(self):
        """A program that the daemons have never seen."""
        if not self.bystander:
            self.bystander = self.run(build("chain.c", name="bystander"), BYSTANDER_SECONDS)

    def end(self, held=()):
        """Gives all that was stored. `held` are children that the kernel does not let go."""
        with leaving_nothing(self.doomed, held), leaving_nothing(self.daemon, held):
            start = time.monotonic()
            self.doomed.process.kill()
            self.daemon.process.terminate()
            assert self.daemon.process.wait(30) == 0, self.daemon.log
            self.doomed.process.wait(30)
            assert time.monotonic() - start < SHUTDOWN_SECONDS
        self.status = json.loads((self.daemon.directory / "stats.json").read_text())
        samples, folded = self.status["samples"], self.daemon.report()
        assert samples["taken"] == samples["stored"] + sum(samples["lost"].values())
        assert folded.total == samples["stored"]
        assert_profiled(folded, "bystander", BYSTANDER_SECONDS)
        return folded

    def finish(self, held=()):
        """For a fault that gives no excuse to lose anybody else's samples."""
        self.run_bystander()
        wait_for(lambda: cpu_seconds(self.resident.pid) > BYSTANDER_SECONDS, "the resident")
        seconds = cpu_seconds(self.resident.pid)
        folded = self.end(held)
        assert_profiled(folded, "resident", seconds)
        assert folded.of("resident").whole.share("main") > 0.95
        return folded


@contextlib.contextmanager
def ordeal(*options, stores=None):
    """`stores` is a directory for the daemons' stores, if they are not to have their own."""
    with cgroups.cgroup() as directory, contextlib.ExitStack() as stack:

        def watch(name):
            store = ["--store", stores / name] if stores else []
            selection = ["--cgroup", directory, "-F", FREQUENCY, "--interval", "500ms"]
            watcher = stack.enter_context(daemon(*selection, *store, *options))
            watcher.store = stores / name if stores else watcher.store
            return watcher

        daemons = watch("stopped"), watch("killed")
        command = [*cgroups.inside(directory), "nice", build("chain.c", name="resident"), 3600]
        yield Ordeal(directory, *daemons, stack.enter_context(running(*command)))
