"""What every system test may assume: root, a built program, and files that `nobody` can read."""

import os

import pytest

pytest.register_assert_rewrite("support")

from support.paths import HOSTPROF  # noqa: E402


def pytest_sessionstart():
    if os.geteuid() != 0:
        raise pytest.UsageError("the system tests load BPF programs: run them as root")
    if not HOSTPROF.exists():
        raise pytest.UsageError(f"{HOSTPROF} is missing: run ./hostprof.sh build")
    os.umask(0o022)
