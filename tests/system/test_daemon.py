"""`run`: its store, signals, reloads, rules, privileges and service manager."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.daemon import daemon, launcher
from support.program import hostprof, wait_for
from support.tools import build


@pytest.fixture
def shell():
    with launcher() as started:
        yield started


def assert_accounted(stats, stored):
    samples = stats["samples"]
    assert samples["taken"] == samples["stored"] + sum(samples["lost"].values())
    assert samples["stored"] == stored


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_flushes_what_has_been_sampled(shell, how):
    with daemon("-p", shell.pid, "-F", 499, "--interval", "1h") as running:
        shell.run(build("chain.c"), 0.2)
        stats = running.stop(how)
        assert running.report().through("main", "outer", "middle", "heavy").total
        assert_accounted(stats, running.report().total)
        assert stats["store"]["written"] == 1 and not running.socket.exists()


def test_status_for_people_and_for_scripts(shell):
    with daemon("-p", shell.pid, "-F", 499) as running:
        shell.run(build("chain.c"), 0.1)
        running.wait_for_batches()
        status = json.loads(hostprof("status", "--json", "--socket", running.socket).stdout)
        assert status["samples"]["stored"] > 0 and status["ready"]
        assert {"taken", "cold", "lost", "incomplete"} < status["samples"].keys()
        text = hostprof("status", "--socket", running.socket).stdout
        assert re.search(r"Samples +[1-9]\d* taken", text) and "cpu at 499 Hz" in text
        running.stop()
        result = hostprof("status", "--socket", running.socket, check=False)
        assert result.returncode == 1 and "no daemon answers" in result.stderr


def test_a_second_daemon_is_refused_and_a_dead_ones_place_is_taken(shell, tmp_path):
    with daemon("-p", shell.pid, directory=tmp_path) as first:
        elsewhere = ["--store", tmp_path / "other", "--socket", "off", "--listen", "off"]
        for option, value in [
            ("--store", first.store),
            ("--socket", first.socket),
            ("--listen", first.address),
        ]:
            result = hostprof("run", "-p", shell.pid, *elsewhere, option, value, check=False)
            assert result.returncode == 1 and str(value) in result.stderr
        token = first.token
        assert first.is_ready()
    assert first.socket.exists()
    with daemon("-p", shell.pid, directory=tmp_path) as second:
        assert second.token == token


RULES = """
labels: {env: test}
rules:
- exclude: {process.executable.name: "hid*"}
- match: {process.executable.name: chain}
  set: {team: red}
  rename: {host.name: machine}
"""


def test_rules_and_a_reload(shell):
    chain, hidden = build("chain.c"), build("chain.c", name="hidden")
    with daemon("-p", shell.pid, settings=RULES + "frequency: 499") as running:
        shell.run(chain, 0.1)
        shell.run(hidden, 0.1)
        running.wait_for_batches()
        assert not running.report().of("hidden").total
        labelled = running.report(
            "--where", "team=red", "--where", "env=test", "--where", "machine=?*"
        )
        assert labelled.through("heavy").total == running.report().through("heavy").total > 0

        assert not running.reload("frequncy: 5")
        assert not running.reload("events: [nonsense]")
        assert 'settings.yaml:1: unknown key "frequncy"' in running.log
        assert running.status()["samples"]["frequency"] == 499 and running.is_ready()

        assert running.reload("frequency: 251\nbtf: /x\nrules: [include: {process.name: hidden}]")
        assert "only after a restart: btf" in running.log
        assert running.status()["samples"]["frequency"] == 251
        before = running.report().of("chain").total
        shell.run(chain, 0.1)
        shell.run(hidden, 0.1)
        stats = running.stop()
        assert running.report().of("hidden").total and running.report().of("chain").total == before
        assert_accounted(stats, running.report().total)


def test_the_service_manager_hears_of_every_state(shell, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(120)
        variables = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "2000000"}

        def hear(message):
            while message not in manager.recv(4096):
                pass

        with daemon(
            "-p", shell.pid, "--log-format", "json", env={**os.environ, **variables}
        ) as running:
            hear(b"READY=1")
            hear(b"WATCHDOG=1")
            hear(b"WATCHDOG=1")
            running.process.send_signal(signal.SIGHUP)
            hear(b"RELOADING=1")
            hear(b"READY=1")
            running.process.terminate()
            hear(b"STOPPING=1")
            assert running.process.wait(120) == 0
            assert "reloaded the settings" in [
                json.loads(line)["message"] for line in running.log.splitlines()
            ]
            assert running.token not in running.log


def thread_fields(process, name):
    for status in Path(f"/proc/{process.pid}/task").glob("*/status"):
        try:
            yield re.search(rf"^{name}:\s*(\w+)", status.read_text(), re.MULTILINE)[1]
        except OSError:  # a connection's thread has ended
            continue


def test_an_idle_daemon_sleeps_and_holds_few_capabilities(shell):
    net_admin, sys_module, sys_rawio, mknod = 12, 16, 17, 27
    with daemon("-p", shell.pid, "--interval", "10s") as running:
        for held in thread_fields(running.process, "CapPrm"):
            assert not any(
                int(held, 16) >> bit & 1 for bit in (net_admin, sys_module, sys_rawio, mknod)
            )

        def wakes_rarely():
            start, before = (
                time.monotonic(),
                sum(map(int, thread_fields(running.process, "voluntary_ctxt_switches"))),
            )
            time.sleep(2)
            after = sum(map(int, thread_fields(running.process, "voluntary_ctxt_switches")))
            return 0 <= after - before <= 5 * (time.monotonic() - start)

        wait_for(wakes_rarely, "at most 5 wake-ups a second", seconds=30)


def test_a_terminal_gets_the_link_with_its_token(shell):
    ours, theirs = os.openpty()
    on_terminal = ["sh", "-c", f'exec "$@" 2>{os.ttyname(theirs)}', "-"]
    with (
        open(theirs),
        open(ours) as terminal,
        daemon("-p", shell.pid, prefix=on_terminal) as running,
    ):
        link = next(line for line in terminal if "http://" in line).split()[-1]
        assert link == running.link
        page = subprocess.run(
            ["curl", "-fsS", "--noproxy", "*", link], capture_output=True, check=True
        )
        assert b"<html" in page.stdout
