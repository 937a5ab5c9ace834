""".NET with its diagnostics switched off, seen from outside."""

import functools
import re
import shutil

import pytest

from support import dotnet
from support.scenes import (
    adjacent,
    marked_place,
    record_already_running,
    record_command,
    record_in_container,
    record_work,
)

pytestmark = pytest.mark.extended
every_version = pytest.mark.parametrize("version", dotnet.VERSIONS)

CHAIN = ("Demo.Work.Outer", "Demo.Work.Middle", "Demo.Work.Inner")
SCENES = "warm chain deep native generic instance stackalloc handler async dynamic unload"
STAY_PRECOMPILED = "DOTNET_TC_CallCounting=0"


@functools.cache
def played(version):
    return record_in_container(dotnet.work(version, 0.25, *SCENES.split()))


def assert_chain(stacks, *callers, share=0.95):
    found = adjacent(stacks.whole, *CHAIN).through(*callers, *CHAIN)
    assert found.total >= share * stacks.total, stacks


def assert_lines(scenes, names=("Outer", "Middle", "Inner")):
    for name in names:
        assert scenes.place(f"Demo.Work.{name}") == marked_place(dotnet.SOURCES / "Work.cs", name)


@every_version
def test_chain_in_a_container(version):
    assert_chain(played(version).thread("chain"), "Demo.Work.Play")
    assert_lines(played(version))


@every_version
def test_chain_in_a_process_that_was_already_running(version):
    scenes = record_already_running(dotnet.work(version, 600, "warm", "wait", "chain"))
    assert_chain(scenes.thread("chain"), "Demo.Work.Play")


@every_version
def test_optimised_code_without_frame_pointers(version):
    command = dotnet.work(version, 0.4, "warm", "chain", settings=["DOTNET_TieredCompilation=0"])
    scenes = record_in_container(command)
    assert_chain(scenes.thread("chain"), "Demo.Work.Repeat")
    assert scenes.place("Demo.Work.Inner")[0] == "Work.cs"


@every_version
def test_precompiled_code(version):
    scenes = record_in_container(dotnet.work(version, 0.3, "library", settings=[STAY_PRECOMPILED]))
    callers = ("System.Linq.Enumerable.First", "System.Linq.Enumerable.TryGetFirst")
    assert_chain(scenes.thread("library"), "Demo.Work.Repeat", *callers, share=0.8)


@pytest.mark.parametrize("version", [8, 10])
@pytest.mark.parametrize("single_file", [False, True], ids=["self-contained", "single-file"])
def test_program_that_brings_its_own_runtime(version, single_file):
    program = dotnet.standalone(version, single_file)
    scenes = record_in_container(
        [*dotnet.ENVIRONMENT, STAY_PRECOMPILED, program, 0.4, "warm", "chain", "library"]
    )
    assert_chain(scenes.thread("chain"), "Demo.Work.Play")
    assert_chain(scenes.thread("library"), "System.Linq.Enumerable.First", share=0.8)
    assert_lines(scenes)


@every_version
def test_stack_of_500_frames_is_whole(version):
    stacks = played(version).thread("deep")
    deep = stacks.whole.where(lambda stack: stack.count("Demo.Work.Descend") == 500)
    assert deep.total >= 0.9 * stacks.total, stacks


@every_version
def test_platform_invoke_down_to_the_kernel_and_back(version):
    stacks = played(version).thread("native")
    through_c = ("Demo.Work.Play", "Demo.Native.Call", "call_native")
    reading = stacks.whole.through(*through_c, "read_zeroes", "vfs_read")
    called_back = stacks.whole.through(*through_c, "Demo.Native.Back", *CHAIN)
    assert reading.total and called_back.total, stacks
    assert reading.total + called_back.total >= 0.85 * stacks.total, stacks


@every_version
@pytest.mark.parametrize(
    ("scene", "callers"),
    [
        ("generic", ["Demo.Box`1.Lid.Open"]),
        (
            "instance",
            ["System.Collections.Generic.GenericArraySortHelper`1.Sort", "Demo.Key.CompareTo"],
        ),
        ("stackalloc", ["Demo.Work.Repeat", "Demo.Work.MoveStack"]),
        ("handler", ["Demo.Work.Play", "Demo.Work.Handle", "Demo.Work.Repeat"]),
    ],
)
def test_callers_of_each_kind(version, scene, callers):
    assert_chain(played(version).thread(scene), *callers, share=0.8)


@every_version
def test_async_method_has_its_own_name_and_line(version):
    stacks = played(version).stacks().whole
    assert (
        stacks.through(
            "System.Threading.ThreadPoolWorkQueue.Dispatch", "Demo.Work.Await", *CHAIN
        ).total
        >= 30
    )
    assert_lines(played(version), ["Await"])


@every_version
@pytest.mark.parametrize(("scene", "name"), [("dynamic", "Plugin{}"), ("unload", "Plugin{}.Run")])
def test_collected_code_does_not_lend_its_name(version, scene, name):
    stacks = played(version).thread(scene)
    for own, other in ("BC", "CB"):
        assert stacks.through(f"Demo.Work.With{own}", name.format(own)).total, stacks
        assert not stacks.through(f"Demo.Work.With{own}", name.format(other)).total


def test_pdb_of_another_build_gives_no_lines(tmp_path):
    shutil.copytree(dotnet.application(), tmp_path, dirs_exist_ok=True)
    shutil.copy(tmp_path / "PluginB.pdb", tmp_path / "Work.pdb")
    scenes = record_work(dotnet.work(8, 0.4, "chain", directory=tmp_path))
    assert scenes.place("Demo.Work.Inner") == ("", 0)


def test_unknown_version_has_native_frames_and_says_so(tmp_path):
    shutil.copytree(dotnet.standalone(8, single_file=False).parent, tmp_path, dirs_exist_ok=True)
    library = tmp_path / "libcoreclr.so"
    library.write_bytes(library.read_bytes().replace(b"@(#)Version 8.", b"@(#)Version 5."))
    scenes = record_work([*dotnet.ENVIRONMENT, tmp_path / "Work", 0.3, "chain"])
    (runtime,) = scenes.stats["runtimes"]
    assert re.match(r"\.NET 5\.\S+ is not supported", runtime["problem"])
    assert CHAIN[0] not in scenes.thread("chain").names


@every_version
def test_roslyn_has_whole_stacks(version, tmp_path):
    # The workload's source, in many namespaces.
    source = (dotnet.SOURCES / "Work.cs").read_text()
    for copy in range(10):
        (tmp_path / f"{copy}.cs").write_text(
            source.replace("namespace Demo", f"namespace Demo{copy}")
        )
    command = dotnet.csc(version, tmp_path / "out.dll", "-target:library", *tmp_path.glob("*.cs"))
    stacks = record_command(command, frequency=299).stacks()
    assert stacks.whole_share >= 0.98, stacks.where(lambda stack: "[incomplete" in stack[1])
    assert stacks.through("Microsoft.CodeAnalysis.CSharp.MethodCompiler.CompileMethod").total >= 50
