"""Callers on the socket get their own processes, and nothing of anyone else's."""

import contextlib
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.daemon import daemon, launcher
from support.folded import Folded
from support.paths import HOSTPROF
from support.pprof import Pprof
from support.program import CONTAINER, NAMESPACES, NOBODY, wait_for
from support.tools import build, need

OTHER_USER = ["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups"]
SETTINGS = "socket: {max_starts_per_minute: 1000, max_duration: 10m}"
LONG = 600  # seconds; the test ends it


def program(name):
    return build("chain.c", name=name)


def curl(shell, running, target, *options):
    """The status and the body, as that shell gets them."""
    command = [need("curl"), "-sS", "-w", "%{http_code}", "--unix-socket", running.socket]
    output = shell.run(*command, *options, f"http://localhost{target}")
    return int(output[-3:]), output[:-3]


def folded(shell, running, target):
    status, body = curl(shell, running, target + "&format=folded")
    assert status == 200, body
    return Folded.parse(body)


def busy(profile):
    return {stack[0] for stack in profile.through("heavy").stacks}


def start(shell, *command):
    """Its PID, once it runs the program at the end of the command."""
    pid = shell.start(*command, LONG)
    wait_for(lambda: shell.run("cat", f"/proc/{pid}/comm").strip() == command[-1].name, "exec")
    return pid


@contextlib.contextmanager
def spinning(shell, *command):
    pid = start(shell, *command)
    yield pid
    shell.attempt(f"kill -KILL {pid}; wait {pid}")


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def recordings(running):
    return running.status()["http"]["recordings"]


@pytest.fixture(scope="module")
def host():
    """A root shell, and a daemon that samples whatever that starts, with a public directory."""
    with launcher() as shell, daemon("-p", shell.pid, "-F", 499, settings=SETTINGS) as running:
        running.shell = shell
        running.program = shutil.copy(HOSTPROF, running.directory)
        running.public = running.directory / "public"
        running.public.mkdir()
        running.public.chmod(0o1777)
        yield running


@pytest.fixture
def tenant():
    with launcher(*CONTAINER, build("deny_profiling.c")) as shell:
        yield shell


def test_a_locked_down_user_records_their_own_process_with_curl(host, tenant):
    with spinning(tenant, program("mine")) as pid:
        target = f"/v1/record?pid={pid}&seconds=0.5&frequency=499"
        profile = wait_for(lambda: folded(tenant, host, target).through("heavy").stacks, "samples")
        assert Folded(profile).through("main", "outer", "middle", "heavy").total
        assert curl(tenant, host, target, "-o", host.public / "mine.pb.gz")[0] == 200
    for sample in Pprof.read(host.public / "mine.pb.gz").samples:
        assert str(sample.labels["process.pid"]) == str(pid)
        assert not any("owner" in key or key == "thread.id" for key in sample.labels)


def test_record_uses_the_socket_by_itself(host, tenant):
    record = [host.program, "record", "--socket", host.socket, "-q", "-F", 499]
    stats = host.public / "stats.json"
    output = tenant.run(*record, "--format", "folded", "--stats", stats, "--", program("mine"), 0.3)
    assert Folded.parse(output).share("main", "outer", "middle") > 0.9
    assert json.loads(stats.read_text())["samples"]["stored"] == Folded.parse(output).total
    assert tenant.attempt(" ".join(map(str, record)) + " -- sh -c 'exit 5'")[0] == 5
    with spinning(tenant, program("mine")) as pid:
        wait_for(lambda: "heavy" in tenant.run(*record, "-p", pid, "-d", "300ms"), "samples")
    status, output = tenant.attempt(" ".join(map(str, record)) + " -e off-cpu -- true")
    assert status == 1 and "socket.events" in output


def test_kernel_frames_have_names_and_no_addresses(host, tenant):
    output = host.public / "kernel.pb.gz"
    copy = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"]
    tenant.run(host.program, "record", "--socket", host.socket, "-F", 999, "-o", output, *copy)
    samples = Pprof.read(output).samples
    assert any("vfs_read" in name for sample in samples for name in sample.functions)
    for sample in samples:
        assert all(location.address < 2**48 for location in sample.locations)
        assert not any(re.search("ffff[0-9a-f]{12}", name) for name in sample.functions)


def test_another_users_process_and_a_setuid_one_are_refused(host):
    setuid = Path(shutil.copy(program("setuid"), host.directory))
    shutil.chown(setuid, 65533)
    setuid.chmod(0o4755)
    with launcher(*NOBODY) as user, launcher(*OTHER_USER) as other:
        for shell, path in [(other, program("theirs")), (user, setuid)]:
            with spinning(shell, path) as pid:
                status, body = curl(user, host, f"/v1/record?pid={pid}&seconds=0.1")
                assert status == 403 and "only the host's root" in body
                assert host.call(f"/v1/record?pid={pid}&seconds=0.1").status == 200
        command = [host.program, "record", "--socket", host.socket, "--format=folded", "-q", "--"]
        output = user.run(*command, "sh", "-c", f"{setuid} 0.2; {program('mine')} 0.2")
        assert busy(Folded.parse(output)) == {"mine"}


def test_a_sibling_container_is_out_of_sight_though_both_are_root(host):
    with launcher(*NAMESPACES) as one, launcher(*NAMESPACES) as sibling:
        sibling.attempt("echo 500 >/proc/sys/kernel/ns_last_pid")
        with spinning(sibling, program("theirs")) as pid:
            for seen_as in (pid, sibling.pid, host.process.pid):
                assert curl(one, host, f"/v1/record?pid={seen_as}&seconds=0.1")[0] == 404
            assert not busy(folded(one, host, "/v1/record?pid=1&seconds=0.3"))
            wait_for(lambda: busy(folded(sibling, host, "/v1/record?pid=1&seconds=0.3")), "samples")


def history_seen_by(host, prefix, *first):
    """What a new shell with that prefix sees of the store, having run `first` itself."""
    ask = f"curl -sS --unix-socket {host.socket} http://localhost"
    written = f"{ask}/metrics | sed -n 's/^hostprof_store_written_batches_total //p'"
    script = f"""
        {" ".join(map(str, first))}
        goal=$(($({written}) + 3)); while [ $({written}) -lt $goal ]; do sleep 0.1; done
        {ask}/v1/status; {ask}/v1/timeline; {ask}/v1/profile?format=folded
    """
    status, timeline, *stacks = host.shell.run(*prefix, "sh", "-c", script).splitlines()
    return busy(Folded.parse("\n".join(stacks))), status + timeline


def test_history_shows_each_caller_only_what_was_theirs(host):
    names = {"of-root", "of-other", "of-container", "of-successor", "of-tenant", "of-nobody"}
    host.shell.run(program("of-root"), 0.1)
    host.shell.run(*OTHER_USER, program("of-other"), 0.1)
    # The kernel gives a namespace's inode to the next one.
    for prefix, name, visible in [
        (NAMESPACES, "of-container", {"of-container"}),
        (NAMESPACES, "of-successor", {"of-successor"}),
        (CONTAINER, "of-tenant", {"of-tenant"}),
        (NOBODY, "of-nobody", {"of-nobody", "of-tenant"}),
    ]:
        seen, described = history_seen_by(host, prefix, program(name), 0.1)
        assert seen == visible
        assert {name for name in names if name in described} == visible
    assert busy(host.call("/v1/profile?format=folded").folded) >= names


def test_status_lists_runtimes_for_root_alone(host, tenant):
    pid = host.shell.start("/usr/bin/python3", "-c", "while True: pass")
    wait_for(lambda: pid in [found["pid"] for found in host.status()["runtimes"]], "Python")
    status = json.loads(tenant.run(host.program, "status", "--json", "--socket", host.socket))
    host.shell.attempt(f"kill {pid}; wait {pid}")
    assert status["runtimes"] == [] and status["samples"]["taken"]


def test_top_uses_the_socket_and_outlasts_one_recording(host, tenant):
    settings = "socket: {max_duration: 1s, max_starts_per_minute: 1000}"
    with daemon("-p", tenant.pid, settings=settings) as running:
        top = f"{host.program} top --socket {running.socket}"
        screen = host.public / "screen"
        terminal = f"script -qfc 'stty rows 24 cols 100; {top}' {screen}"
        tenant.start("sh", "-c", f"sleep {LONG} | TERM=xterm SHELL=/bin/sh {terminal}")
        wait_for(lambda: screen.exists() and b"your processes" in screen.read_bytes(), "top")
        for name in ("AAAAA", "ZZZZZ"):
            with spinning(tenant, program(name)):
                wait_for(lambda shown=name: shown.encode() in screen.read_bytes(), name)


def test_a_recycled_pid_gives_nothing_of_its_new_owner():
    with launcher(*NAMESPACES) as root:
        inside = ["nsenter", "--target", only_child(root.pid), "--pid", "--mount"]
        with (
            daemon("-p", 1, settings=SETTINGS, prefix=inside) as running,
            launcher(*inside, *NOBODY) as user,
        ):
            running.directory.chmod(0o1777)
            output = running.directory / "out"
            root.attempt("echo 499 >/proc/sys/kernel/ns_last_pid")
            with spinning(user, program("mine")) as pid:
                url = f"http://localhost/v1/record?pid={pid}&seconds={LONG}&format=folded"
                caller = user.start(
                    "curl", "-sS", "--unix-socket", running.socket, "-o", output, url
                )
                wait_for(lambda: recordings(running), "the recording")
                wait_for(
                    lambda: busy(folded(user, running, f"/v1/record?pid={pid}&seconds=0.3")),
                    "samples",
                )
            root.attempt(f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid")
            with spinning(root, program("theirs")) as recycled:
                assert recycled == pid
                assert curl(user, running, f"/v1/record?pid={pid}&seconds=0.1")[0] == 403
                wait_for(lambda: "theirs" in busy(folded(root, running, "/v1/profile?")), "samples")
                assert "theirs" not in busy(folded(user, running, "/v1/profile?"))
                # A daemon that stops answers with what it has.
                os.kill(only_child(running.process.pid), signal.SIGTERM)
                user.attempt(f"wait {caller}")
            assert busy(Folded.parse(output.read_text())) == {"mine"}
            assert "theirs" not in output.read_text()


def test_recordings_are_capped_and_end_with_their_caller(tenant):
    limits = "{max_recordings: 2, max_recordings_per_caller: 1, max_starts_per_minute: 1000}"
    with (
        daemon("-p", tenant.pid, settings=f"socket: {limits}") as running,
        launcher(*NAMESPACES) as second,
        launcher(*NAMESPACES) as third,
    ):
        for query, message in [
            ("seconds=301", "socket.max_duration"),
            ("frequency=1000", "socket.max_frequency"),
            ("event=page-faults", "socket.events"),
        ]:
            status, body = curl(tenant, running, f"/v1/record?pid=1&{query}")
            assert status == 403 and message in body

        short = "/v1/record?pid=1&seconds=0.1&format=folded"
        hold = [
            "curl",
            "--unix-socket",
            running.socket,
            "http://localhost/v1/record?pid=1&seconds=300",
        ]
        held = tenant.start(*hold)
        wait_for(lambda: recordings(running) == 1, "the first recording")
        status, body = curl(tenant, running, short)
        assert status == 429 and "max_recordings_per_caller" in body
        second.start(*hold)
        wait_for(lambda: recordings(running) == 2, "the second recording")
        assert curl(third, running, short)[0] == 429
        assert running.call(f"/v1/record?pid={tenant.pid}&seconds=0.1").status == 200
        tenant.run("kill", held)
        wait_for(lambda: recordings(running) == 1, "the hang-up")

        assert running.reload("socket: {events: [cpu, page-faults]}")
        assert curl(tenant, running, short + "&event=page-faults")[0] == 200
        assert running.reload("socket: {max_starts_per_minute: 1}")
        wait_for(lambda: "within a minute" in curl(tenant, running, short)[1], "the limit")
        assert running.reload("socket: {max_recordings: 0}")
        assert curl(third, running, short)[0] == 403


def test_a_large_answer_keeps_its_recordings_place_until_it_is_read(host):
    with spinning(host.shell, build("wordy.c")) as pid, host.connect() as client:
        target = f"/v1/record?pid={pid}&seconds=1&frequency=999&format=folded"
        client.sendall(f"GET {target} HTTP/1.0\r\n\r\n".encode())
        with client.makefile("rb") as answer:
            assert b" 200 " in answer.readline()
            assert recordings(host) == 1
            assert len(answer.read()) > 2**19, "more than the socket holds"
    wait_for(lambda: recordings(host) == 0, "the place")
