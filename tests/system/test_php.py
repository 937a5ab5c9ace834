"""PHP, in a container: plain, with opcache, and with each of its JITs."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import tools
from support.paths import ROOT
from support.program import CONTAINER, record
from support.scripts import Profile, at_marks, check_no_stale_names, check_whole_recursion, script
from support.tools import conda, missing, need

RELEASES = ["8.0", "8.1", "8.5"]
OPCACHE = ["opcache.enable_cli=1", "opcache.file_update_protection=0"]
JIT = [*OPCACHE, "opcache.jit_buffer_size=16M"]
MODES = {
    "plain": [],
    "opcache": OPCACHE,
    "tracing": [*JIT, "opcache.jit=tracing"],
    "function": [*JIT, "opcache.jit=function"],
}
EXTENDED = [f"{version} {mode}" for version in RELEASES for mode in ("plain", "tracing")]
BUILDS = [f"debian {mode}" for mode in MODES]
BUILDS += [pytest.param(build, marks=pytest.mark.extended) for build in [*EXTENDED, "8.5 function"]]


def prefix_of(version):
    need("php")
    return Path("/usr") if version == "debian" else conda(f"php={version}")


def options(version, mode):
    # conda-forge has no php.ini to load opcache, which is built in only from 8.5.
    load = ["zend_extension=opcache"] if MODES[mode] and version in ("8.0", "8.1") else []
    return [f"-d{setting}" for setting in load + MODES[mode]]


@pytest.fixture(scope="module")
def cases():
    return script("cases.php")


def run(build, *arguments):
    version, mode = build.split()
    php = prefix_of(version) / "bin/php"
    return Profile("--", *CONTAINER, php, *options(version, mode), *arguments)


@pytest.fixture(scope="module", params=BUILDS)
def tour(request, cases):
    return run(request.param, cases, "names", "generators", "deep")


@pytest.mark.parametrize("build", BUILDS)
def test_a_chain_has_its_files_and_lines(build, cases):
    profile = run(build, cases, "chain=0.8")
    # PHP has one thread, which also starts it and shuts it down.
    profile.samples = [
        sample
        for sample in profile.samples
        if {"zend_execute", "{main}"} & set(sample.functions)
        or "incomplete" in str(sample.functions)
    ]
    chain = at_marks(cases, "Shop\\Till::outer", "Shop\\Till::middle", "Shop\\Till::inner")
    thread = profile.located(cases)
    assert thread.share(*chain) >= 0.95, thread
    assert profile.folded().whole_share >= 0.95, profile.folded()
    if "plain" in build:
        assert thread.share(*at_marks(cases, "Shop\\spin")) >= 0.9, thread


def test_closures_and_internal_functions_are_named(tour):
    names = tour.folded().through("Shop\\names", "Shop\\spin")
    assert names.share("{main}", "Shop\\Till::größe", "array_map", "zend_call_function") >= 0.95
    closures = [name for name in names.names if "{closure" in name]
    assert len(closures) == 1 and closures[0].startswith("Shop\\Till::")
    assert names.share("zend_call_function", closures[0], "Shop\\spin") >= 0.95, names
    assert names.share("execute_ex") <= 0.05


def test_generators_lie_under_what_resumed_them(tour):
    inside = tour.folded().through("Shop\\produce")
    assert inside.share("Shop\\generators", "zend_generator_resume", "Shop\\produce") >= 0.95, (
        inside
    )


def test_a_deep_recursion_is_whole(tour):
    check_whole_recursion(tour.folded(), "Shop\\recurse", "Shop\\spin")


def test_a_fiber_has_its_own_stack(cases):
    fiber = run("debian plain", cases, "spin", "fibers").folded().through("Shop\\in_fiber")
    assert fiber.share("zend_call_function", "Shop\\in_fiber", "Shop\\spin") >= 0.95, fiber
    assert fiber.share("{main}") == 0
    assert fiber.whole_share >= 0.95, fiber


def test_the_version_is_not_the_engines_when_php_is_first_seen_starting(cases):
    extension = tools.build("scripts/slow_start.c", "-shared", "-fPIC", name="slow_start.so")
    recorded = record("--", need("php"), "-n", f"-dextension={extension}", cases, "chain=0.6")
    (runtime,) = recorded.stats["runtimes"]
    assert runtime["runtime"].startswith("PHP 8."), runtime


def serve(directory, cases, settings, query, requests):
    """An FPM pool whose workers come and go, under four clients."""
    fpm = next(Path("/usr/sbin").glob("php-fpm*"), None) or missing("php-fpm")
    address, configuration = directory / "socket", directory / "fpm.conf"
    configuration.write_text(
        f"error_log = /dev/stderr\n[pool]\nuser = nobody\ngroup = nogroup\nlisten = {address}\n"
        "pm = static\npm.max_children = 4\npm.max_requests = 40\n"
    )
    request = f"REQUEST_METHOD=GET SCRIPT_FILENAME={cases} QUERY_STRING={query}"
    commands = f"""
        {fpm} -F -O -y {configuration} {" ".join(settings)} &
        until [ -S {address} ]; do kill -0 $! || exit; sleep 0.05; done
        seq {requests} | xargs -P4 -I@ env {request} {need("cgi-fcgi")} -bind -connect {address}
        kill -QUIT $!; wait"""
    folded = Profile("--", "sh", "-c", commands).folded()
    return folded.where(lambda stack: stack[0].startswith("php-fpm"))


@pytest.mark.parametrize("mode", ["opcache", "tracing"])
def test_a_pool_under_load_is_whole(mode, cases, tmp_path):
    pool = serve(tmp_path, cases, options("debian", mode), "", 200)
    assert pool.whole_share >= 0.98, pool.where(lambda stack: "incomplete" in stack[1])
    running = pool.through("zend_execute")
    assert running.share("{main}") >= 0.95, running
    assert running.through("usort").share("{main}", "Shop\\page", "usort") >= 0.95, running


def test_one_requests_names_never_go_to_the_next(cases, tmp_path):
    check_no_stale_names(serve(tmp_path, cases, ["-dopcache.enable=0"], "reuse=@", 150))


@pytest.mark.extended
@pytest.mark.parametrize("version", RELEASES)
def test_the_table_of_offsets_agrees_with_the_headers(version):
    tool, include = ROOT / "tools/php_offsets.py", prefix_of(version) / "include/php"
    row = subprocess.check_output([sys.executable, "-B", tool, include])
    assert row in (ROOT / "daemon/runtime/php/versions.inc").read_bytes()
