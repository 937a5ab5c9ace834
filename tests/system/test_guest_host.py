"""Whole-host profiles on each supported kernel, with CPUs that come and go."""

import json

import pytest

from support import guest
from support.tools import build

pytestmark = pytest.mark.extended

SCRIPT = """
set -e
trap 'cat *.log' EXIT
for name in early late returned first second; do cp /usr/bin/chain /usr/bin/$name; done
online=/sys/devices/system/cpu/cpu1/online
occupy() { until_stored $2 heavy taskset -c $1 $2 900; }

echo 0 >$online
hostprof run -F 49 --interval 1s --stats run.json 2>run.log &
daemon=$!
occupy 0 early
echo 1 >$online
occupy 1 late
echo 0 >$online
echo 1 >$online
occupy 1 returned
kill $daemon
wait $daemon
hostprof report -o run.folded

echo 2 >/proc/sys/kernel/kptr_restrict
hostprof record -F 49 -o restricted.folded -- sh -c '
    taskset -c 0 first 2 & taskset -c 1 second 2; wait
    dd if=/dev/zero of=/dev/null bs=1M count=200' 2>restricted.log
"""


@pytest.fixture(scope="module", params=["5.10", "6.1", "6.12"])
def host(request):
    return guest.run(request.param, SCRIPT, files=[build("chain.c")], cpus=2)


@pytest.mark.parametrize("process", ["early", "late", "returned"])
def test_the_daemon_samples_each_cpu_that_is_or_comes_online(host, process):
    profile = host.folded("run.folded").of(process)
    assert profile.through("_start", "main", "outer", "middle", "heavy").total, profile


def test_the_report_holds_every_stored_sample_and_no_idle_time(host):
    samples = json.loads(host.text("run.json"))["samples"]
    profile = host.folded("run.folded")
    assert samples["taken"] == samples["stored"] + sum(samples["lost"].values())
    assert profile.total == samples["stored"]
    assert not profile.through("do_idle_[k]").total
    assert profile.through("do_syscall_64_[k]").total


def test_kptr_restrict_costs_only_the_kernels_names(host):
    profile = host.folded("restricted.folded")
    for process in ("first", "second"):
        assert profile.of(process).through("main", "outer", "middle", "heavy").total, profile
    assert profile.of("dd").total
    assert "do_syscall_64_[k]" not in profile.names
    warnings = [
        line for line in host.text("restricted.log").splitlines() if "kptr_restrict" in line
    ]
    assert len(warnings) == 1
