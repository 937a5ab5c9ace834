"""Emulated machines with Debian's kernels.

A machine is booted once, up to the point where it would mount its root disk, and saved in the
cache. Each run resumes that state with a disk of its own, which takes about a second.
"""

import json
import lzma
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support import debian
from support.paths import ROOT
from support.program import running, wait_for
from support.sysroot import find, install
from support.tools import cached, digest, need

KERNELS = {
    "5.10": ("bullseye", "amd64", "linux-image-amd64"),
    "6.1": ("bookworm", "amd64", "linux-image-amd64"),
    "6.12": ("bookworm", "amd64", "linux-image-6.12-amd64"),
    "arm64": ("bookworm", "arm64", "linux-image-arm64"),
}
BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "virtio_blk", "crc32c_generic", "ext4"]
SCRIPTS = ROOT / "tests/guest"
# A saved machine has already read its disk's size, so all disks have this one.
DISK_BYTES = 4 << 30
# Before a command, so that it does not outlive tests that are killed.
DIE_WITH_US = ["setpriv", "--pdeathsig=KILL"]


def make_disk(tree, image):
    with open(image, "wb") as file:
        file.truncate(DISK_BYTES)
    options = ["-q", "-t", "ext4", "-O", "^has_journal", "-N", "65536", "-E", "nodiscard"]
    subprocess.run([need("mke2fs"), *options, "-d", tree, image], check=True)


@dataclass(frozen=True)
class Machine:
    kernel: str
    cpus: int = 1
    cmdline: str = ""
    megabytes: int = 1024
    cpu_model: str = ""
    # Time passes by instructions, 2 ns each, so that a busy real machine does not starve the guest.
    # For one CPU only: with two, older kernels hang while booting.
    steady: bool = False
    # Options of QEMU's user-mode network, which reaches only what they forward. None: no card.
    network: str | None = None

    @property
    def architecture(self):
        return KERNELS[self.kernel][1]

    @property
    def package(self):
        return debian.kernel(*KERNELS[self.kernel])

    @property
    def release(self):
        return next((self.package / "lib/modules").iterdir()).name

    def install_modules(self, names, directory):
        """Copies modules and what they need, named so that they sort in the order of loading."""
        if not names:
            return
        if not (self.package / "lib/modules" / self.release / "modules.dep.bin").exists():
            subprocess.run([need("depmod"), "-b", self.package, self.release], check=True)
        query = [need("modprobe"), "-d", self.package, "-S", self.release, "-a", "--show-depends"]
        lines = subprocess.check_output([*query, *names], text=True).splitlines()
        files = dict.fromkeys(Path(line.split()[1]) for line in lines if line.startswith("insmod"))
        directory.mkdir(parents=True, exist_ok=True)
        for order, file in enumerate(files):
            content = lzma.open(file).read() if file.suffix == ".xz" else file.read_bytes()
            (directory / f"{order:03}-{file.name.removesuffix('.xz')}").write_bytes(content)

    def hardware(self):
        if self.architecture == "arm64":
            board = [need("qemu-system-aarch64"), "-M", "virt"]
            model, console = "cortex-a72", "ttyAMA0"
        else:
            board = [need("qemu-system-x86_64"), "-vga", "none"]
            # Without rdrand, getrandom() on Linux 5.10 spends seconds gathering entropy.
            model, console = "qemu64,+rdrand", "ttyS0"
        cmdline = f"console={console} quiet panic=-1 mitigations=off cryptomgr.notests"
        return [
            *board,
            # With a thread for each CPU, QEMU 7.2 can hang while the kernel patches its own text.
            *("-accel", "tcg,thread=single", "-cpu", self.cpu_model or model),
            *(("-icount", "shift=1") if self.steady else ()),
            *("-smp", self.cpus, "-m", self.megabytes, "-no-reboot"),
            *("-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio"),
            *(("-device", "virtio-net-pci,netdev=net,romfile=") if self.network else ()),
            *("-kernel", self.package / "boot" / f"vmlinuz-{self.release}"),
            *("-append", f"{cmdline} no_timer_check {self.cmdline}"),
        ]

    def start(self, saved, disk, share, console, *arguments):
        return running(
            *DIE_WITH_US,
            *self.hardware(),
            *("-initrd", saved / "initrd"),
            *("-drive", f"file={disk},format=raw,if=virtio,snapshot=on"),
            *("-virtfs", f"local,path={share},mount_tag=share,security_model=none"),
            *(("-netdev", f"user,id=net,restrict=on,{self.network}") if self.network else ()),
            *arguments,
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
        )

    def make_initrd(self, tree, initrd):
        install(find(self.architecture, "busybox"), tree / "bin/busybox")
        install(SCRIPTS / "early-init", tree / "init")
        self.install_modules(BOOT_MODULES, tree / "modules")
        names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
        pack = [need("cpio"), "--quiet", "-o", "-H", "newc"]
        initrd.write_bytes(subprocess.check_output(pack, input=names.encode(), cwd=tree))

    def boot_and_save(self, saved):
        with tempfile.TemporaryDirectory() as name, open(saved / "console", "wb") as console:
            scratch = Path(name)
            self.make_initrd(scratch / "tree", saved / "initrd")
            with open(scratch / "disk", "wb") as disk:
                disk.truncate(DISK_BYTES)
            control = ["-qmp", f"unix:{scratch}/qmp,server=on,wait=off"]
            with self.start(saved, scratch / "disk", scratch, console, *control) as qemu:

                def booted():
                    said = (saved / "console").read_text(errors="replace")
                    assert qemu.poll() is None, said
                    return "waiting for a disk" in said

                wait_for(booted, f"Linux {self.release} to boot", seconds=600)
                save_state(scratch / "qmp", saved / "state")

    def saved(self):
        version = subprocess.check_output([self.hardware()[0], "--version"])
        key = digest(version, *map(str, self.hardware()), SCRIPTS / "early-init", *BOOT_MODULES)
        return cached(f"machine-{self.kernel}-{key}", self.boot_and_save)

    def resume(self, disk, share, console):
        """QEMU, as a context."""
        saved = self.saved()
        return self.start(saved, disk, share, console, "-incoming", f"exec:cat '{saved}/state'")


def save_state(control, file):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(control))
        stream = connection.makefile("rw")

        def ask(command, **arguments):
            print(json.dumps({"execute": command, "arguments": arguments}), file=stream, flush=True)
            while "return" not in (reply := json.loads(stream.readline())):
                assert "error" not in reply, reply
            return reply["return"]

        def finished():
            status = ask("query-migrate").get("status")
            assert status != "failed", "QEMU could not save the machine"
            return status == "completed" and file.exists()

        ask("qmp_capabilities")
        ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        ask("migrate", uri=f"exec:cat >'{file}.new' && mv '{file}.new' '{file}'")
        wait_for(finished, "the machine to be saved")
