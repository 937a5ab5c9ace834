"""Whatever one workload does, the others stay profiled, the sums add up and the stop is prompt."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import bpf, cgroups
from support.daemon import daemon
from support.paths import ROOT
from support.program import running, wait_for
from support.tools import build

FREQUENCY = 499
BYSTANDER_SECONDS = 0.3
SHUTDOWN_SECONDS = 5
PRIVATE_MOUNTS = ["unshare", "--mount"]


class Scene:
    """A daemon that watches one cgroup."""

    def __init__(self, directory, watcher):
        self.directory, self.daemon = directory, watcher

    def run(self, *command, **options):
        command = [*cgroups.inside(self.directory), *map(str, command)]
        return subprocess.run(command, **{"check": True, **options})

    def start(self, *command, **options):
        return running(*cgroups.inside(self.directory), *command, **options)

    def wait_for_samples(self, count):
        goal = self.daemon.status()["samples"]["taken"] + count
        wait_for(lambda: self.daemon.status()["samples"]["taken"] >= goal, "samples")

    def finish(self):
        """Runs a program that the daemon has never seen, and stops. Gives all that was stored."""
        self.run(build("chain.c", name="bystander"), BYSTANDER_SECONDS)
        start = time.monotonic()
        self.samples = self.daemon.stop()["samples"]
        assert time.monotonic() - start < SHUTDOWN_SECONDS
        assert self.samples["taken"] == self.samples["stored"] + sum(self.samples["lost"].values())
        folded = self.daemon.report()
        named = folded.of("bystander").whole.through("main", "outer", "middle")
        assert named.total > 0.7 * FREQUENCY * BYSTANDER_SECONDS, folded.of("bystander")
        return folded


@contextlib.contextmanager
def watching(*options):
    with (
        cgroups.cgroup() as directory,
        daemon("--cgroup", directory, "-F", FREQUENCY, "--interval", "500ms", *options) as watcher,
    ):
        yield Scene(directory, watcher)


@pytest.fixture
def scene(request):
    with watching(*getattr(request, "param", [])) as started:
        yield started


def named_share(folded, process):
    return folded.of(process).whole.through("main").total / folded.of(process).total


@pytest.mark.parametrize("fault", ["stopped", "no reads"])
def test_a_stalled_file_system(scene, tmp_path, fault):
    # The padding stays out of the page cache until somebody reads the file's end.
    program = build("chain.c", "-Wl,-z,max-page-size=0x200000")
    server_command = [sys.executable, ROOT / "tests/support/fuse.py", program, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(*PRIVATE_MOUNTS, *server_command, **pipes) as server:
        assert server.stdout.readline() == b"mounted\n"
        with running("nsenter", "-m", "-t", server.pid, tmp_path / "program", 600) as victim:
            times = Path(f"/proc/{victim.pid}/stat")
            wait_for(lambda: int(times.read_text().split()[13]) > 5, "its loop")
            if fault == "stopped":
                server.send_signal(signal.SIGSTOP)
            else:
                server.stdin.close()
            (scene.directory / "cgroup.procs").write_text(str(victim.pid))
            try:
                scene.wait_for_samples(100)
                folded = scene.finish()
            finally:
                server.kill()
    assert folded.of("program").total


def test_a_fifo_in_place_of_a_perf_map(scene):
    script = 'mount -t tmpfs none /tmp; mkfifo /tmp/perf-$$.map; exec "$0" generated 1 0.3'
    scene.run(*PRIVATE_MOUNTS, "sh", "-ec", script, build("crowd.c"))
    assert scene.finish().of("crowd").total > 0.2 * FREQUENCY


def test_a_library_that_is_truncated_while_it_is_read(scene, tmp_path):
    libc = Path(subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip())
    for size in range(0, libc.stat().st_size, 200_000):
        copy = shutil.copy(libc, tmp_path / f"libc-{size}.so")
        with scene.start("env", f"LD_PRELOAD={copy}", build("chain.c"), 600):
            scene.wait_for_samples(5)
            os.truncate(copy, size)
    assert scene.finish().of("chain").total


def test_a_mount_is_released_after_its_program_ends(scene, tmp_path):
    script = 'mount -t tmpfs none "$1"; cp "$0" "$1"; "$1/chain" 0.3; '
    script += 'until umount "$1" 2>/dev/null; do sleep 0.3; done'
    scene.run(*PRIVATE_MOUNTS, "sh", "-ec", script, build("chain.c"), tmp_path, timeout=120)
    assert named_share(scene.finish(), "chain") > 0.9


@pytest.mark.parametrize(
    ("kind", "count"), [("forks", 2000), ("processes", 5000), ("mappings", 60000)]
)
def test_a_crowd(scene, kind, count):
    scene.run(build("crowd.c"), kind, count, 1)
    assert scene.finish().of("crowd").through("main", "work").total > 0.7 * FREQUENCY


@pytest.mark.parametrize("scene", [["--memory-limit", "32M"]], indirect=True, ids=["32M"])
def test_many_distinct_binaries_leave_no_descriptors_behind(scene, tmp_path):
    def open_copies():
        found = []
        for link in Path(f"/proc/{scene.daemon.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.append(os.readlink(link))
        return [path for path in found if path.startswith(str(tmp_path / "copy"))]

    for number in range(2000):
        shutil.copy(
            build("crowd.c") if not number else tmp_path / "copy0", tmp_path / f"copy{number}"
        )
    with scene.start("nice", "-n", 10, build("chain.c"), 600):
        scene.run("sh", "-ec", 'for copy in "$0"/copy*; do "$copy" stacks 1 0.002; done', tmp_path)
    wait_for(lambda: not open_copies(), "the files to be closed")
    folded = scene.finish()
    assert len({stack[0] for stack in folded.stacks}) > 1000
    assert named_share(folded, "chain") > 0.95


def test_a_stopped_daemon_counts_what_a_full_ring_refuses():
    with watching("-F", 10000) as scene:
        os.kill(scene.daemon.process.pid, signal.SIGSTOP)
        scene.run(build("crowd.c"), "depth", 900, 1)
        os.kill(scene.daemon.process.pid, signal.SIGCONT)
        wait_for(lambda: scene.daemon.status()["samples"]["stored"], "the ring to be drained")
        assert scene.finish().of("crowd").total
    assert sum(scene.samples["lost"].values()) > 1000


def is_alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


def test_nothing_outlives_a_kill():
    with watching("-e", "cpu,off-cpu,alloc") as scene, scene.start(build("chain.c"), 600):
        scene.wait_for_samples(50)
        threads = Path(f"/proc/{scene.daemon.process.pid}/task").iterdir()
        children = [pid for task in threads for pid in (task / "children").read_text().split()]
        held = bpf.held(scene.daemon.process.pid)
        objects = {(bpf.PROG_GET_FD_BY_ID, info["prog_id"]) for info in held if "prog_id" in info}
        objects |= {(bpf.MAP_GET_FD_BY_ID, info["map_id"]) for info in held if "map_id" in info}
        assert children and len(objects) > 2
        os.kill(scene.daemon.process.pid, signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, children)), "its children to end")
        wait_for(lambda: not any(bpf.exists(*entry) for entry in objects), "BPF objects to go")
