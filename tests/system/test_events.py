"""Waits, allocations, mappings and the other events."""

import platform
import subprocess

import pytest

from support import guest, java
from support.daemon import daemon, launcher
from support.folded import Folded
from support.paths import WORKLOADS
from support.pprof import Pprof
from support.program import CONTAINER, hostprof, record, running
from support.tools import build, cached, digest

MEBIBYTE = 1 << 20
ROUNDS = 600
SITE_BYTES = ROUNDS * 64 * 1024
LEAKS = ["leak_malloc", "leak_calloc", "leak_realloc", "leak_aligned", "leak_new"]
ALLOCATORS = {
    "glibc": [],
    "static glibc": ["-static"],
    "jemalloc": ["-ljemalloc"],
    "tcmalloc": ["-l:libtcmalloc_minimal.so.4"],
    "mimalloc": ["-l:libmimalloc.so.2"],
}


def allocator(*flags):
    return build("allocator.cc", *flags, compiler="g++")


def record_each(directory, events, *command):
    """One recording of several events: the program's output, and folded stacks for each."""
    output = directory / "out.pb.gz"
    flags = [part for event in events for part in ("-e", event)]
    result = hostprof("record", "-F", 499, *flags, "-o", output, "--", *command)
    reports = [hostprof("report", "--format", "folded", "-e", event, output) for event in events]
    return result.stdout, *[Folded.parse(report.stdout) for report in reports]


def check_waits(output, off_cpu, wall):
    """Against what each thread measured itself, so that a busy machine changes nothing."""
    lines = [line.split() for line in output.splitlines() if len(line.split()) == 3]
    lasted = {name: float(elapsed) * 1e9 for name, elapsed, _ in lines}
    waited = {name: (float(elapsed) - float(cpu)) * 1e9 for name, elapsed, cpu in lines}
    for name, error in [("nap_often", 0.15), ("sleep_long", 0.05)]:
        found = off_cpu.whole.through("timed", name).total
        assert found == pytest.approx(waited[name], rel=error)
    assert wall.through("timed").total == pytest.approx(sum(lasted.values()), rel=0.05)


def check_allocations(alloc, heap):
    for site in [*LEAKS, "churn"]:
        assert alloc.whole.through("main", site).total == pytest.approx(SITE_BYTES, rel=0.15), site
    for site in LEAKS:
        assert heap.whole.through("main", site).total == pytest.approx(SITE_BYTES, rel=0.15), site
    assert heap.through("churn").total == 0


def check_mappings(mapped, live, protected):
    sites = ["keep_mapping", "drop_mapping", "punch_mapping"]
    assert [mapped.through("main", site).total / MEBIBYTE for site in sites] == [32, 16, 8]
    assert [live.through("main", site).total / MEBIBYTE for site in sites] == [32, 0, 6]
    assert live.through("open_arena").total == 64 * MEBIBYTE
    assert protected.through("main", "protect").total == 4 * MEBIBYTE


def test_waits_weigh_what_they_lasted(tmp_path):
    check_waits(*record_each(tmp_path, ["off-cpu", "wall"], build("waiter.c")))
    samples = Pprof.read(tmp_path / "out.pb.gz").samples
    longest = max(
        (each for each in samples if "sleep_long" in each.functions),
        key=lambda each: each.values["off_cpu"],
    )
    assert longest.labels["thread.state"] == "sleeping"
    assert {"running", "runnable"} <= {each.labels["thread.state"] for each in samples}


def test_a_thread_that_was_blocked_all_along_is_in_every_interval(tmp_path):
    script = "import time\ndef doze():\n    print(flush=True)\n    time.sleep(600)\ndoze()"
    with running("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE) as sleeper:
        sleeper.stdout.readline()
        with daemon("-p", sleeper.pid, "-e", "off-cpu") as watching:
            watching.wait_for_batches(3)
            watching.stop()
            output = ["-e", "off-cpu", "-o", tmp_path / "all.pb.gz"]
            hostprof("report", "--store", watching.store, *output)
    profile = Pprof.read(tmp_path / "all.pb.gz")
    dozed = sum(each.values["off_cpu"] for each in profile.samples if "doze" in each.functions)
    assert dozed == pytest.approx(profile.duration_ns, rel=0.1)


@pytest.mark.parametrize("name", ALLOCATORS)
def test_allocations_and_the_live_heap(tmp_path, name):
    fail = [] if name == "mimalloc" else ["fail"]  # Debian's mimalloc aborts rather than throw
    program = allocator(*ALLOCATORS[name])
    output, alloc, heap = record_each(tmp_path, ["alloc", "heap"], program, ROUNDS, *fail)
    check_allocations(alloc, heap)
    assert ("caught" in output) == bool(fail)


def test_musls_allocator_is_counted_once_where_its_functions_call_each_other():
    program = build("nested_allocator.c", compiler="musl-gcc")
    for event in ("alloc", "heap"):
        folded = record("-e", event, "--", program).folded
        for site in ("by_calloc", "by_realloc", "by_posix_memalign"):
            assert folded.through(site).total == 100 * 65536, (event, site)


def test_a_child_is_probed_too():
    folded = record("-e", "alloc", "--", "sh", "-c", f"{allocator()} 1000; true").folded
    assert folded.through("leak_calloc").total > 0.3 * 1000 * 64 * 1024


def test_the_guard_removes_the_probes_and_says_so():
    result = record("-e", "alloc", "--probe-budget", 10, "--", allocator(), 2000)
    assert "the probes are removed" in result.stderr
    assert result.stats["counters"]["processes_not_probed"] == 1
    assert 0 < result.folded.through("leak_calloc").total < 2000 * 64 * 1024


def test_mappings_faults_tracepoints_and_functions(tmp_path):
    program = build("mapper.c")
    events = ["mmap", "mmap-live", "mprotect", "page-faults"]
    events += ["tracepoint:syscalls:sys_enter_getppid", f"uprobe:{program}:ask_parent"]
    events += ["uprobe:libc:getppid", "tracepoint:sched:sched_process_fork"]
    _, mapped, live, protected, faults, *calls, forks = record_each(tmp_path, events, program)
    check_mappings(mapped, live, protected)
    assert faults.through("main", "touch").total == pytest.approx(400, abs=10)
    assert [each.whole.through("main", "call_often").total for each in calls] == [300] * 3
    assert forks.through("main", "kernel_clone_[k]").total == 1
    assert not any("bpf_" in name for name in forks.names)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload is x86 assembly")
def test_a_32_bit_call_is_not_mistaken_by_its_number(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = build("native/calls32.s", "-m32", "-nostdlib", "-static")
    try:
        subprocess.run([program], check=True)
    except OSError as error:
        pytest.skip(f"this kernel runs no 32-bit programs: {error}")
    events = ["mprotect", "tracepoint:syscalls:sys_enter_mprotect", "page-faults"]
    _, protected, traced, faults = record_each(tmp_path, events, program)
    assert faults.total > 0
    assert (protected.total, traced.total) == (0, 0)


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ("tracepoint:no:such_thing", "has no tracepoint no:such_thing"),
        ("tracepoint:syscalls:sys_enter_nothing", "has no tracepoint"),
        ("uprobe:libc:no_such_function", "no_such_function"),
        ("uprobe:libc", "uprobe:FILE:SYMBOL"),
    ],
)
def test_what_is_not_there_is_refused(event, words):
    result = hostprof("record", "-e", event, "--", "true", check=False)
    assert result.returncode != 0 and words in result.stderr


def test_events_pass_through_the_store():
    events = ["-e", "cpu", "-e", "mmap", "-e", "page-faults"]
    with launcher() as shell, daemon("-p", shell.pid, "-F", 499, *events) as watching:
        shell.run(build("mapper.c"))
        shell.run(build("chain.c"), 0.2)
        watching.stop()
        assert watching.report("-e", "mmap").through("keep_mapping").total == 32 * MEBIBYTE
        assert watching.report("-e", "page-faults").through("touch").total >= 390
        assert watching.report("-e", "cpu").through("heavy").total > 0


@pytest.fixture(scope="module")
def leaking_jvm():
    """A JVM of another user in a container, idle until a line tells it to leak."""
    source = WORKLOADS / "Leak.java"
    javac = [java.jdk(17) / "bin/javac", "-nowarn", source, "-d"]
    classes = cached(f"leak-{digest(source)}", lambda to: subprocess.run([*javac, to], check=True))
    command = [java.jdk(17) / "bin/java", "-XX:-UsePerfData", "-cp", classes, "Leak"]
    with running(*CONTAINER, *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jvm:
        jvm.stdout.readline()
        yield jvm


@pytest.mark.extended
def test_an_idle_jvm_shows_what_its_threads_wait_on(leaking_jvm):
    folded = record("-e", "wall", "-p", leaking_jvm.pid, "-d", "2s").folded
    assert folded.whole.through("Leak.main", "Leak.awaitOrder").total > 1.5e9
    assert folded.through("java.lang.ref.Finalizer$FinalizerThread.run").total > 1.5e9
    assert folded.whole_share > 0.95


@pytest.mark.extended
def test_a_java_method_is_shown_above_its_native_leak(leaking_jvm):
    events = ["-e", "heap", "-e", "mmap", "-e", "mprotect"]
    with daemon("-p", leaking_jvm.pid, "-F", 99, *events) as watching:
        leaking_jvm.stdin.write(b"\n")
        leaking_jvm.stdin.flush()
        leaking_jvm.stdout.readline()
        watching.stop()
        heap, mapped, protected = (watching.report("-e", event) for event in events[1::2])
    leaked = heap.through("Leak.main", "Leak.leak", "java.nio.ByteBuffer.allocateDirect", "malloc")
    assert leaked.total == pytest.approx(64 * MEBIBYTE, rel=0.15)
    assert mapped.through("Leak.main", "java.lang.Thread.start").total >= MEBIBYTE
    assert protected.whole.through("Leak.main", "Leak.leak", "malloc").total > 32 * MEBIBYTE


@pytest.mark.extended
@pytest.mark.parametrize("kernel", ["5.10", "6.12"])
def test_older_kernels(kernel):
    script = f"""
        each() {{ for event; do hostprof report -e $event -o $event.folded out.pb.gz; done; }}
        hostprof record -F 99 -e off-cpu -e wall -o out.pb.gz -- waiter >waiter.txt
        each off-cpu wall
        hostprof record -F 199 -e alloc -e heap -o out.pb.gz -- allocator {ROUNDS} fail
        each alloc heap
        hostprof record -e mmap -e mmap-live -e mprotect -o out.pb.gz -- mapper
        each mmap mmap-live mprotect
        hostprof record -e cycles -- true 2>cycles.txt || true
        hostprof record -e alloc -d 1s 2>whole-host.txt || true
    """
    result = guest.run(kernel, script, files=[build("waiter.c"), allocator(), build("mapper.c")])

    def folded(*events):
        return [result.folded(f"{event}.folded") for event in events]

    check_waits(result.text("waiter.txt"), *folded("off-cpu", "wall"))
    check_allocations(*folded("alloc", "heap"))
    check_mappings(*folded("mmap", "mmap-live", "mprotect"))
    assert "caught" in result.output
    assert "cycles" in result.text("cycles.txt") and "-e cpu" in result.text("cycles.txt")
    assert "need a selection" in result.text("whole-host.txt")
