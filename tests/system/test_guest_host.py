"""Whole-host profiles on each supported kernel, through CPU hotplug and steps of the clock."""

import json

import pytest

from support import guest, peers
from support.ordeal import SHUTDOWN_SECONDS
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


EXPORT_SCRIPT = """
set -e
trap 'cat *.log' EXIT
for name in before back forth; do cp /usr/bin/chain /usr/bin/$name; done
step() { date -s @$(($(date +%s) + $1)) >/dev/null; }
programs() { grep bpf_prog_alloc /proc/vmallocinfo | wc -l; }
kernels_own=$(programs)
has_programs() { [ $(programs) -gt $kernels_own ]; }
nothing_is_left() { ! pidof hostprof && ! has_programs; }
uptime() { cut -d' ' -f1 /proc/uptime; }

peers collector >/tmp/addresses &
wait_for test -s /tmp/addresses
read -r address _ </tmp/addresses
hostprof run -F 99 --interval 1s --otlp "http://$address" --stats run.json 2>run.log &
daemon=$!
hostprof run -F 1 --store /tmp/store --listen off --socket /tmp/socket 2>doomed.log &
doomed=$!
wait_for hostprof status
wait_for hostprof status --socket /tmp/socket

before 1; step -3600; back 1; step 7200; forth 1

has_programs
kill -KILL $doomed
uptime >stop.times
kill $daemon
wait $daemon
uptime >>stop.times
wait_for nothing_is_left
hostprof report --since 1d -o run.folded
"""


@pytest.fixture(scope="module")
def exporting():
    """Its time goes by instructions, so that the length of the stop can be judged."""
    return guest.run("6.1", EXPORT_SCRIPT, files=[build("chain.c"), peers.program()], steady=True)


def delivered(result):
    requests = [json.loads(line) for line in result.text("journal.jsonl").splitlines()]
    assert {request["status"] for request in requests} == {200}
    return [profile for request in requests for profile in request["profiles"] or []]


def test_the_collector_gets_every_sample_that_the_host_stored(exporting):
    profiles = delivered(exporting)
    stored = json.loads(exporting.text("run.json"))["samples"]["stored"]
    profile = exporting.folded("run.folded")
    assert peers.totals(profiles)["samples/count"] == profile.total == stored
    heavy = [s["value"] for p in profiles for s in p["samples"] if "heavy" in s["stack"]]
    assert sum(heavy) == profile.through("heavy").total > 0


def test_steps_of_the_clock_cost_no_sample_and_stretch_no_batch(exporting):
    samples = json.loads(exporting.text("run.json"))["samples"]
    assert samples["taken"] == samples["stored"] and not any(samples["lost"].values())
    for process in ("before", "back", "forth"):
        named = exporting.folded("run.folded").of(process).whole.through("main", "middle")
        assert named.total == pytest.approx(99, rel=0.3), process
    profiles = delivered(exporting)
    starts = [profile["start"] / 1e9 for profile in profiles]
    assert max(starts) - min(starts) > 7000
    assert all(0 < profile["duration"] < 600e9 for profile in profiles)
    asked, ended = map(float, exporting.text("stop.times").split())
    assert ended - asked < SHUTDOWN_SECONDS
