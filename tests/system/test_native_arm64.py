"""The arm64 side of the readers. One recording holds all workloads, since emulation is slow."""

import pytest

from support import guest
from support.native import SCHEDULER, go_build, spinner
from support.tools import build

pytestmark = pytest.mark.extended
GCC = "aarch64-linux-gnu-gcc"
LAYOUTS = {
    "static": ["-static"],
    "debug_frame": ["-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
}
AWKWARD = ["ends_in_call", "realigned"]
# An emulated daemon can fall behind; what it then has to give up says nothing of the readers.
BEHIND = {f"[incomplete: {why}]" for why in ("copy limit", "stack copy ended")}


@pytest.fixture(scope="module")
def folded():
    programs = {name: spinner("leaf", *flags, compiler=GCC) for name, flags in LAYOUTS.items()}
    commands = [f"{name} 1" for name in LAYOUTS]
    for how in AWKWARD:
        programs[how] = build("native/awkward.c", compiler=GCC)
        commands.append(f"{how} {how} 1")
    programs["jit"] = build("native/jit.c", compiler=GCC)
    commands.append("jit memfd map 1")
    script = (
        f"hostprof record -F 49 --no-kernel-stacks -o out.folded -- sh -ec '{'; '.join(commands)}'"
    )
    files = {f"/usr/bin/{name}": path for name, path in programs.items()}
    return guest.run("arm64", script, files=files).folded("out.folded")


def assert_reaches(folded, *chain):
    """Starting a program takes long here, so only the samples in the chain's end are judged."""
    sampled = folded.through(chain[-1]).where(lambda stack: stack[1] not in BEHIND)
    assert sampled.total >= 5, folded
    assert sampled.whole.through(*chain).total >= 0.9 * sampled.total, sampled


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(folded, name):
    assert_reaches(folded.of(name), "main", "outer", "leaf")


@pytest.mark.parametrize("how", AWKWARD)
def test_awkward_frames(folded, how):
    assert_reaches(folded.of(how), "main", how, "leaf")


def test_generated_code(folded):
    assert_reaches(folded.of("jit"), "main", "run", "generated code")


def test_stripped_go_reaches_main_across_stack_switches():
    files = {"/usr/bin/pure": go_build("1.19", "pure", GOARCH="arm64")}
    script = "hostprof record -F 49 --no-kernel-stacks -o out.folded -- pure 6 compute callers"
    everything = guest.run("arm64", script, files=files).folded("out.folded")
    goroutines = everything.where(lambda stack: not SCHEDULER & set(stack[1:2]))
    assert goroutines.share("runtime.main", "main.main") >= 0.95, goroutines
    assert goroutines.share("main.main", "runtime.systemstack") > 0.2, goroutines
