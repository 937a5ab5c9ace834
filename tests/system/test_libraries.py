"""The HTTP client and server are loaded only where they are used."""

import re
import subprocess
from pathlib import Path

import pytest

from support.daemon import daemon, launcher
from support.paths import HOSTPROF
from support.program import running, wait_for


def loaded(pid):
    return set(re.findall(r"/lib(curl|microhttpd)\.so", Path(f"/proc/{pid}/maps").read_text()))


def test_the_client_comes_with_the_first_backend():
    with launcher() as shell, daemon("-p", shell.pid) as started:
        assert loaded(started.process.pid) == {"microhttpd"}
        assert started.reload(f"backends: [{{type: otlp, url: 'unix://{started.directory}/none'}}]")
        assert loaded(started.process.pid) == {"microhttpd", "curl"}


def test_a_recording_loads_neither(tmp_path):
    command = ["record", "-c", "/dev/null", "-o", tmp_path / "out.folded", "--", "sh", "-c"]
    with running(HOSTPROF, *command, f"touch {tmp_path}/ready; exec sleep 600") as recorder:
        wait_for((tmp_path / "ready").exists, "the command")
        assert loaded(recorder.pid) == set()


@pytest.mark.parametrize(
    "file, package, arguments",
    [
        ("libcurl.so.4", "libcurl4", ["--otlp", "unix:///absent"]),
        ("libmicrohttpd.so.12", "libmicrohttpd12", ["--listen", "127.0.0.1:0"]),
    ],
)
def test_a_library_that_does_not_load_is_named_with_its_package(tmp_path, file, package, arguments):
    (tmp_path / file).touch()
    with launcher() as shell:
        command = [HOSTPROF, "run", "-c", "/dev/null", "-p", str(shell.pid), "--socket", "off"]
        result = subprocess.run(
            [*command, "--store", tmp_path / "store", *arguments],
            env={"LD_LIBRARY_PATH": tmp_path},
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert result.returncode and f"install the package {package} " in result.stderr
