"""Go, from its own table: Debian 12's release, and the newest from the module proxy."""

import pytest

from support.native import GO_SOURCES, NEWEST_GO, SCHEDULER, SECONDS, go_build, profile
from support.pprof import Pprof
from support.program import hostprof

NEWEST = pytest.param(NEWEST_GO, marks=pytest.mark.extended)
releases = pytest.mark.parametrize("release", ["1.19", NEWEST])


def without_scheduler(folded):
    """The scheduler's own work belongs to no goroutine, and grows with the machine's load."""
    rest = folded.where(lambda stack: not SCHEDULER & set(stack[1:2]))
    assert rest.total > 0.8 * folded.total, folded
    return rest


@releases
def test_stripped_go_reaches_main_across_stack_switches(release):
    folded = profile(go_build(release, "pure"), SECONDS, "compute", "callers", "clock")
    folded = without_scheduler(folded)
    assert folded.share("runtime.main", "main.main") >= 0.95, folded
    assert folded.whole_share >= 0.97, folded
    assert folded.share("main.main", "main.compute", "main.mix") > 0.2, folded
    switch = ("main.callers", "runtime.Callers", "runtime.callers", "runtime.systemstack")
    assert folded.share("main.main", *switch) > 0.2, folded
    assert folded.share("main.main", "main.clock", "time.Now") > 0.2, folded


@releases
def test_growing_stack_is_charged_to_its_goroutine(release):
    folded = profile(go_build(release, "pure"), SECONDS, "grow").through("runtime.copystack")
    assert folded.share("runtime.goexit", "main.descend", "runtime.morestack") > 0.8, folded


@releases
def test_lines_and_inlines_when_linked_externally_as_pie(tmp_path, release):
    program = go_build(release, "pure", "-s -w -linkmode=external", "pie")
    output = tmp_path / "out.pprof"
    hostprof("record", "-F", 499, "-o", output, "--", program, 0.2, "compute")
    lines = (GO_SOURCES / "pure" / "main.go").read_text().splitlines()
    body = next(i for i, text in enumerate(lines, 1) if "value*31" in text)
    call = next(i for i, text in enumerate(lines, 1) if "mix(sink)" in text)
    file = "workload/pure/main.go"
    expected = (("main.mix", file, body), ("main.compute", file, call))
    assert expected in {place.lines for place in Pprof.read(output).locations}


@releases
def test_go_calls_c_and_c_calls_go(release):
    folded = without_scheduler(profile(go_build(release, "cgo", "-w"), SECONDS))
    to_c = ("main.main", "main.callC", "runtime.cgocall", "runtime.asmcgocall", "c_outer")
    assert folded.share("main.main") >= 0.95, folded
    assert folded.share(*to_c, "c_leaf") > 0.4, folded
    assert folded.share("main.main", "main.callC", "main.calledBack") > 0.4, folded


@releases
def test_stripped_c_borrows_no_go_name(release):
    program = go_build(release, "cgo", "-s -w -extldflags=-fuse-ld=gold")
    folded = without_scheduler(profile(program, SECONDS))
    assert folded.share("main.main") >= 0.95, folded
    in_c = folded.where(lambda stack: stack[-3:-2] == ("runtime.asmcgocall",))
    assert in_c.total > 0.4 * folded.total, folded
    assert in_c.where(lambda stack: stack[-1].startswith("cgo+0x")).total > 0.95 * in_c.total, in_c
