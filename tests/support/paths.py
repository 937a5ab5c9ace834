"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
HOSTPROF = Path(os.environ.get("HOSTPROF_TEST_PROGRAM", ROOT / "build" / "hostprof"))
# Downloads and slow builds, readable by the unprivileged users that workloads run as.
CACHE = Path(os.environ.get("HOSTPROF_TEST_CACHE", "/var/cache/hostprof-tests"))
