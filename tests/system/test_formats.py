"""The files that hostprof writes, as the official decoders read them."""

import json
import re

import pytest

from support import peers
from support.folded import Folded
from support.pprof import Pprof
from support.program import hostprof
from support.tools import build


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "chain.pb.gz"
    hostprof("record", "-F", 499, "-o", path, "--", build("chain.c"), 0.5)
    return path


def test_every_format_tells_the_same_story(recorded):
    profile = Pprof.read(recorded)
    folded = Folded.parse(hostprof("report", recorded, "--format", "folded").stdout)
    summary = hostprof("report", recorded).stdout

    assert profile.total("cpu") == profile.total("samples") * profile.period
    assert folded.total == profile.total("samples") > 100
    assert folded.of("chain").share("main", "outer", "middle", "heavy") > 0.5
    assert f"cpu: {folded.total} samples" in summary
    assert re.search(rf" {folded.through('heavy').total}  heavy\n", summary)
    assert not any(text.startswith("hostprof.owner.") for text in profile.strings)


@pytest.mark.extended
def test_the_pprof_tool_reads_our_file(recorded):
    profile = Pprof.read(recorded)
    heavy = sum(s.values["samples"] for s in profile.samples if "heavy" in s.functions)
    top = peers.run("pprof", "-top", "-sample_index=samples", recorded)

    assert "File: chain" in top
    assert f"of {profile.total()} total" in top
    assert re.search(rf" {heavy} +[\d.]+%  heavy\n", top)
    assert "process.pid" in peers.run("pprof", "-tags", recorded)


@pytest.mark.extended
def test_we_read_what_the_pprof_tool_merged(recorded, tmp_path):
    peers.run("pprof", "-proto", "-output", tmp_path / "twice.pb.gz", recorded, recorded)
    theirs = hostprof("report", tmp_path / "twice.pb.gz", "--format", "folded").stdout

    assert theirs == hostprof("report", recorded, recorded, "--format", "folded").stdout
    assert Folded.parse(theirs).total == 2 * Pprof.read(recorded).total()


@pytest.mark.extended
def test_the_collector_reads_our_otlp_file(recorded, tmp_path):
    hostprof("report", recorded, "-o", tmp_path / "chain.otlp")
    profiles = json.loads(peers.run("otlp", tmp_path / "chain.otlp"))

    assert peers.totals(profiles) == {"samples/count": Pprof.read(recorded).total()}
    assert {profile["period_type"] for profile in profiles} == {"cpu/nanoseconds"}
    assert any("heavy" in sample["stack"] for p in profiles for sample in p["samples"])
