"""Programs whose files come from a FUSE server that fails. support/ordeal.py has what must hold."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.daemon import daemon
from support.ordeal import FREQUENCY, children_of, is_alive, let_run, ordeal
from support.paths import ROOT
from support.program import running, wait_for
from support.tools import build

MOST_WAITING_OPENERS = 8


class ServedProgram:
    def __init__(self, scene, server, process, fault):
        self.scene, self.server, self.process, self.fault = scene, server, process, fault

    def fail(self):
        if self.fault == "paused":
            self.server.send_signal(signal.SIGSTOP)
        else:
            self.server.stdin.close()

    def enter_scene(self, seconds=0.1):
        (self.scene.directory / "cgroup.procs").write_text(str(self.process.pid))
        let_run(self.process, seconds)


@contextlib.contextmanager
def served_program(scene, directory, fault, overlay=False, source="chain.c"):
    """It runs, but the daemons do not see it yet. With an overlay it is as in a lazy image."""
    # The padding stays out of the page cache until somebody reads the file's end.
    program = build(source, "-Wl,-z,max-page-size=0x200000")
    lower, empty = directory / "lower", directory / "empty"
    lower.mkdir(exist_ok=True)
    empty.mkdir(exist_ok=True)
    command = [sys.executable, ROOT / "tests/support/fuse.py", program, lower, fault]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running("unshare", "--mount", *command, **pipes) as server:
        assert server.stdout.readline() == b"mounted\n"
        inside = ["nsenter", "-m", "-t", str(server.pid)]
        if overlay:
            mount = ["mount", "-t", "overlay", "none", "-o", f"lowerdir={empty}:{lower}", lower]
            subprocess.run([*inside, *mount], check=True)
        with running("nice", *inside, lower / "program", 600) as process:
            try:
                let_run(process, 0.05)
                yield ServedProgram(scene, server, process, fault)
            finally:
                server.kill()


@contextlib.contextmanager
def stalled_before_it_is_seen(scene, directory, fault):
    with served_program(scene, directory, fault) as served:
        served.fail()
        served.enter_scene()
        yield served


def profile_a_newcomer(scene):
    scene.daemon.wait_for_batches()
    scene.run_bystander()
    scene.daemon.wait_for_batches()


@pytest.mark.parametrize("fault", ["paused", "no reads"])
def test_a_server_that_stalls_before_its_program_is_seen(scene, tmp_path, fault):
    with stalled_before_it_is_seen(scene, tmp_path, fault):
        profile_a_newcomer(scene)
        # The daemons have given up on the first by now; the end finds them waiting for this one.
        with stalled_before_it_is_seen(scene, tmp_path, fault):
            assert scene.finish().of("program").total


@pytest.mark.parametrize("overlay", [False, True])
def test_a_server_that_is_paused_while_its_program_is_profiled(scene, tmp_path, overlay):
    with served_program(scene, tmp_path, "paused", overlay) as served:
        served.enter_scene(0.3)
        for watcher in (scene.daemon, scene.doomed):
            watcher.wait_for_batches()
        served.fail()
        profile_a_newcomer(scene)
        named = scene.finish().of("program").whole.through("main", "outer", "middle")
    assert named.total > 0.2 * FREQUENCY


def test_a_program_gets_its_names_when_its_server_resumes(scene, tmp_path):
    def is_named():
        return scene.daemon.report().of("program").whole.through("main", "outer").total

    with stalled_before_it_is_seen(scene, tmp_path, "paused") as served:
        wait_for(lambda: "does not answer" in scene.daemon.log, "the warning")
        served.server.send_signal(signal.SIGCONT)
        wait_for(is_named, "its names")
        scene.finish()


def test_many_stalled_servers_keep_only_a_few_processes_waiting(scene, tmp_path):
    def openers():
        return sum(map(is_alive, children_of(scene.daemon.process.pid, "hostprof-open")))

    count = MOST_WAITING_OPENERS + 2
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            served = stack.enter_context(stalled_before_it_is_seen(scene, tmp_path, "paused"))
            served.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: scene.daemon.status()["counters"]["blocked_calls"] >= count, "them all")
        profile_a_newcomer(scene)
        assert openers() == MOST_WAITING_OPENERS + 1
        scene.end()


def test_a_server_that_keeps_a_request_holds_only_the_child_that_made_it(scene, tmp_path):
    """No signal ends a process whose request the server has taken."""

    watchers = (scene.daemon, scene.doomed)
    held = [children_of(watcher.process.pid, "hostprof-open")[0] for watcher in watchers]
    with stalled_before_it_is_seen(scene, tmp_path, "no answers"):
        wait_for(lambda: all("does not answer" in w.log for w in watchers), "the warnings")
        profile_a_newcomer(scene)
        assert scene.finish(held).of("program").total
        assert f"process {held[0]} is killed, but stays" in scene.daemon.log
        for pid in held:
            files = [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
            assert all(re.match("socket:|pipe:|/.*/program$", file) for file in files), files
        with daemon("-p", scene.resident.pid, directory=scene.doomed.directory) as successor:
            successor.wait_for_batches()
    wait_for(lambda: not any(map(is_alive, held)), "them to end with the server")


def test_a_probe_on_code_that_the_server_never_supplies(tmp_path):
    with (
        ordeal("-e", "cpu,uprobe:program:distant") as scene,
        served_program(scene, tmp_path, "no reads", source="distant.c") as served,
    ):
        served.enter_scene()
        wait_for(lambda: "cannot probe process" in scene.daemon.log, "the warning", seconds=30)
        profile_a_newcomer(scene)
        assert scene.finish().of("program").through("main").total
