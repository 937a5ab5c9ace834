"""`report`, from the store and from files."""

import json
import time

import pytest

from support.daemon import daemon, launcher
from support.folded import Folded
from support.pprof import Pprof
from support.program import hostprof
from support.tools import build


@pytest.fixture(scope="module")
def history():
    """A stopped daemon that saw `early` and then `late`, and a time between the two."""
    with launcher() as shell, daemon("-p", shell.pid, "-F", 499) as running:
        shell.run(build("chain.c", name="early"), 0.2)
        running.wait_for_batches()
        running.between = time.time()
        running.wait_for_batches()
        shell.run(build("chain.c", name="late"), 0.2)
        running.stop()
        yield running


def processes(folded):
    return {stack[0] for stack in folded.through("heavy").stacks}


def test_times_and_labels_select(history):
    assert processes(history.report("--since", "1h")) == {"early", "late"}
    assert processes(history.report("--since", f"@{history.between:.3f}")) == {"late"}
    iso = (
        time.strftime("%FT%T", time.gmtime(history.between))
        + f".{int(history.between % 1 * 1000):03}Z"
    )
    assert processes(history.report("--until", iso)) == {"early"}
    assert processes(history.report("--where", "process.executable.name=ear*")) == {"early"}
    assert processes(history.report("--where", "process.executable.name!=early")) == {"late"}


def test_two_ranges_are_compared(history):
    between = f"@{history.between:.3f}"
    difference = history.report("--since", between, "--base-until", between)
    assert difference.of("late").total > 0 > difference.of("early").total


def test_a_written_profile_reads_back_and_has_no_owner(history, tmp_path):
    hostprof("report", "--store", history.store, "-o", tmp_path / "all.pb.gz")
    labels = {key for sample in Pprof.read(tmp_path / "all.pb.gz").samples for key in sample.labels}
    assert "process.pid" in labels and not any("owner" in key for key in labels)
    again = hostprof("report", tmp_path / "all.pb.gz", "--format", "folded").stdout
    assert Folded.parse(again).stacks == history.report().stacks


@pytest.mark.parametrize(
    "arguments, reason",
    [
        (["--until", "2001-01-01"], "the store spans 20"),
        (["--where", "service.name=absent"], "no cpu sample that meets --where"),
        (["-e", "heap"], "no heap sample"),
    ],
)
def test_an_empty_report_says_why(history, arguments, reason):
    assert reason in hostprof("report", "--store", history.store, *arguments).stderr


def test_files_are_merged_and_compared(tmp_path):
    for name, text in [("a", "p;f 1\np;g 2\n"), ("b", "p;f 10\r\n"), ("base", "p;g 5\n")]:
        (tmp_path / name).write_text(text)
    result = hostprof(
        "report", "a", "-", "b", "--base", "base", "--format=folded", input="q;f 4\n", cwd=tmp_path
    )
    assert Folded.parse(result.stdout).stacks == {("p", "f"): 11, ("p", "g"): -3, ("q", "f"): 4}
    hostprof("report", "a", "-e", "alloc", "-o", "bytes.pprof", cwd=tmp_path)
    result = hostprof("report", "bytes.pprof", "--format", "folded", cwd=tmp_path)
    assert Folded.parse(result.stdout).total == 3


def test_json_holds_the_difference_too(tmp_path):
    (tmp_path / "base").write_text("p;f 2\n")
    result = hostprof("report", "-", "--base", tmp_path / "base", "--format=json", input="p;f 5\n")
    assert [sample[-1] for sample in json.loads(result.stdout)["samples"]] == [3]


def test_a_comment_that_ends_in_a_number_is_no_stack():
    result = hostprof("report", "-", "--format=folded", input="# samples: 12345\n#odd;f 5\n")
    assert result.stdout == "#odd;f 5\n"


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--since", "01/02/2026"], 2, "is not a time; write one like"),
        (["--since", "1m", "--until", "5m"], 2, "is not after the start"),
        (["--where", "redis"], 2, "KEY=VALUE"),
        (["--since", "1m", "x.folded"], 2, "choose from the store"),
        (["absent.folded"], 1, "absent.folded"),
        ([], 1, "/absent"),
    ],
)
def test_mistakes_name_the_cause(arguments, status, message):
    result = hostprof("report", "--store", "/absent", *arguments, check=False)
    assert result.returncode == status and message in result.stderr
