"""Runs a shell script as root in an emulated machine.

    result = guest.run("6.1", "hostprof record -o out.folded -- spin", files=[build("spin.c")])
    Folded.parse(result.text("out.folded"))

The script starts in an empty directory, whose files come back in the result.
It can call `wait_for COMMAND...`.
"""

import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.folded import Folded
from support.qemu import SCRIPTS, Machine, make_disk
from support.sysroot import TRIPLETS, find, hostprof_for, install, install_libraries

# The rest are BusyBox's, whose versions of these lack options that the tests use.
SYSTEM_PROGRAMS = {"sh": "dash", "setpriv": "setpriv", "unshare": "unshare", "prlimit": "prlimit"}
# Libraries that are loaded on need, and so are in no program's list.
LOADED = ["libcurl.so.4", "libgcc_s.so.1", "libmicrohttpd.so.12"]


@dataclass
class Result:
    status: int
    output: str
    console: str
    files: dict

    def text(self, name):
        assert name in self.files, f"the guest left no {name}:\n{self.output}"
        return self.files[name].decode(errors="replace")

    def folded(self, name):
        return Folded.parse(self.text(name))


def make_root(machine, files, modules, tree):
    architecture = machine.architecture
    if not isinstance(files, dict):
        files = {f"/usr/bin/{Path(file).name}": file for file in files}
    everything = {
        "/bin/busybox": find(architecture, "busybox"),
        "/sbin/init": SCRIPTS / "init",
        "/usr/bin/hostprof": hostprof_for(architecture),
        **{f"/lib/{TRIPLETS[architecture]}/{name}": find(architecture, name) for name in LOADED},
        **{f"/bin/{name}": find(architecture, real) for name, real in SYSTEM_PROGRAMS.items()},
        **files,
    }
    for destination, source in everything.items():
        if Path(source).is_dir():
            shutil.copytree(source, tree / destination.lstrip("/"), symlinks=True)
            continue
        install(source, tree / destination.lstrip("/"))
        install_libraries(architecture, source, tree)
    machine.install_modules(modules, tree / "modules")


def run_on_disk(machine, disk, script, shared=(), timeout=900, check=True, echo=None):
    """Runs the script on a system whose init runs /share/job. `shared` files appear in /share."""
    with tempfile.TemporaryDirectory() as name:
        share = Path(name)
        (share / "results").mkdir()
        (share / "script").write_text(f". /share/functions.sh\n{script}\n")
        (share / "output").touch()
        for file in (SCRIPTS / "job", SCRIPTS / "functions.sh", *shared):
            install(file, share / Path(file).name)
        with (
            open(share / "console", "wb") as console,
            open(share / "output", errors="replace") as output,
            machine.resume(disk, share, console) as qemu,
        ):
            deadline = time.monotonic() + timeout
            ended = False
            while not ended:
                time.sleep(0.05)
                ended = qemu.poll() is not None or (share / "status").exists()
                ended = ended or time.monotonic() > deadline
                if echo:
                    print(output.read(), end="", file=echo, flush=True)
        return collect(share, check)


def collect(share, check):
    output, console = ((share / n).read_text(errors="replace") for n in ("output", "console"))
    if not (share / "status").exists():
        raise subprocess.SubprocessError(f"the guest did not finish:\n{output}\n{console}")
    results = share / "results"
    files = {str(p.relative_to(results)): p.read_bytes() for p in results.rglob("*") if p.is_file()}
    result = Result(int((share / "status").read_text()), output, console, files)
    assert not check or result.status == 0, f"status {result.status}:\n{output}\n{console}"
    return result


def run(kernel, script, files=(), modules=(), timeout=900, check=True, echo=None, **hardware):
    """Runs the script with BusyBox, hostprof and `files` on PATH.

    files: a list for /usr/bin, or {path in the guest: path here}; their libraries come along.
        A directory is copied as it is.
    modules: kernel modules to load first.
    hardware: cpus, cmdline, megabytes, cpu_model, steady. Each new combination costs one real boot.
    """
    machine = Machine(kernel, **hardware)
    with tempfile.TemporaryDirectory() as name:
        tree, disk = Path(name, "tree"), Path(name, "disk")
        make_root(machine, files, modules, tree)
        make_disk(tree, disk)
        return run_on_disk(machine, disk, script, timeout=timeout, check=check, echo=echo)
