"""Whole stacks in the right numbers, for the right processes."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.cgroups import cgroup, inside
from support.daemon import daemon, launcher
from support.ordeal import children_of
from support.paths import CACHE, HOSTPROF, WORKLOADS
from support.pprof import Pprof
from support.program import CONTAINER, NAMESPACES, hostprof, record, running, wait_for
from support.tools import build

HERTZ = 499
CHAIN = ("_start", "main", "outer", "middle")


def in_bash(script):
    """The arguments that record a script, which ends by printing its children's CPU time."""
    return ["--", "bash", "-c", f"{script}\ntimes"]


def children_seconds(output):
    minutes_and_seconds = re.findall(r"(\d+)m([\d.]+)s", output.splitlines()[-1])
    return sum(60 * int(minutes) + float(seconds) for minutes, seconds in minutes_and_seconds)


def is_named(stack):
    return not any(re.search(r"\+0x[0-9a-f]+$|^\[(?!vdso)", frame) for frame in stack[1:])


def assert_accounted(stats):
    samples = stats["samples"]
    assert samples["taken"] == samples["stored"] + sum(samples["lost"].values())


def test_stacks_are_whole_and_their_numbers_are_right():
    result = record("--", build("chain.c"), 3, frequency=999)
    folded = result.folded
    assert folded.whole_share >= 0.99
    assert folded.share(*CHAIN, "heavy") == pytest.approx(0.75, abs=0.03)
    assert folded.share(*CHAIN, "light") == pytest.approx(0.25, abs=0.03)
    assert folded.total == pytest.approx(3 * 999, rel=0.05)
    assert folded.total == result.stats["samples"]["stored"]
    assert result.stats["samples"]["cold"] < 0.05 * folded.total
    assert_accounted(result.stats)


@pytest.fixture(scope="module")
def passages():
    return record("--", build("passages.c"), 0.5).folded


@pytest.mark.parametrize(
    "chain",
    [
        ("main", "interrupted", "in_handler"),
        ("main", "interrupted", "in_alternate_handler"),
        ("main", "in_vdso"),
        ("main", "in_kernel"),
        ("main", *["descend"] * 900, "at_bottom"),
        ("start_thread", "in_thread"),
    ],
    ids=lambda chain: chain[-1],
)
def test_the_chain_is_whole_through(passages, chain):
    below = passages.through(chain[-1])
    assert below.total > 100
    assert below.whole.through(*chain).total >= 0.97 * below.total


def test_system_calls_have_kernel_frames(passages):
    assert passages.through("in_kernel").share("in_kernel", "do_syscall_64_[k]") > 0.1


def test_hundreds_of_short_processes():
    result = record(*in_bash(f"for i in $(seq 300); do {build('chain.c')} 0.01; done"))
    good = result.folded.of("chain").whole.where(is_named)
    assert good.total >= 0.95 * result.folded.of("chain").total
    assert result.folded.total == pytest.approx(HERTZ * children_seconds(result.stdout), rel=0.12)


def test_a_loop_of_compiles(tmp_path):
    line = f"gcc -O2 -c {WORKLOADS / 'passages.c'} -o {tmp_path / 'out.o'}"
    folded = record(*in_bash(f"for i in $(seq 20); do {line}; done")).folded
    assert folded.of("cc1").total > 100
    assert folded.whole_share >= 0.95


def test_a_locked_down_container_gets_its_own_names_and_never_the_hosts():
    place = CACHE / f"decoy-{os.getpid()}"
    place.mkdir()
    try:
        shutil.copy(build("launcher.c"), place / "app")
        script = f"""
            mount -t tmpfs none {place} && cp {build("chain.c")} {place}/app
            exec 3<{place}/app && rm {place}/app
            exec {" ".join(CONTAINER[len(NAMESPACES) :])} {build("deny_profiling.c")} \
                /proc/self/fd/3 1
        """
        folded = record("--", *NAMESPACES, "sh", "-ec", script).folded
    finally:
        shutil.rmtree(place)
    assert folded.through(*CHAIN).total >= 0.9 * HERTZ
    assert "before_exec" not in folded.names


def test_no_sample_crosses_an_exec():
    folded = record("--", build("launcher.c"), 0.4, build("chain.c"), 0.4).folded
    assert folded.of("launcher").share("main", "before_exec") > 0.9
    assert folded.of("chain").share(*CHAIN) > 0.9
    assert "before_exec" not in folded.of("chain").names
    assert "outer" not in folded.of("launcher").names


def test_a_reused_pid_inherits_nothing_and_a_namespace_has_its_own_numbers(tmp_path):
    output = tmp_path / "out.pb.gz"
    again = "echo 499 >/proc/sys/kernel/ns_last_pid"  # of the new namespace alone
    script = f"{again}; {build('launcher.c')} 0.3; {again}; {build('chain.c')} 0.3; true"
    script += f"; unshare --pid --fork {build('widower.c')} 0.3"
    recording = [HOSTPROF, "record", "-F", "499", "-o", output, "--", "sh", "-c", script]
    subprocess.run([*NAMESPACES, *recording], check=True)

    def identities(function):
        samples = [each for each in Pprof.read(output).samples if function in each.functions]
        return {(each.labels["process.pid"], each.labels["process.name"]) for each in samples}

    assert identities("before_exec") == {("500", "launcher")}
    assert identities("outer") == {("500", "chain")}
    [(pid, name)] = identities("left_behind")
    assert name == "widower" and 500 < int(pid) < 600


def test_a_process_whose_main_thread_has_ended():
    folded = record("--", build("widower.c"), 0.5).folded
    assert folded.whole.share("start_thread", "left_behind") > 0.9


def test_a_selection_takes_descendants_even_orphaned_and_nobody_else():
    outsider = [build("launcher.c"), 600]
    with launcher() as shell, running(*outsider):
        shell.start(build("widower.c"), 600)
        with daemon("-p", shell.pid, "-F", HERTZ) as watching:
            orphan = f"(sleep 0.2; exec {build('chain.c')} 0.3) &"
            shell.run("sh", "-c", f"({orphan}) | cat")
            watching.stop()
            folded = watching.report()
    assert folded.through(*CHAIN).total > 50
    assert folded.through("left_behind").total > 0
    assert folded.of("launcher").total == 0


def test_a_cgroup_takes_all_below_it_and_nobody_else():
    with (
        cgroup() as top,
        running(*inside(top / "chosen/below"), build("chain.c"), 600),
        running(*inside(top / "other"), build("launcher.c"), 600),
    ):
        folded = record("--cgroup", top / "chosen", "-d", "2s").folded
    assert folded.share(*CHAIN) > 0.9
    assert folded.of("launcher").total == 0


def test_the_inspector_is_confined_and_its_death_costs_nothing():
    with launcher() as shell, daemon("-p", shell.pid, "-F", HERTZ) as watching:
        shell.run(build("chain.c"), 0.2)
        [inspector] = children_of(watching.process.pid, "hostprof-read")
        status = Path(f"/proc/{inspector}/status").read_text()
        os.kill(inspector, signal.SIGKILL)
        shell.run(build("launcher.c"), 0.3)
        stats = watching.stop()
        folded = watching.report()
    assert re.search(r"CapPrm:\s+0+\n", status) and re.search(r"Seccomp:\s+2\n", status)
    assert stats["counters"]["inspector_restarts"] == 1
    assert folded.of("chain").share(*CHAIN) > 0.9
    assert folded.of("launcher").whole.share("main", "before_exec") > 0.9
    assert_accounted(stats)


def test_the_death_of_the_opener_costs_nothing():
    with launcher() as shell, daemon("-p", shell.pid, "-F", HERTZ) as watching:
        [opener] = children_of(watching.process.pid, "hostprof-open")
        os.kill(opener, signal.SIGKILL)
        shell.run(build("chain.c"), 0.3)
        [successor] = children_of(watching.process.pid, "hostprof-open")
        assert_accounted(watching.stop())
        assert watching.report().of("chain").whole.share(*CHAIN) > 0.9
    assert successor != opener


def test_a_corrupt_file_costs_only_its_own_names(tmp_path):
    sound, corrupt = build("launcher.c"), tmp_path / "corrupt"
    content = bytearray(sound.read_bytes())
    table = subprocess.run(["readelf", "-SW", sound], capture_output=True, text=True).stdout
    pattern = r"\.(?:eh_frame|eh_frame_hdr|symtab|strtab) +\w+ +\w+ (\w+) (\w+)"
    for offset, size in re.findall(pattern, table):
        start, length = int(offset, 16), int(size, 16)
        content[start : start + length] = bytes((index * 89 + 7) % 256 for index in range(length))
    corrupt.write_bytes(content)
    corrupt.chmod(0o755)

    folded = record("--", corrupt, 0.4, build("chain.c"), 0.4).folded
    assert folded.of("corrupt").where(lambda stack: stack[-1].startswith("corrupt+0x")).total > 100
    assert folded.of("chain").whole.share(*CHAIN) > 0.9


def test_the_cpu_limit_lowers_the_rate_and_keeps_the_weights():
    limits = ["-F", 999, "--cpu-limit", "0.001"]
    with launcher() as shell, daemon("-p", shell.pid, *limits) as watching:
        wait_for(lambda: watching.status()["samples"]["frequency"] < 400, "a lower rate")
        shell.run(build("chain.c"), 1.5)
        stats = watching.stop()
        folded = watching.report()
    assert stats["samples"]["stored"] < 0.5 * 1.5 * 999
    assert folded.total == pytest.approx(1.5 * 999, rel=0.35)


def test_an_unknown_event_is_bad_usage():
    result = hostprof("record", "-e", "cpus", "--", "true", check=False)
    assert result.returncode == 2 and 'no event "cpus"' in result.stderr


def test_a_kernel_whose_mappings_cannot_be_read_is_served_by_the_cold_path(tmp_path):
    types = Path("/sys/kernel/btf/vmlinux").read_bytes()
    swapped = {b"vm_start": b"vm_pgoff", b"vm_pgoff": b"vm_start"}
    wrong = re.sub(rb"(?<=\0)vm_(start|pgoff)(?=\0)", lambda name: swapped[name[0]], types)
    (tmp_path / "btf").write_bytes(wrong)
    result = record("--btf", tmp_path / "btf", "--", build("chain.c"), 1.5, frequency=199)
    assert "cannot find a process's mappings" in result.stderr
    assert result.folded.whole.through(*CHAIN).total > 0.9 * result.folded.total
    assert result.stats["samples"]["cold"] > 0.9 * result.folded.total > 200
    assert_accounted(result.stats)
