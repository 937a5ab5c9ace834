"""Native stacks on each supported kernel, and on arm64."""

import json

import pytest

from support import guest
from support.tools import build

pytestmark = pytest.mark.extended

CROSS = "aarch64-linux-gnu-gcc"
MACHINES = {
    "5.10": ("5.10", "gcc", [], ""),
    "6.1": ("6.1", "gcc", [], ""),
    "6.12": ("6.12", "gcc", [], ""),
    "arm64": ("arm64", CROSS, [], ""),
    # QEMU's own signing algorithm is far cheaper to emulate than the architected one.
    "arm64-pac": ("arm64", CROSS, ["-mbranch-protection=pac-ret"], "max,pauth-impdef=on,sve=off"),
}
SCRIPT = """
hostprof record -F 499 -o out.folded --stats stats.json -- sh -ec '
    chain 1
    passages 0.3
    unshare --mount --pid --fork sh -ec "
        mount -t tmpfs private /run
        cp /usr/bin/chain /run/contained
        exec setpriv --reuid=65534 --regid=65534 --clear-groups /run/contained 0.5"'
"""


@pytest.fixture(scope="module", params=MACHINES)
def result(request):
    kernel, compiler, flags, model = MACHINES[request.param]
    files = [build(source, *flags, compiler=compiler) for source in ("chain.c", "passages.c")]
    return guest.run(kernel, SCRIPT, files=files, cpu_model=model, steady=True)


def assert_below(profile, *chain):
    """What ran in the chain's last function has the whole chain above it."""
    found = profile.through(chain[-1])
    assert found.total >= 10, profile
    assert found.whole.share(*chain) >= 0.97, found
    assert found.whole_share >= 0.97, found


def test_a_chain_is_whole_and_its_split_is_right(result):
    chain = result.folded("out.folded").of("chain")
    assert_below(chain, "_start", "main", "outer", "middle", "heavy")
    assert_below(chain, "_start", "main", "outer", "middle", "light")
    assert chain.through("middle").share("heavy") == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    "chain",
    [
        ("main", "call_leaf", "in_leaf"),
        ("main", "interrupted", "in_handler"),
        ("main", "interrupted", "in_alternate_handler"),
        ("main", *["descend"] * 900, "at_bottom"),
        ("in_thread",),
    ],
    ids=lambda chain: chain[-1],
)
def test_hard_passages(result, chain):
    assert_below(result.folded("out.folded").of("passages"), *chain)


def test_the_vdso_and_the_kernel_keep_their_callers(result):
    profile = result.folded("out.folded").of("passages")
    assert profile.whole_share >= 0.97, profile
    in_vdso = profile.where(lambda stack: "vdso" in stack[-1] or "__kernel_clock" in stack[-1])
    assert in_vdso.through("main", "in_vdso").total, profile.through("in_vdso")
    in_kernel = profile.through("main", "in_kernel", "syscall")
    assert in_kernel.where(lambda stack: stack[-1].endswith("_[k]")).total, in_kernel


def test_a_contained_process_gets_its_names(result):
    assert_below(result.folded("out.folded").of("contained"), "main", "outer", "middle", "heavy")


def test_most_stacks_are_finished_in_the_kernel(result):
    samples = json.loads(result.text("stats.json"))["samples"]
    assert samples["taken"] == samples["stored"] + sum(samples["lost"].values())
    assert samples["cold"] < samples["stored"] / 2
