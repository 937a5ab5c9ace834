"""HotSpot, with default settings, seen from outside."""

import functools
import json
import re
import shutil
import subprocess
from collections import Counter

import pytest

from support import guest, java
from support.paths import WORKLOADS
from support.scenes import (
    adjacent,
    marked_place,
    record_already_running,
    record_command,
    record_in_container,
    record_work,
)

pytestmark = pytest.mark.extended
every_version = pytest.mark.parametrize("version", java.VERSIONS)

CHAIN = ("demo.Work.outer", "demo.Work.middle", "demo.Work.inner")
SCENES = ["warm", "chain", "deep", "native", "lambda", "unicode", "deoptimise", "unload", "garbage"]
JAVAC = "com.sun.tools.javac.main.Main.compile"


@functools.cache
def played(version):
    virtual = ["virtual"] if version >= 21 else []
    flags = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,demo.Work::pauseCalled"]
    return record_in_container(java.work(version, 0.3, *virtual, *SCENES, flags=flags))


def assert_chain(stacks):
    assert adjacent(stacks.whole, *CHAIN).total >= 0.95 * stacks.total, stacks


def assert_lines(scenes):
    for name in ("outer", "middle", "inner"):
        place = marked_place(WORKLOADS / "java/Work.java", name)
        assert scenes.place(f"demo.Work.{name}") == place


@every_version
def test_chain_in_a_container(version):
    assert_chain(played(version).thread("chain"))
    assert_lines(played(version))


@every_version
def test_chain_in_a_jvm_that_was_already_running(version):
    scenes = record_already_running(java.work(version, 600, "warm", "wait", "chain"))
    assert_chain(scenes.thread("chain"))
    assert scenes.profile.total() == scenes.stats["samples"]["taken"]


@pytest.mark.parametrize(
    ("version", "flag"),
    [
        (8, "-Xint"),
        (25, "-Xint"),
        (11, "-XX:TieredStopAtLevel=1"),
        (17, "-XX:-Inline"),
        (21, "-XX:+PreserveFramePointer"),
    ],
)
def test_chain_in_each_kind_of_code(version, flag):
    scenes = record_in_container(java.work(version, 0.4, "warm", "chain", flags=[flag]))
    assert_chain(scenes.thread("chain"))
    assert_lines(scenes)


@every_version
def test_inlined_methods_share_a_frame(version):
    frames = {tuple(line.function for line in p.lines) for p in played(version).profile.locations}
    assert any(frame[:3] == CHAIN[::-1] for frame in frames)


@every_version
def test_stack_of_500_frames_is_whole(version):
    stacks = played(version).thread("deep")
    deep = stacks.whole.where(lambda stack: stack.count("demo.Work.descend") == 500)
    assert deep.through("java.lang.Thread.run", *CHAIN).total >= 0.9 * stacks.total, stacks


@every_version
def test_jni_down_to_the_kernel_and_back_to_java(version):
    stacks = played(version).thread("native")
    through_c = ("java.lang.Thread.run", "demo.Work.callNative", "Java_demo_Work_callNative")
    reading = stacks.whole.through(*through_c, "read_zeroes", "vfs_read")
    called_back = stacks.whole.through(*through_c, "call_stub", "demo.Work.back", *CHAIN)
    assert reading.total and called_back.total, stacks
    assert reading.total + called_back.total >= 0.85 * stacks.total, stacks


@every_version
def test_names_are_the_same_in_every_run(version):
    stacks = played(version).thread("lambda")
    assert stacks.share("demo.Work.repeat", "demo.Work$$Lambda.run", *CHAIN) >= 0.85, stacks
    names = played(version).stacks().names
    assert not [
        name for name in names if re.search(r"Lambda.*(0x|\$\d+\.\w+$)", name) and "$$" in name
    ]
    assert played(version).thread("unicode").share("demo.Work.größe𝒳", *CHAIN) >= 0.85


@every_version
def test_deoptimised_frame_keeps_its_inlined_methods(version):
    stacks = played(version).thread("deoptimise").through("demo.Work.repeat")
    callers = ("demo.Work.speculate", "demo.Work.pauseInlined", "demo.Work.pauseCalled")
    assert adjacent(stacks.whole, *callers).total >= 0.95 * stacks.total > 0, stacks


@every_version
def test_unloaded_class_does_not_lend_its_name(version):
    stacks = played(version).thread("unload")
    for own, other in ("BC", "CB"):
        assert stacks.through(f"demo.Work.with{own}", f"demo.Plugin{own}.run").total, stacks
        assert not stacks.through(f"demo.Work.with{own}", f"demo.Plugin{other}.run").total


@every_version
def test_the_vms_own_threads_are_native_stacks(version):
    stacks = played(version).stacks().whole
    assert stacks.through("CompileBroker::compiler_thread_loop").total
    assert stacks.through("VMThread::run").total


@pytest.mark.parametrize("version", [21, 25])
def test_virtual_thread_reaches_its_carrier(version):
    stacks = played(version).stacks().through("demo.Work.yieldDeep", *CHAIN)
    carried = stacks.whole.through("java.util.concurrent.ForkJoinWorkerThread.run")
    assert carried.total >= 0.95 * stacks.total > 0, stacks
    assert carried.through("[frames in the heap]").total


@every_version
def test_javac_has_whole_stacks(version, tmp_path):
    scenes = record_command(java.javac(version, tmp_path), frequency=199)
    stacks = scenes.stacks()
    assert stacks.whole_share >= 0.98, stacks.where(lambda stack: "[incomplete" in stack[1])
    assert stacks.through(JAVAC).total >= 100
    assert scenes.profile.total() == scenes.stats["samples"]["taken"]


def total_shares(stacks):
    """Each method's share of the stacks, given as (set of methods, samples), that are javac's."""
    totals = Counter()
    for methods, samples in stacks:
        if JAVAC in methods:
            totals.update(dict.fromkeys(methods, samples))
    return Counter({method: total / totals[JAVAC] for method, total in totals.items()})


def flight_recorder_stacks(recording):
    command = [java.jdk(25) / "bin/jfr", "print", "--stack-depth", "1024", recording]
    for event in subprocess.check_output(command, text=True).split("jdk.ExecutionSample {")[1:]:
        yield set(re.findall(r"^    (\S+)\(", event, re.MULTILINE)), 1


def runs_java(sample):
    """Flight Recorder samples a thread only in Java code, which includes the page faults there."""
    files = (place.mapping for place in sample.locations if place.mapping != "[kernel.kallsyms]")
    return next(files, None) in ("[java]", "[jit]")


def java_methods(sample):
    return {line.function for line in sample.lines if line.file.endswith(".java")}


def differences_from_flight_recorder(tmp_path):
    flags = [
        "-XX:FlightRecorderOptions:stackdepth=1024",
        f"-XX:StartFlightRecording:filename={tmp_path}/out.jfr,settings=none,"
        "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=2ms",
    ]
    # Flight Recorder samples by the wall clock. Over many short builds, the times in which the
    # thread waits for a CPU fall on all phases alike.
    tree = java.source_tree().parent
    sources = sorted(tree.glob("copied/bcel/internal/classfile/C*.java"))
    options = ["-implicit:none", "-nowarn", "-sourcepath", tree, "-d", tmp_path, *sources]
    program = ["-cp", java.classes(), "demo.Rebuild", 8, *options]
    scenes = record_command([java.jdk(25) / "bin/java", *flags, *program], frequency=999)
    theirs = total_shares(flight_recorder_stacks(tmp_path / "out.jfr"))
    ours = total_shares(
        (java_methods(sample), sample.values["samples"])
        for sample in scenes.profile.samples
        if runs_java(sample)
    )
    top = [method for method, _ in theirs.most_common() if ".javac." in method][:10]
    top += [method for method, _ in ours.most_common() if ".javac." in method][:10]
    assert len(top) == 20
    return {method: abs(ours[method] - theirs[method]) for method in top}


def test_javac_agrees_with_flight_recorder(tmp_path):
    # Both sides are samples, and other load skews one of them, so a miss is measured again.
    for _ in range(3):
        differences = differences_from_flight_recorder(tmp_path)
        if max(differences.values()) <= 0.05:
            break
    assert max(differences.values()) <= 0.05, json.dumps(differences, indent=1)


def file_offset(library, symbol):
    """Where a variable of the .data section is in the file."""
    symbols = subprocess.check_output(["nm", library], text=True)
    sections = subprocess.check_output(["readelf", "-SW", library], text=True)
    start, offset = re.search(r" \.data +PROGBITS +(\w+) (\w+)", sections).groups()
    address = re.search(rf"^(\w+) d {symbol}$", symbols, re.MULTILINE)[1]
    return int(address, 16) - int(start, 16) + int(offset, 16)


def test_unknown_version_has_native_frames_and_says_so(tmp_path):
    # These three find the JDK's home by their own real paths.
    home = tmp_path / "jdk"
    subprocess.run(["cp", "-as", java.jdk(17), home], check=True)
    for name in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):
        (home / name).unlink()
        shutil.copy(java.jdk(17) / name, home / name)
    library = home / "lib/server/libjvm.so"
    offset = file_offset(library, "_ZN19Abstract_VM_Version17_vm_major_versionE")
    with library.open("r+b") as file:
        file.seek(offset)
        file.write(bytes([99]))
    scenes = record_work([home / "bin/java", *java.work(17, 0.3, "chain")[1:]])
    (runtime,) = scenes.stats["runtimes"]
    assert "Java 99 is not supported" in runtime["problem"]
    assert CHAIN[0] not in scenes.thread("chain").names


def test_arm64():
    home = java.arm64_runtime()
    files = {f"/jdk/{path.relative_to(home)}": path for path in home.rglob("*") if path.is_file()}
    files |= {f"/classes/demo/{path.name}": path for path in (java.classes() / "demo").iterdir()}
    files["/libwork.so"] = java.native_library(compiler="aarch64-linux-gnu-gcc")
    # The JVM outlives the recording, however slowly the emulator lets hostprof read it.
    script = """
        mkfifo /tmp/said
        /jdk/bin/java -Dlibrary=/libwork.so -cp /classes demo.Work 100000 warm all >/tmp/said &
        read -r line </tmp/said
        hostprof record -F 19 -d 20s -p $! -o out.folded
    """
    stacks = guest.run("arm64", script, files=files).folded("out.folded").whole
    deep = stacks.where(lambda stack: stack.count("demo.Work.descend") == 500)
    assert adjacent(deep, *CHAIN).total, stacks
    assert stacks.through("demo.Work.callNative", "read_zeroes", "vfs_read_[k]").total, stacks
    assert stacks.through("Java_demo_Work_callNative", "call_stub", *CHAIN).total, stacks
