"""The interpreters as the next Debian builds them, on the oldest kernel and on arm64."""

import shutil

import pytest

from support import debian, guest
from support.paths import WORKLOADS
from support.program import NAMESPACES, record
from support.tools import cached, digest

pytestmark = pytest.mark.extended

PACKAGES = ["python3", "ruby", "php-cli"]
RUBY = ["Shop::Till#outer", "Shop::Till#middle", "Shop::Till#inner"]
PHP = ["Shop\\Till::outer", "Shop\\Till::middle", "Shop\\Till::inner"]
JIT = "-dzend_extension=opcache -dopcache.enable_cli=1 -dopcache.jit_buffer_size=16M"
# Each command, and the chain that it runs.
CASES = {
    "python": ("python3 -S /cases.py", ["outer", "middle", "inner"]),
    "ruby": ("ruby --disable-gems /cases.rb", RUBY),
    "yjit": ("ruby --disable-gems --yjit /cases.rb", RUBY),
    "php": ("php -n /cases.php", PHP),
    "jit": (f"php -n {JIT} -dopcache.jit=tracing /cases.php", PHP),
}
GUESTS = {"5.10": ("trixie", "amd64"), "arm64": ("bookworm", "arm64")}


def system(suite, architecture):
    """A root directory with the three interpreters and the workloads."""
    scripts = sorted((WORKLOADS / "scripts").glob("cases.*"))

    def unpack(directory):
        with debian.Archive(suite, architecture) as archive:
            archive.unpack(directory, *PACKAGES)
        for name in "lib", "lib64":
            if not (directory / name).exists():
                (directory / name).symlink_to(f"usr/{name}")
        (directory / "usr/bin/php").symlink_to(next(directory.glob("usr/bin/php8.?")).name)
        for unused in "usr/share/doc", "usr/share/locale", "usr/share/man", "usr/share/perl":
            shutil.rmtree(directory / unused, ignore_errors=True)
        for script in scripts:
            shutil.copy(script, directory)

    return cached(f"interpreters-{suite}-{architecture}-{digest(*scripts)}", unpack)


def check_chain(folded, chain, seconds, frequency):
    found = folded.through(*chain)
    assert found.total >= 0.7 * seconds * frequency, folded
    assert found.whole_share >= 0.95, found


@pytest.mark.parametrize("case", CASES)
def test_debian_13(case):
    """Stripped builds of Python 3.13, Ruby 3.3 and PHP 8.4."""
    command, chain = CASES[case]
    inside = [*NAMESPACES, "chroot", system("trixie", "amd64"), *command.split()]
    check_chain(record("--", *inside, "chain=0.5").folded, chain, 0.5, 499)


@pytest.mark.parametrize("kernel", GUESTS)
def test_the_oldest_kernel_and_arm64(kernel):
    cases = [CASES[name] for name in ("python", "ruby", "jit")]
    commands = "; ".join(f"chroot /system {command} chain=0.3" for command, _ in cases)
    script = f"mkdir -p /system/tmp; hostprof record -F 299 -o out.folded -- sh -ec '{commands}'"
    files = {"/system": system(*GUESTS[kernel])}
    folded = guest.run(kernel, script, files=files, steady=True).folded("out.folded")
    for _, chain in cases:
        check_chain(folded, chain, 0.3, 299)


def test_a_commands_descendants_are_read_under_yama_without_cap_sys_ptrace():
    """As in a container that was given only CAP_SYS_ADMIN, on Ubuntu."""
    command, chain = CASES["python"]
    script = f"""
        echo 1 >/proc/sys/kernel/yama/ptrace_scope
        setpriv --bounding-set=-sys_ptrace hostprof record -F 299 -o out.folded -- \\
            sh -ec 'chroot /system {command} chain=0.3; true'"""
    files = {"/system": system(*GUESTS["5.10"])}
    folded = guest.run("5.10", f"set -e{script}", files=files, steady=True).folded("out.folded")
    check_chain(folded, chain, 0.3, 299)
