"""Whatever one workload does, the others stay profiled, the sums add up and the stop is prompt.

`finish()` and `end()` assert all that, and that nothing outlives a kill. The clock's step is in
test_guest_host.py, and stalled mounts are in test_file_servers.py.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import bpf
from support.daemon import daemon
from support.ordeal import FREQUENCY, children_of, leaving_nothing, let_run, ordeal
from support.program import running, wait_for
from support.tools import build

PRIVATE_MOUNTS = ["unshare", "--mount"]
SMALL_MEMORY = ["--memory-limit", "32M"]


def copies(program, directory, count):
    return [shutil.copy(program, directory / f"copy{number}") for number in range(count)]


def named_share(folded, process):
    return folded.of(process).whole.through("main").total / folded.of(process).total


def test_a_fifo_in_place_of_a_perf_map(scene):
    script = 'mount -t tmpfs none /tmp; mkfifo /tmp/perf-$$.map; exec "$0" generated 1 600'
    with scene.start(*PRIVATE_MOUNTS, "sh", "-ec", script, build("crowd.c")) as victim:
        let_run(victim, 0.3)
        assert scene.finish().of("crowd").through("main", "work").total > 100


def test_a_library_that_is_truncated_while_it_is_read(scene, tmp_path):
    libc = Path(subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip())
    for size in range(0, libc.stat().st_size, 200_000):
        copy = shutil.copy(libc, tmp_path / f"libc-{size}.so")
        with scene.start("env", f"LD_PRELOAD={copy}", build("chain.c"), 600) as victim:
            let_run(victim, 0.01)
            os.truncate(copy, size)
    assert scene.finish().of("chain").total


def test_a_mount_is_released_after_its_program_ends(scene, tmp_path):
    script = 'mount -t tmpfs none "$1"; cp "$0" "$1"; "$1/chain" 0.3; '
    script += 'until umount "$1" 2>/dev/null; do sleep 0.3; done'
    scene.run(*PRIVATE_MOUNTS, "sh", "-ec", script, build("chain.c"), tmp_path, timeout=120)
    assert named_share(scene.finish(), "chain") > 0.9


@pytest.mark.parametrize(("kind", "count"), [("processes", 5000), ("mappings", 60000)])
def test_a_crowd(scene, kind, count):
    with scene.start(build("crowd.c"), kind, count, 1, "stay", stdout=subprocess.PIPE) as crowd:
        assert crowd.stdout.readline()
        assert scene.finish().of("crowd").through("main", "work").total > 0.7 * FREQUENCY


def test_a_fork_storm(scene):
    script = 'for i in 1 2 3 4; do while "$0" forks 1000 0; do echo; done & done; wait'
    with scene.start("sh", "-c", script, build("crowd.c"), stdout=subprocess.PIPE) as storm:
        for _thousand in range(8):
            assert storm.stdout.readline()
        assert scene.finish().of("crowd").through("main", "children").total


def test_many_distinct_binaries_leave_no_descriptors_behind(tmp_path):
    def open_copies():
        found = []
        for link in Path(f"/proc/{scene.daemon.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.append(os.readlink(link))
        return [path for path in found if path.startswith(str(tmp_path / "copy"))]

    copies(build("crowd.c"), tmp_path, 2000)
    with ordeal(*SMALL_MEMORY) as scene:
        scene.run("sh", "-ec", 'for copy in "$0"/copy*; do "$copy" stacks 1 0.002; done', tmp_path)
        wait_for(lambda: not open_copies(), "the files to be closed")
        assert len({stack[0] for stack in scene.finish().stacks}) > 1000


def test_rows_that_churn_has_evicted_come_back(tmp_path):
    programs = copies(build("dense.c"), tmp_path, 30)
    with ordeal(*SMALL_MEMORY) as scene:
        for program in programs * 2:
            scene.run(program, 0.02)
        churn = scene.finish().where(lambda stack: stack[0].startswith("copy"))
    assert scene.status["counters"]["pages_evicted"] > len(programs)
    assert churn.whole.through("main", "many_rows").total > 0.8 * churn.total


@contextlib.contextmanager
def stopped(watcher):
    """With its children, as by a debugger or a frozen container."""
    processes = [watcher.process.pid, *children_of(watcher.process.pid)]
    for pid in processes:
        os.kill(pid, signal.SIGSTOP)
    yield
    for pid in processes:
        os.kill(pid, signal.SIGCONT)


def test_a_daemon_that_is_stopped_and_resumed_loses_nothing(scene):
    os.kill(scene.doomed.process.pid, signal.SIGSTOP)
    with stopped(scene.daemon), scene.start(build("chain.c"), 600) as newcomer:
        let_run(newcomer, 0.3)
    folded = scene.finish()
    assert not sum(scene.status["samples"]["lost"].values())
    assert folded.of("chain").total > 0.2 * FREQUENCY


def test_what_a_full_ring_refuses_is_counted(scene):
    depth = 900
    fitting = bpf.only_ring(scene.daemon.process.pid)["max_entries"] // (depth * 8)
    os.kill(scene.doomed.process.pid, signal.SIGSTOP)
    with scene.start(build("crowd.c"), "depth", depth, 600) as deep:
        scene.daemon.wait_for_batches()  # cold samples would be cut short to fit
        with stopped(scene.daemon):
            let_run(deep, (fitting + 300) / FREQUENCY)
    scene.daemon.wait_for_batches()
    scene.run_bystander()
    assert scene.end().of("crowd").total
    assert scene.status["samples"]["lost"]["ring_full"] > 100


def test_on_a_full_disk_sampling_goes_on_and_the_loss_is_counted(tmp_path):
    def fill():
        before = scene.daemon.status()["samples"]["lost"]["store_failed"]
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(2**20))
        wait_for(lambda: scene.daemon.status()["samples"]["lost"]["store_failed"] > before, "loss")

    script = 'mount -t tmpfs -o size=1m none "$0"; echo; exec sleep infinity'
    with running(*PRIVATE_MOUNTS, "sh", "-ec", script, tmp_path, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        disk = Path(f"/proc/{holder.pid}/root{tmp_path}")
        with ordeal(stores=disk) as scene:
            fill()
            assert scene.daemon.is_ready() and "No space left" in scene.daemon.log
            asked = f"/v1/record?pid={scene.resident.pid}&seconds=1&format=folded"
            assert scene.daemon.call(asked).folded.whole.share("main", "outer") > 0.9
            (disk / "filler").unlink()
            scene.run_bystander()
            scene.daemon.wait_for_batches()
            assert "stored again" in scene.daemon.log
            fill()
            scene.end()
    assert scene.status["store"]["failed"]


def probed_files(pid):
    """Those whose code differs in the process, as it does where a uprobe has its breakpoint."""
    found = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, offset, *_, path = line.split()
            if "x" in permissions and path.startswith("/"):
                start, end = (int(address, 16) for address in span.split("-"))
                code = Path(path).read_bytes()[int(offset, 16) :][: end - start]
                if os.pread(memory.fileno(), len(code), start) != code:
                    found.add(Path(path).name)
    return found


@pytest.mark.parametrize("events", ["cpu,off-cpu,alloc", "heap,mmap"])
def test_no_probe_outlives_a_kill(events):
    allocate = "import time\nprint(flush=True)\nwhile True: bytes(1 << 20); time.sleep(0.001)"
    with running(sys.executable, "-c", allocate, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with daemon("-p", target.pid, "-e", events) as watcher:
            wait_for(lambda: "libc.so.6" in probed_files(target.pid), "the probes")
            watcher.wait_for_batches()
            with leaving_nothing(watcher):
                os.kill(watcher.process.pid, signal.SIGKILL)
            wait_for(lambda: not probed_files(target.pid), "the probes to go", seconds=30)
        let_run(target, 0.01)
        assert target.poll() is None
