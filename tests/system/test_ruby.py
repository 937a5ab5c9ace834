"""Ruby, in a container, with and without YJIT."""

import shutil
import subprocess

import pytest

from support.program import CONTAINER, record
from support.scripts import Profile, at_marks, check_no_stale_names, check_whole_recursion, script
from support.tools import cached, conda, digest, need

RELEASES = ["3.1", "3.2", "3.3", "3.4", "4.0"]
TOUR = ["chain=0.3", "names", "deep", "fibers", "long", "reuse=0.2"]
# conda-forge's 3.2 is built without YJIT.
EXTENDED = [*RELEASES, "3.3 --yjit", "3.4 --yjit", "4.0 --yjit", "3.4-stripped --yjit"]
BUILDS = [
    "debian",
    "debian --yjit",
    *(pytest.param(b, marks=pytest.mark.extended) for b in EXTENDED),
]


def stripped(prefix):
    """A directory with libruby as distributions ship it: without a symbol table."""
    library = (prefix / "lib/libruby.so").resolve()

    def strip(directory):
        subprocess.run([need("strip"), "-o", directory / "libruby.so", library], check=True)

    return cached(f"libruby-{digest(library)}", strip) / "libruby.so"


def interpreter(build):
    name, *flags = build.split()
    if name == "debian":
        need("ruby")
        return ["/usr/bin/ruby", *flags]
    version, _, variant = name.partition("-")
    prefix = conda(f"ruby={version}")
    preload = ["env", f"LD_PRELOAD={stripped(prefix)}"] if variant else []
    return [*preload, prefix / "bin/ruby", *flags]


@pytest.fixture(scope="module")
def cases():
    return script("cases.rb")


@pytest.fixture(scope="module", params=BUILDS)
def tour(request, cases):
    return Profile("--", *CONTAINER, *interpreter(request.param), cases, *TOUR)


def test_a_chain_has_its_files_and_lines(tour, cases):
    chain = at_marks(
        cases, "Shop::Till#outer", "Shop::Till#middle", "Shop::Till#inner", "Object#spin"
    )
    thread = tour.located(cases).of("chain")
    assert thread.share(*chain) >= 0.95, thread
    assert tour.folded().of("chain").whole_share >= 0.95, tour.folded().of("chain")


def test_classes_blocks_and_c_methods_are_named_as_in_a_backtrace(tour):
    names = tour.folded().through("Object#names", "Object#spin")
    expected = [
        "<main>",
        "Shop::Till.open",
        "Enumerable#each_slice",
        "block in Shop::Till.open",
        "Array#each_index",
        "rb_yield",
        "block (2 levels) in Shop::Till.open",
        "Shop::Priced#price",
        "Shop.größe",
    ]
    assert names.share(*expected) >= 0.95, names
    assert names.share("rb_vm_exec") <= 0.05


def test_a_deep_recursion_is_whole(tour):
    check_whole_recursion(tour.folded(), "Object#recurse", "Object#spin")


def test_a_fiber_has_its_own_stack(tour):
    fiber = tour.folded().through("Object#in_fiber")
    assert fiber.share("block in Object#fibers", "Object#in_fiber") == 1
    assert fiber.share("<main>") == 0
    assert fiber.whole_share >= 0.95, fiber


def test_a_line_far_into_a_method(tour):
    lines = tour.folded(lambda line: line.file == "long.rb" and f"{line.function}:{line.line}")
    assert lines.where(lambda stack: stack[1:]).share("Object#long:302") >= 0.9, lines


def test_freed_or_moved_code_leaves_no_stale_name(tour):
    check_no_stale_names(tour.folded())


@pytest.mark.parametrize(
    "build", ["debian", pytest.param("3.4 --yjit", marks=pytest.mark.extended)]
)
def test_rdoc_is_whole(build, tmp_path):
    ruby = interpreter(build)
    find = 'require "optparse"; puts $LOADED_FEATURES.grep(/optparse.rb/)'
    shutil.copy(subprocess.check_output([*ruby, "-e", find], text=True).strip(), tmp_path)
    document = 'require "rdoc/rdoc"; RDoc::RDoc.new.document(%w[-q optparse.rb])'
    folded = record("--", *ruby, "-e", document, cwd=tmp_path).folded
    assert folded.whole_share >= 0.98, folded.where(lambda stack: "incomplete" in stack[1])
    assert folded.share("<main>", "RDoc::RDoc#document") >= 0.5, folded
