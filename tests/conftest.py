"""What every system test may assume: root, a built program, and files that `nobody` can read."""

import os

import pytest

pytest.register_assert_rewrite("support")

from support.ordeal import ordeal  # noqa: E402
from support.paths import HOSTPROF  # noqa: E402


def pytest_sessionstart():
    if os.geteuid() != 0:
        raise pytest.UsageError("the system tests load BPF programs: run them as root")
    if not HOSTPROF.exists():
        raise pytest.UsageError(f"{HOSTPROF} is missing: run ./hostprof.sh build")
    os.umask(0o022)


@pytest.fixture
def scene():
    """Two daemons and a resident, for a test of a fault."""
    with ordeal() as started:
        yield started
