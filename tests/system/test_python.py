"""CPython, with default flags and in a container."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.folded import Folded
from support.paths import ROOT
from support.program import CONTAINER, NAMESPACES, hostprof, record, running
from support.scripts import (
    Profile,
    at_marks,
    check_no_stale_names,
    check_whole_recursion,
    marked_lines,
    script,
)
from support.tools import build, conda, need

SYSTEM = "/usr/bin/python3"
RELEASES = [f"python=3.{minor}" for minor in range(9, 16)]
FREE_THREADED = ["python-freethreading=3.13", "python-freethreading=3.14"]
TOUR = ["chain=0.3", "crowd", "names", "generators", "coroutines", "through_c", "deep", "reuse=0.3"]


def extended(*values):
    return [pytest.param(value, marks=pytest.mark.extended) for value in values]


def interpreter(name):
    if name == "debian":
        return SYSTEM
    if name == "embedded":
        need("python3-config")
        return build("scripts/embed.c", f"-lpython3.{sys.version_info.minor}")
    return conda(name) / "bin/python"


def environment():
    library = build("scripts/callback.c", "-shared", "-fPIC", name="libcallback.so")
    return {"PATH": "/usr/bin:/bin", "CALLBACK_LIBRARY": str(library)}


@pytest.fixture(scope="module")
def cases():
    return script("cases.py")


@pytest.fixture(scope="module", params=["debian", "embedded", *extended(*RELEASES, *FREE_THREADED)])
def tour(request, cases):
    return Profile("--", *CONTAINER, interpreter(request.param), cases, *TOUR, env=environment())


def test_a_chain_has_its_files_and_lines(tour, cases):
    thread = tour.located(cases).of("chain")
    assert thread.share(*at_marks(cases, "outer", "middle", "inner")) >= 0.95, thread
    loop = {f"spin:{line}" for line in marked_lines(cases, "spin")}
    assert thread.where(lambda stack: stack[-1] in loop).total >= 0.8 * thread.total, thread
    assert tour.folded().of("chain").whole_share >= 0.95


def test_threads_without_the_gil_have_their_own_frames(tour):
    for name, other in ("left", "right"), ("right", "left"):
        thread = tour.folded().of(name).through("spin_natively")
        own = thread.where(lambda stack, name=name: any(f.endswith(name) for f in stack[1:]))
        assert own.total >= 0.95 * thread.total > 0, thread
        assert not any(frame.endswith(f".{other}") or frame == other for frame in thread.names)


def test_names_are_qualified_and_need_not_be_ascii(tour, cases):
    names = tour.within(cases).through("names", "spin")
    assert names.share("Shop.__init__", "Shop.open", "Shop.Till.añadir", "合計", "𠮷") >= 0.95, (
        names
    )
    assert "__init__" not in tour.folded().through("names").names


def test_generators_and_coroutines_lie_under_what_resumed_them(tour, cases):
    folded = tour.within(cases)
    assert folded.through("produce").share("generators", "delegate", "produce") == 1
    assert folded.through("fetch").share("coroutines", "handle", "fetch") == 1


def test_c_lies_between_its_caller_and_its_callback(tour):
    inside = tour.folded().through("called_back")
    assert inside.share("<module>", "through_c", "call_back", "called_back") >= 0.95, inside
    assert inside.whole_share >= 0.95
    left = tour.folded().through("<module>", "spin").share("_PyEval_EvalFrameDefault")
    assert left <= 0.02, "each native call of the loop gives way to its frames"


def test_a_deep_recursion_is_whole(tour):
    check_whole_recursion(tour.folded(), "recurse", "spin")


def test_freed_code_leaves_no_stale_name(tour):
    check_no_stale_names(tour.folded())


def test_short_scripts_keep_their_names(tmp_path):
    short = tmp_path / "short.py"
    short.write_text(
        "import time\ndef job():\n    while time.process_time() < 0.2: sum(range(9999))\njob()\n"
    )
    loop = f"for i in 1 2 3 4 5 6 7 8 9 10; do {SYSTEM} {short}; done"
    folded = record("--", "sh", "-c", loop).folded.of("python3")
    assert folded.share("<module>", "job") >= 0.8, folded


def test_forked_workers_are_named_from_their_first_sample(cases):
    workers = Profile("--", SYSTEM, cases, "spin=0.3", "fork=0.3").folded().of("worker")
    working = workers.where(lambda stack: not any("exit" in frame for frame in stack))
    assert working.share("<module>", "fork") >= 0.95, working


def test_gunicorn_workers(cases, tmp_path):
    need("gunicorn")
    address = tmp_path / "socket"
    requests = f"curl -s --retry 60 --retry-all-errors --retry-delay 1 --unix-socket {address} 'http://localhost/[1-40]'"
    server = f"{SYSTEM} -m gunicorn -w 3 --chdir {cases.parent} -b unix:{address} cases:application"
    profile = Profile("--", "sh", "-c", f"{server} & {requests}; kill $!; wait")
    serving = profile.folded().through("application")
    assert serving.share("Arbiter.spawn_worker", "application", "outer", "spin") >= 0.95, serving
    assert serving.total >= 0.8 * 40 * 0.02 * 499
    assert serving.whole_share >= 0.98


def compile_library(python, output):
    """Compiles the top of Python's library into a directory of its own."""
    library = subprocess.check_output([python, "-c", "import os; print(os.__file__)"], text=True)
    options = ["-X", f"pycache_prefix={output}", "-m", "compileall", "-qfl"]
    return [python, *options, *[Path(library).parent] * 2]


@pytest.mark.parametrize("name", ["debian", *extended("python=3.9", "python=3.15")])
def test_compileall_is_whole(name, tmp_path):
    folded = record("--", *compile_library(interpreter(name), tmp_path)).folded
    assert folded.whole_share >= 0.98, folded.where(lambda stack: "incomplete" in stack[1])
    assert folded.share("compile_dir", "compile_file") >= 0.6, folded


def shares(functions):
    return {name: count / functions.total() for name, count in functions.items()}


@pytest.mark.extended
@pytest.mark.parametrize("module", ["compileall", "tabnanny"])
def test_top_functions_agree_with_py_spy(module, tmp_path):
    """Both watch the same run. py-spy names a function without its class.

    It goes by the clock on the wall, so on a busy machine it finds the program mostly where that
    is switched out: in system calls. Those are left out on both sides.
    """
    command, raw = compile_library(SYSTEM, tmp_path), tmp_path / "py-spy.txt"
    command += command[-2:]
    if module == "tabnanny":
        command = [SYSTEM, "-m", module, *sorted(command[-1].glob("*.py"))]
    spy = [conda("py-spy") / "bin/py-spy", "record", "--gil", "-r", 499, "-f", "raw", "-o", raw]
    profile = Profile("--", *NAMESPACES, *spy, "--", *command, frequency=997, check=False)

    theirs, ours = Counter(), Counter()
    for stack, count in Folded.parse(raw.read_text()).stacks.items():
        if stack[-1]:
            theirs[stack[-1].split(" (")[0]] += count
    profile.samples = [s for s in profile.samples if "do_syscall_64" not in s.functions]
    in_python = profile.folded(lambda line: re.search(r"\.py$|^<", line.file) and line.function)
    for stack, count in in_python.of("python3").stacks.items():
        if stack[1:]:
            ours[stack[-1].rsplit(".", 1)[-1]] += count
    top = {name for counts in (theirs, ours) for name, _ in counts.most_common(5)}
    theirs, ours = shares(theirs), shares(ours)
    print(
        module, {name: (round(theirs.get(name, 0), 3), round(ours.get(name, 0), 3)) for name in top}
    )
    assert max(abs(theirs.get(name, 0) - ours.get(name, 0)) for name in top) <= 0.05


@pytest.mark.parametrize("name", ["debian", *extended(*RELEASES, *FREE_THREADED)])
def test_the_table_of_offsets_agrees_with_the_headers(name):
    where = "import sysconfig; print(sysconfig.get_path('include'))"
    include = subprocess.check_output([interpreter(name), "-c", where], text=True).strip()
    flags = ["--free-threaded"] if name in FREE_THREADED else []
    row = subprocess.check_output([SYSTEM, "-B", ROOT / "tools/python_offsets.py", include, *flags])
    assert row in (ROOT / "daemon/runtime/python/versions.inc").read_bytes()


def test_an_unknown_version_has_native_frames_and_a_reason(cases, tmp_path):
    """The same interpreter, made to claim that it is 3.8."""
    program, contents = tmp_path / "python3", bytearray(Path(SYSTEM).read_bytes())
    symbols = subprocess.check_output([need("readelf"), "-W", "--dyn-syms", SYSTEM], text=True)
    address = int(re.search(r"(\w+) +8 OBJECT .* Py_Version\n", symbols)[1], 16)
    segments = subprocess.check_output([need("readelf"), "-Wl", SYSTEM], text=True)
    offset = address - int(re.search(r"LOAD +0x0+ (0x\w+)", segments)[1], 16)
    assert contents[offset + 2] == sys.version_info.minor
    contents[offset + 2] = 8
    program.write_bytes(contents)
    program.chmod(0o755)

    folded = record("--", program, cases, "spin=0.3").folded
    assert folded.share("Py_BytesMain", "PyEval_EvalCode") >= 0.5, folded
    assert "spin" not in folded.names
    idle = "import sys; print(flush=True); sys.stdin.read()"
    with running(program, "-c", idle, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        report = hostprof("doctor", "-p", process.pid, "--socket", "off", check=False).stdout
    assert "CPython 3.8 is not among the versions" in report, report
