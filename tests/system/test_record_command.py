"""What `record` does around the sampling: its command, its signals, its output and its errors."""

import os
import pty
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.folded import Folded
from support.paths import HOSTPROF
from support.program import NOBODY, hostprof, record, running, wait_for
from support.tools import build


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_status_is_the_commands(script, status):
    assert hostprof("record", "--", "sh", "-c", script, check=False).returncode == status


def test_the_command_inherits_its_input_and_nothing_of_ours():
    script = "cat; ls /proc/$$/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"
    alone = subprocess.run(["sh", "-c", script], input="hello\n", capture_output=True, text=True)
    assert record("--", "sh", "-c", script, input="hello\n").stdout == alone.stdout


def test_the_summary_and_the_accounting():
    assert "heavy" in hostprof("record", "-F", 499, build("chain.c"), 0.2).stdout
    recorded = record("--", build("chain.c"), 0.2)
    samples = recorded.stats["samples"]
    assert samples["taken"] == samples["stored"] + sum(samples["lost"].values())
    assert samples["stored"] == recorded.folded.total > 0
    assert recorded.stats["memory"]["resident_bytes"] and recorded.stats["memory"]["kernel_bytes"]
    assert recorded.stats["cpu"]["user_seconds"] > 0 and recorded.stats["backends"] == []


def test_a_duration_ends_the_command_and_an_empty_profile_says_why():
    assert "has not ended" not in record("-d", "100ms", "--", "sleep", 600).stderr
    with running("sleep", 600) as idle:
        wait_for(lambda: "(sleep) S" in Path(f"/proc/{idle.pid}/stat").read_text(), "sleep")
        recorded = record("-d", "100ms", "-p", idle.pid)
    assert recorded.folded.total == 0 and "the target used no CPU" in recorded.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "target"])
def test_a_signal_or_the_end_of_the_process_ends_it(tmp_path, ending):
    output = tmp_path / "out.folded"
    with running(
        "sh",
        "-c",
        f"read go; {build('chain.c')} 0.2; echo; read end",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as target:
        with running(
            HOSTPROF, "record", "-p", target.pid, "-o", output, stderr=subprocess.PIPE
        ) as recorder:
            assert b"recording until" in recorder.stderr.readline()
            os.write(target.stdin.fileno(), b"\n")
            target.stdout.readline()
            if ending == "target":
                target.stdin.close()
            else:
                recorder.send_signal(ending)
            assert recorder.wait(120) == 0
    assert Folded.parse(output.read_text()).through("main", "heavy").total


def test_a_signal_reaches_the_command_and_the_profile_is_kept(tmp_path):
    output = tmp_path / "out.folded"
    script = f"{build('chain.c')} 0.2; echo; exec sleep 600"
    with running(
        HOSTPROF, "record", "-o", output, "--", "sh", "-c", script, stdout=subprocess.PIPE
    ) as recorder:
        recorder.stdout.readline()
        recorder.terminate()
        assert recorder.wait(120) == 128 + signal.SIGTERM
    assert "heavy" in output.read_text()


def test_a_terminal_shows_progress(tmp_path):
    ours, theirs = pty.openpty()
    with (
        running("sleep", 600) as idle,
        open(ours, "rb", 0) as terminal,
        open(theirs, "wb") as stderr,
    ):
        with running(HOSTPROF, "record", "-p", idle.pid, "-o", tmp_path / "x.txt", stderr=stderr):
            shown = b""
            while b"Ctrl-C" not in shown:
                shown += terminal.read(100)
                assert b"error" not in shown
    assert b"Recording: " in shown and b" samples" in shown


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["-o", "/absent/x.folded"], 1, "cannot write /absent/x.folded: No such file"),
        (["--stats", "/absent/x.json"], 1, "cannot write /absent/x.json"),
        (["-o", "x.svg"], 2, "names no format"),
        (["--format", "svg"], 2, 'unknown format "svg"'),
        (["-o", "x.folded", "-e", "cpu", "-e", "wall"], 2, "holds one event"),
        (["-o", "x.folded", "-e", "nonsense"], 2, "nonsense"),
        (["-F", "0"], 2, "out of range"),
        (["-p", os.getpid()], 2, "both a selection and a command"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_mistake_is_found_before_the_command_runs(tmp_path, arguments, status, message):
    result = hostprof("record", *arguments, "--", "touch", "ran", check=False, cwd=tmp_path)
    assert result.returncode == status and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_failure_keeps_the_old_output(tmp_path):
    output = tmp_path / "x.folded"
    output.write_text("old;profile 1\n" * 100)
    result = hostprof("record", "-o", output, "--", "no-such-program", check=False)
    assert result.returncode == 127 and "cannot run no-such-program" in result.stderr
    result = hostprof("record", "-o", output, "-p", 2**22, check=False)
    assert result.returncode == 1 and "there is no process" in result.stderr
    assert output.read_text() == "old;profile 1\n" * 100
    hostprof("record", "-o", output, "--", "true")
    assert "old" not in output.read_text().split(";")


def test_a_full_output_is_an_error():
    result = hostprof("record", "-o", "/dev/full", "--", "true", check=False)
    assert result.returncode == 1 and "No space left" in result.stderr


@pytest.mark.parametrize("command", ["record", "run"])
def test_without_privileges_it_names_what_is_missing(command):
    with tempfile.TemporaryDirectory() as scratch, running(*NOBODY, "sleep", 600) as own:
        os.chmod(scratch, 0o755)
        program = shutil.copy(HOSTPROF, scratch)
        options = ["--store", scratch, "--listen", "off"] if command == "run" else ["-d", "1s"]
        line = [*NOBODY, program, command, "-p", str(own.pid), "--socket", "off", *options]
        result = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and "CAP_" in result.stderr
