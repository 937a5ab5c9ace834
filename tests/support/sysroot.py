"""The files that a guest's programs need, and the cross-build for arm64."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from support import debian
from support.paths import HOSTPROF, ROOT
from support.tools import cached, digest, need

TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
LOADERS = {"amd64": "lib64/ld-linux-x86-64.so.2", "arm64": "lib/ld-linux-aarch64.so.1"}


def development_packages():
    needed = (ROOT / "packaging/build-packages.txt").read_text().split()
    return sorted({name for name in needed if name.endswith("-dev")})


@functools.cache
def sysroot(architecture):
    if architecture == "amd64":
        return Path("/")
    packages = [*development_packages(), "busybox-static", "dash", "libstdc++6", "util-linux"]

    def unpack(directory):
        with debian.Archive("bookworm", architecture) as archive:
            archive.unpack(directory, *packages)
        for link in directory.rglob("*"):
            if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
                link.unlink()
                link.symlink_to(os.path.relpath(f"{directory}{target}", link.parent))

    return cached(f"sysroot-{architecture}-{digest(*packages)}", unpack)


def find(architecture, name):
    """A program or a library of that architecture's system."""
    libraries = f"lib/{TRIPLETS[architecture]}"
    for directory in (libraries, "bin", "sbin"):
        for prefix in ("usr", ""):
            if (path := sysroot(architecture) / prefix / directory / name).is_file():
                return path
    return None


def install(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    shutil.copy(source, destination)


def needed_libraries(file):
    dynamic = subprocess.run([need("readelf"), "-d", file], capture_output=True, text=True)
    return re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic.stdout)


def install_libraries(architecture, program, tree):
    """Copies into tree the system libraries that a file needs, if it is ELF."""
    for name in needed_libraries(program):
        destination = tree / "lib" / TRIPLETS[architecture] / name
        if not destination.exists() and (library := find(architecture, name)):
            install(library, destination)
            install_libraries(architecture, library, tree)
    loader = Path(LOADERS[architecture])
    if not (tree / loader).exists():
        install(find(architecture, loader.name), tree / loader)


def cross_file(root):
    triplet = TRIPLETS["arm64"]
    compiler = [*filter(None, [shutil.which("ccache")]), need(f"{triplet}-gcc")]
    libraries = [f"{root}/usr/lib/{triplet}", f"{root}/lib/{triplet}"]
    includes = ["-isystem", f"{root}/usr/include", "-isystem", f"{root}/usr/include/{triplet}"]
    linking = [f"{flag}{path}" for path in libraries for flag in ("-L", "-Wl,-rpath-link,")]
    return f"""
[binaries]
c = {compiler}
ar = '{triplet}-ar'
strip = '{triplet}-strip'
pkgconfig = 'pkg-config'
[properties]
sys_root = '{root}'
pkg_config_libdir = '{root}/usr/lib/{triplet}/pkgconfig:{root}/usr/share/pkgconfig'
[built-in options]
c_args = {[f"--sysroot={root}", *includes]}
c_link_args = {[f"--sysroot={root}", *linking]}
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


def quietly(*command):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout[-6000:]


@functools.cache
def hostprof_for(architecture):
    if architecture == "amd64":
        return HOSTPROF
    directory = ROOT / "build-arm64"
    cross, settings = directory / "cross.ini", cross_file(sysroot(architecture))
    if not (directory / "build.ninja").exists() or cross.read_text() != settings:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        cross.write_text(settings)
        options = ["--cross-file", cross, "-Dwerror=true", "-Ddebug=false", "-Doptimization=2"]
        quietly(need("meson"), "setup", directory, ROOT, *options)
    quietly(need("ninja"), "-C", directory, "hostprof")
    return directory / "hostprof"
