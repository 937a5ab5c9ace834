"""A guest that is a stock Debian 12, with systemd as PID 1."""

import re
import subprocess
import tempfile
from pathlib import Path

from support import debian
from support.qemu import SCRIPTS, make_disk
from support.sysroot import development_packages, install
from support.tools import cached, digest, need

PACKAGES = ["busybox", "containerd", "dbus", "iproute2", "procps", "runc", "systemd-sysv"]
PACKAGES += ["containernetworking-plugins"]
# They cost time under emulation, and no test needs them at boot.
IDLE_UNITS = ["containerd.service", "getty.target", "systemd-logind.service", "timers.target"]
IDLE_UNITS += ["e2scrub_reap.service", "ldconfig.service", "modprobe@.service"]


def libraries():
    """The packages behind the -dev packages that the build uses."""
    query = ["dpkg-query", "-W", "-f", "${Depends}, ", *development_packages()]
    names = re.findall(r"(?:^|, )((?:lib|zlib)[^ ,]+)", subprocess.check_output(query, text=True))
    return {name for name in names if "-dev" not in name}


def system():
    """The root directory. The guest has no network, so it holds hostprof's libraries already."""
    packages = sorted({*PACKAGES, *libraries()})

    def bootstrap(directory):
        command = ["unshare", "--mount", need("mmdebstrap"), "--quiet", "--mode=root"]
        command += ["--variant=essential", f"--include={','.join(packages)}"]
        command += ['--aptopt=Acquire::Retries "3"', "bookworm", directory]
        subprocess.run([*command, *debian.sources("bookworm")], check=True)

    return cached(f"bookworm-{digest(*packages)}", bootstrap)


def disk(machine, programs=(), modules=()):
    """An image of that system, with more programs, and modules that it loads before the script."""
    root, job = system(), SCRIPTS / "job.service"

    def make(directory):
        with tempfile.TemporaryDirectory(dir=directory) as name:
            tree = Path(name, "tree")
            subprocess.run(["cp", "-al", root, tree], check=True)
            for program in programs:
                install(program, tree / "usr/local/bin" / program.name)
            machine.install_modules(modules, tree / "modules")
            units = tree / "etc/systemd/system"
            install(job, units / job.name)
            (units / "multi-user.target.wants" / job.name).symlink_to(f"../{job.name}")
            for unit in IDLE_UNITS:
                (units / unit).symlink_to("/dev/null")
            (tree / "etc/hostname").unlink(missing_ok=True)
            (tree / "etc/hostname").write_text("guest\n")
            make_disk(tree, directory / "disk")

    key = digest(root.name, job, machine.release, *map(str, programs), *modules, *IDLE_UNITS)
    return cached(f"disk-{key}", make) / "disk"
