"""Generated code is named by the perf map or jitdump inside its own namespaces."""

import pytest

from support.native import SECONDS, assert_chain, in_own_mounts
from support.program import CONTAINER, record
from support.tools import build


def record_jit(memory, names):
    """With a /tmp of its own, and another PID than the one that hostprof sees."""
    script = 'exec 3<"$1"; mount -t tmpfs none /tmp; cat <&3 >/tmp/jit; chmod +x /tmp/jit; shift'
    command = [*CONTAINER, "/tmp/jit", memory, names, SECONDS]
    return record("--", *in_own_mounts(f'{script}; "$@"', build("native/jit.c"), *command))


@pytest.mark.parametrize("memory", ["anonymous", "memfd"])
@pytest.mark.parametrize("names", ["map", "dump"])
def test_generated_code_is_named(memory, names):
    assert_chain(record_jit(memory, names).folded.of("jit"), "main", "run", "generated code")


def test_huge_map_is_read_within_a_cap():
    recorded = record_jit("anonymous", "huge")
    assert recorded.folded.through("run").share("main", "run", "generated code") > 0.9
    assert recorded.stats["memory"]["resident_bytes"] < 96 << 20


@pytest.mark.parametrize("names", ["none", "fifo"])
def test_generated_code_without_a_map_keeps_its_callers(names):
    assert_chain(record_jit("anonymous", names).folded.of("jit"), "main", "run")
