"""V8's frames, in each Node.js from 18 to 26, as an unprivileged container runs it."""

import json
import re
import shutil
import signal
import tempfile
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import pytest

from support import guest
from support.folded import Folded
from support.node import NODE_VERSIONS, debian_node_files, node, typescript_arguments
from support.paths import HOSTPROF, WORKLOADS
from support.pprof import Pprof
from support.program import CONTAINER, NAMESPACES, hostprof, record, running
from support.tools import build

pytestmark = pytest.mark.extended

CHAIN = ("outer", "middle", "inner")
OLDEST, NEWEST = NODE_VERSIONS[0], NODE_VERSIONS[-1]
TIERS = {
    "interpreted": ["--no-opt", "--no-maglev", "--no-sparkplug"],
    "baseline": ["--no-opt", "--no-maglev", "--always-sparkplug"],
    "maglev": ["--no-turbofan", "--maglev"],
}


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    for name in ("NODE_OPTIONS", "NODE_EXTRA_CA_CERTS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def scripts():
    """The workloads, where `nobody` can read them."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        yield Path(shutil.copytree(WORKLOADS / "node", Path(scratch, "node")))


@pytest.fixture
def profile_of(scripts, tmp_path):
    """Records a script from when Node.js is up and running, as a service would be found."""

    def run(version, script, *arguments, flags=(), prefix=CONTAINER):
        output = tmp_path / "out.pb.gz"
        command = [*prefix, node(version), *flags, "--require", scripts / "gate.js"]
        command += [scripts / script, *arguments]
        with running(*command, cwd="/", stdin=PIPE, stdout=PIPE, bufsize=0) as target:
            assert target.stdout.readline() == b"started\n"
            command = [HOSTPROF, "record", "-F", 499, "-o", output, "-p", target.pid]
            with running(*command, stderr=PIPE) as recorder:
                assert any(b"recording until" in line for line in recorder.stderr)
                target.stdin.write(b"\n")
                assert target.stdout.readline() == b"finished\n"
                recorder.send_signal(signal.SIGINT)
                assert recorder.wait() == 0, recorder.stderr.read()
        return Pprof.read(output)

    return run


def stacks_of(profile, wanted=lambda sample: True):
    stacks = Counter()
    for sample in filter(wanted, profile.samples):
        stacks[("node", *sample.functions)] += sample.values["samples"]
    return Folded(stacks)


def on_main_thread(sample):
    return sample.labels["thread.id"] == sample.labels["process.pid"]


def assert_chain(profile, least=150):
    expected = {
        (name, "chain.js", number)
        for number, line in enumerate((WORKLOADS / "node/chain.js").read_text().splitlines(), 1)
        for name in CHAIN
        if line.endswith(f"// {name}")
    }

    def places(sample):
        return {(name, Path(file).name, line) for name, file, line in sample.lines}

    working = stacks_of(profile).through("run")
    placed = stacks_of(profile, lambda sample: expected <= places(sample))
    assert working.total > least
    assert working.share("run", *CHAIN) >= 0.95, working
    assert working.whole_share >= 0.98, working
    assert placed.total >= 0.95 * working.total, Counter(
        line for sample in profile.samples for line in sample.lines if line.function in CHAIN
    )
    return placed


@pytest.mark.parametrize("version", NODE_VERSIONS)
def test_a_chain_has_its_order_files_and_lines(profile_of, scripts, version):
    profile = profile_of(version, "chain.js", 1.5)
    thread = stacks_of(profile, on_main_thread)
    placed = assert_chain(profile)
    print(f"{placed.total} of {thread.total}")
    assert placed.total >= 0.95 * thread.total, thread
    assert str(scripts / "chain.js") in profile.strings


@pytest.mark.parametrize(
    ("version", "tier"),
    [(version, tier) for version in NODE_VERSIONS for tier in ("interpreted", "baseline")]
    + [(24, "maglev"), (NEWEST, "maglev")],
)
def test_each_tier_has_lines(profile_of, version, tier):
    flags = [flag for flag in TIERS[tier] if version > OLDEST or "maglev" not in flag]
    assert_chain(profile_of(version, "chain.js", 0.8, flags=flags))


def test_builtins_that_v8_had_to_copy_are_named(profile_of):
    # Without /proc it cannot find its own file to map a second time.
    prefix = [*NAMESPACES, "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    prefix += ["env", f"LD_LIBRARY_PATH={node(22).parents[1] / 'lib'}"]
    inner = assert_chain(profile_of(22, "chain.js", 0.8, flags=TIERS["interpreted"], prefix=prefix))
    handlers = inner.where(lambda stack: "Builtins_" in "".join(stack[stack.index("inner") :]))
    assert handlers.total > 0.9 * inner.total, inner


@pytest.fixture(params=[OLDEST, NEWEST])
def case(request, profile_of):
    return lambda name, *arguments, seconds=0.6, flags=(): stacks_of(
        profile_of(request.param, "cases.js", name, seconds, *arguments, flags=flags)
    )


def test_500_levels_are_whole(case):
    deep = case("deep").through("descend", "burn")
    assert deep.total > 150
    assert deep.whole_share >= 0.98, deep
    assert deep.where(lambda stack: stack.count("descend") == 500).total >= 0.98 * deep.total


def test_javascript_native_code_and_a_system_call_are_one_stack(case):
    reading = case("system").through("uv_fs_read", "do_syscall_64")
    assert reading.total > 150
    assert reading.share("repeat", "readZeroes", "readSync", "node::fs::Read") >= 0.95, reading
    assert reading.whole_share >= 0.98


def test_an_addon_lies_between_its_caller_and_its_callback(case):
    headers = node(OLDEST).parents[1] / "include" / "node"
    addon = build("node/addon.c", "-shared", "-fPIC", f"-I{headers}", name="addon.node")
    burning = case("addon", addon).through("burn")
    assert burning.total > 150
    assert burning.share("intoAddon", "addon_call_back", "napi_call_function", "fromAddon") >= 0.95
    assert burning.whole_share >= 0.98


@pytest.mark.parametrize("version", [22, NEWEST])
def test_a_worker_thread(profile_of, version):
    profile = profile_of(version, "cases.js", "worker", 1)
    assert_chain(profile)
    assert not stacks_of(profile, on_main_thread).through("inner").total


def test_names_of_any_kind(case):
    burning = case("names").through("burn")
    names = ["<script>alert(1)</script>😀", "holder.inferred", "get 計算", "burn"]
    assert burning.share(*names) >= 0.95, burning


def test_webassembly_and_regular_expressions_keep_their_callers(case):
    folded = case("engines").through("inEngines")
    assert folded.share("[WebAssembly]") > 0.05, folded
    assert folded.share("[regular expression]") > 0.05, folded
    assert folded.whole_share >= 0.98


def test_a_reused_address_never_has_a_stale_name(case):
    folded = case("churn", seconds=1.5, flags=["--expose-gc", "--no-compilation-cache"])
    pairs = {
        match.groups()
        for stack in folded.stacks
        if (match := re.search(r"caller(\d+);.*callee(\d+)", ";".join(stack)))
    }
    assert len(pairs) > 10
    assert [(caller, callee) for caller, callee in pairs if caller != callee] == []


@pytest.mark.parametrize(("kernel", "architecture"), [("5.10", "amd64"), ("arm64", "arm64")])
def test_debians_node_on_the_oldest_kernel_and_on_arm64(kernel, architecture):
    files = {**debian_node_files(architecture), "/chain.js": WORKLOADS / "node/chain.js"}
    script = """
        node -e 'const { outer } = require("/chain.js");
                 (function run() {
                     for (let i = 0; ; i++) outer(i), i === 20 && fs.writeFileSync("warm", "");
                 })()' &
        while [ ! -e warm ]; do kill -0 $! || exit 1; sleep 0.2; done
        hostprof record -F 99 -d 4s -p $! -o out.pb.gz
    """
    profile = Pprof(guest.run(kernel, script, files=files).files["out.pb.gz"])
    assert_chain(profile, least=30)


def shares(counts):
    return {name: 100 * count / sum(counts.values()) for name, count in counts.items()}


@pytest.mark.parametrize("version", [20, NEWEST])
def test_the_typescript_compiler_is_whole_and_agrees_with_cpu_prof(tmp_path, version):
    """Both watch the same run. --cpu-prof gives a builtin's time to the function that called it."""
    flags = ["--cpu-prof", f"--cpu-prof-dir={tmp_path}", "--cpu-prof-name=peer.json"]
    command = [node(version), *flags, *typescript_arguments()]
    hostprof("record", "-F", 499, "-o", tmp_path / "out.pb.gz", "--", *command, cwd="/")
    profile = Pprof.read(tmp_path / "out.pb.gz")
    assert stacks_of(profile).whole_share >= 0.98, stacks_of(profile)

    ours = Counter()
    for sample in filter(on_main_thread, profile.samples):
        scripted = [line for line in sample.lines if re.search(r"\.js$|^node:", line.file)]
        collecting = any("Heap::CollectGarbage" in name for name in sample.functions)
        if scripted and scripted[0].file.endswith("tsc.js") and not collecting:
            ours[scripted[0].function] += sample.values["samples"]
    theirs = Counter()
    for peer in json.loads((tmp_path / "peer.json").read_text())["nodes"]:
        if peer["callFrame"]["url"].endswith("tsc.js"):
            theirs[peer["callFrame"]["functionName"] or "(anonymous)"] += peer["hitCount"]

    top = {name for counts in (ours, theirs) for name, _ in counts.most_common(10)}
    ours, theirs = shares(ours), shares(theirs)
    differences = {name: round(ours.get(name, 0) - theirs.get(name, 0), 1) for name in top}
    print(stacks_of(profile).whole_share, differences)
    assert max(map(abs, differences.values())) <= 5, differences


def test_a_build_that_is_not_understood_has_native_frames_and_a_reason():
    recorded = record("--", build("node/future.c", "-rdynamic"))
    assert recorded.folded.share("main") > 0.9
    assert "V8 99.0.0 is not that of Node.js 18 to 26" in json.dumps(recorded.stats)
