"""memory_limit holds as measured from outside, and costs detail rather than samples."""

import contextlib
import sys

from bench import loads
from bench.meter import Meter
from support import cgroups
from support.daemon import daemon
from support.program import running, wait_for
from support.tools import build

MIB = 1 << 20
SAMPLES = 12000


def hungry_work(start):
    """Large files, many distinct stacks, and a runtime."""
    loads.compile_loop(start)
    start(*loads.forever('"$0" stacks 100000 1', build("crowd.c")))
    start(sys.executable, loads.PROGRAMS / "orders.py")


def measure(limit):
    """The peak of memory, the last status and the stacks."""
    with (
        loads.under(hungry_work) as work,
        cgroups.cgroup() as own,
        contextlib.closing(Meter(own)) as meter,
        daemon(
            *("--cgroup", work, "-F", 999, "--interval", "2s", "--memory-limit", limit),
            prefix=cgroups.inside(own),
        ) as watcher,
    ):
        meter.watch_until(lambda: watcher.status()["samples"]["stored"] > SAMPLES)
        return meter.peak_memory, watcher.stop(), watcher.report()


def test_the_smallest_limit_holds_under_work_that_would_pass_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert measure("1G")[0] > 32 * MIB
    peak, status, folded = measure("32M")
    assert peak <= 32 * MIB
    samples, counters = status["samples"], status["counters"]
    assert samples["taken"] == samples["stored"] + sum(samples["lost"].values())
    assert samples["stored"] > 0.9 * samples["taken"]
    assert counters["name_cache_resets"] + counters["pages_evicted"] > 0
    for process in ("cc1", "crowd"):
        assert folded.of(process).through("main").total > 0.8 * folded.of(process).total


def test_maps_that_cannot_fit_are_named_and_nothing_is_added_to_them():
    events = "cpu,off-cpu,alloc,heap,mmap,page-faults,context-switches"
    with (
        running(build("chain.c"), 600) as work,
        daemon("-p", work.pid, "-e", events, "--memory-limit", "32M") as watcher,
    ):
        wait_for(lambda: "raise memory_limit" in watcher.log, "the warning")
        refusal = watcher.call(f"/v1/record?pid={work.pid}&seconds=1")
        assert refusal.status != 200 and "memory_limit" in refusal.text
        watcher.wait_for_batches()
        assert watcher.report().through("main", "outer").total
