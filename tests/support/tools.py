"""Programs that the tests need, fetched or built once."""

import fcntl
import hashlib
import os
import shutil
import subprocess

import pytest

from support.paths import CACHE, WORKLOADS


def missing(what):
    """Skips the test, except in CI, where a missing package is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def need(program):
    return shutil.which(program) or missing(program)


def digest(*parts):
    """A short name for texts and for the contents of files."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.read_bytes() if hasattr(part, "read_bytes") else str(part).encode())
    return hashed.hexdigest()[:12]


def cached(name, make):
    """The cache's directory `name`, filled by make(directory) the first time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    directory, done = CACHE / name, CACHE / f"{name}.done"
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            make(directory)
            done.touch()
    return directory


def conda(*specifications, platform="linux-64"):
    """The prefix of an environment with these conda-forge packages."""

    def create(directory):
        directory.rmdir()
        subprocess.run(
            [need("micromamba"), "create", "-qy", "-p", directory, "--platform", platform]
            + ["-r", CACHE / "mamba", "--override-channels", "-c", "conda-forge", *specifications],
            check=True,
        )

    name = "".join(c if c.isalnum() or c == "." else "-" for c in specifications[0])
    return cached(f"conda-{name}-{digest(platform, *specifications)}", create)


def build(source, *flags, compiler="gcc", name=None):
    """A file of tests/workloads, compiled with -O2 and without frame pointers."""
    path = WORKLOADS / source
    name = name or path.stem
    command = [need(compiler), "-O2", "-fomit-frame-pointer", "-pthread", path, *flags]
    key = digest(compiler, path, *sorted(WORKLOADS.glob("*.h")), *flags)
    return (
        cached(f"{name}-{key}", lambda to: subprocess.run([*command, "-o", to / name], check=True))
        / name
    )
