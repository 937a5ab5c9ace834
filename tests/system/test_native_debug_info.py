"""Names from beyond the file's own symbols, and lines and inlined calls from DWARF."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.folded import Folded
from support.native import (
    SECONDS,
    assert_chain,
    in_own_mounts,
    profile,
    profile_running,
    run,
    spinner,
)
from support.paths import HOSTPROF
from support.pprof import Pprof
from support.program import hostprof, record
from support.tools import build, need

CHAIN = ("main", "outer", "leaf")
INSIDE_QSORT = re.compile(r"msort_with_tmp|qsort_r_malloc")


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]


def split(program, directory, *options):
    """A stripped copy, and its debug file."""
    stripped, debug = directory / "spin", directory / "spin.debug"
    run("objcopy", "--only-keep-debug", *options, program, debug)
    run("strip", program, "-o", stripped)
    return stripped, debug


def file_by_build_id(debug, program, directory):
    identifier = build_id(program)
    place = directory / ".build-id" / identifier[:2] / f"{identifier[2:]}.debug"
    place.parent.mkdir(parents=True)
    debug.rename(place)


def locations(tmp_path, program, *arguments, options=()):
    output = tmp_path / "out.pprof"
    hostprof("record", "-F", 999, "-o", output, *options, "--", program, *arguments)
    return [place for place in Pprof.read(output).locations if place.mapping == str(program)]


def chains(places):
    return {tuple(line.function for line in place.lines) for place in places}


def test_mini_debug_info(tmp_path):
    stripped, debug = split(spinner(), tmp_path)
    run("xz", debug)
    run("objcopy", "--add-section", f".gnu_debugdata={debug}.xz", stripped)
    assert_chain(profile(stripped, SECONDS), *CHAIN)


@pytest.mark.parametrize("place", [".", ".debug"])
def test_debug_link(tmp_path, place):
    stripped, debug = split(spinner("leaf", "-Wl,--build-id=none"), tmp_path)
    run("objcopy", f"--add-gnu-debuglink={debug}", stripped)
    (tmp_path / ".debug").mkdir()
    debug.rename(tmp_path / place / debug.name)
    assert_chain(profile(stripped, SECONDS), *CHAIN)


@pytest.mark.parametrize("identified", ["sha1", "none"])
def test_debug_file_of_another_build_is_refused(tmp_path, identified):
    stripped, debug = split(spinner("leaf", f"-Wl,--build-id={identified}"), tmp_path)
    run("objcopy", f"--add-gnu-debuglink={debug}", stripped)
    run("objcopy", "--only-keep-debug", spinner("wrong", f"-Wl,--build-id={identified}"), debug)
    folded = profile(stripped, SECONDS)
    assert folded.whole_share > 0.97 and not {"wrong", "outer"} & folded.names, folded


def test_build_id_file_inside_the_targets_root(tmp_path):
    stripped, debug = split(spinner(), tmp_path)
    file_by_build_id(debug, stripped, tmp_path / "debug")
    script = 'mount --bind "$1" /usr/lib/debug; exec "$2" 600'
    command = in_own_mounts(script, tmp_path / "debug", stripped)
    assert_chain(profile_running(*command), *CHAIN)


def test_build_id_file_on_the_host_with_unwind_data(tmp_path):
    program = spinner("leaf", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    stripped, debug = split(program, tmp_path)
    file_by_build_id(debug, stripped, tmp_path / "debug")
    folded = record("--debug-directory", tmp_path / "debug", "--", stripped, SECONDS).folded
    assert_chain(folded, *CHAIN, "spin")


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(tmp_path, method):
    program = tmp_path / "spin"
    run("objcopy", f"--compress-debug-sections={method}", spinner("leaf", "-g"), program)
    assert ("spin", "leaf") in chains(locations(tmp_path, program, "0.2"))


def test_dwarf_shared_by_dwz(tmp_path):
    programs = [shutil.copy(spinner(name, "-g"), tmp_path / name) for name in ("leaf", "other")]
    run(need("dwz"), "-m", tmp_path / "shared.debug", *programs)
    assert ("spin", "leaf") in chains(locations(tmp_path, programs[0], "0.2"))


def test_dwarf_over_the_budget_falls_back_on_symbols(tmp_path):
    program, filler = tmp_path / "spin", tmp_path / "filler"
    filler.write_bytes(bytes(64 << 20))
    run("objcopy", "--add-section", f".debug_addr={filler}", spinner("leaf", "-g"), program)
    run("objcopy", "--compress-debug-sections=zstd", program)
    filler.unlink()
    recorded = record("--", program, SECONDS)
    assert_chain(recorded.folded, *CHAIN)
    assert "spin" not in recorded.folded.names
    assert recorded.stats["counters"]["files_over_dwarf_budget"] >= 1


def test_stripped_code_keeps_its_build_id_and_offset(tmp_path):
    stripped, _ = split(spinner(), tmp_path)
    places = locations(tmp_path, stripped, "0.2")
    assert {place.build_id for place in places} == {build_id(stripped)}
    names = run("addr2line", "-fe", spinner(), *(hex(place.address) for place in places))
    assert set(CHAIN) <= set(names.split())


def without_parameters(symbols):
    return run("c++filt", "-pi", input="\n".join(symbols) + "\n").splitlines()


@pytest.mark.parametrize("toolchain", [("g++", "-gdwarf-4"), ("clang++-16", "-gdwarf-5")], ids=str)
def test_lines_and_inlines_agree_with_llvm_symbolizer(tmp_path, toolchain):
    program = build("native/words.cpp", toolchain[1], compiler=toolchain[0])
    places = locations(tmp_path, program, "0.6")
    places = [place for place in places if not place.lines[0].function.endswith("@plt")]
    command = [need("llvm-symbolizer-16"), "--output-style=JSON", "--no-demangle", "-e", program]
    answers = json.loads(run(*command, *(hex(place.address) for place in places)))
    assert len(places) > 50 and max(len(place.lines) for place in places) >= 5
    for place, answer in zip(places, answers, strict=True):
        frames = answer["Symbol"]
        names = without_parameters(frame["FunctionName"] for frame in frames)
        assert [line.function for line in place.lines] == names
        for line, frame in zip(place.lines, frames, strict=True):
            assert line.line == frame["Line"], (place, frames)
            assert not line.line or Path(line.file).resolve() == Path(frame["FileName"]).resolve()


def test_libc_is_named_from_libc6_dbg():
    folded = profile(build("native/sorter.c"), SECONDS)
    assert_chain(folded, "__libc_start_call_main", "main", "sort")
    assert any(INSIDE_QSORT.match(name) for name in folded.names), folded


@pytest.mark.parametrize("served", [True, False])
def test_libc_is_named_from_debuginfod(tmp_path, served):
    sorter = build("native/sorter.c")
    identifier = build_id(re.search(r"=> (\S+libc\.so\S*)", run("ldd", sorter))[1])
    (tmp_path / "served").mkdir()
    if served:
        debug = f"/usr/lib/debug/.build-id/{identifier[:2]}/{identifier[2:]}.debug"
        shutil.copy(debug, tmp_path / "served")
    script = f"""
        cd "$1"; shift
        ip link set lo up
        mount -t tmpfs none /usr/lib/debug
        {need("debuginfod")} -F -p 8002 -d :memory: -c 1 served 2>server.log &
        trap "kill $!" EXIT
        until curl -sf http://127.0.0.1:8002/{f"buildid/{identifier}/debuginfo" if served else ""} \
            -o /dev/null; do sleep 0.1; done
        "$@" record -o out.folded --debuginfod http://127.0.0.1:8002 --debuginfod-cache cache \
            -- {sorter} {SECONDS}
    """
    command = ["unshare", "--net", *in_own_mounts(script, tmp_path, HOSTPROF)]
    run(*command, env={"PATH": os.environ["PATH"]}, timeout=120)
    folded = Folded.parse((tmp_path / "out.folded").read_text())
    assert_chain(folded, "main", "sort")
    assert any(INSIDE_QSORT.match(name) for name in folded.names) == served, folded
