"""Whatever built a file and however it is laid out, its stacks are whole and rightly named."""

import platform
import re
import struct

import pytest

from support.native import SECONDS, assert_chain, library, loader, profile, run, spinner
from support.paths import WORKLOADS
from support.program import record
from support.tools import build, cached, digest, need

CHAIN = ("main", "outer", "leaf")
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86 code")

BUILDS = {
    "bfd": ("gcc", "-fuse-ld=bfd"),
    "gold": ("gcc", "-fuse-ld=gold"),
    "lld": ("clang-16", "-fuse-ld=lld-16"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "no-pie": ("gcc", "-no-pie"),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "large-pages": ("gcc", "-Wl,-z,max-page-size=0x200000,-z,noseparate-code"),
    "no-build-id": ("gcc", "-Wl,--build-id=none"),
    "no-search-table": ("gcc", "-Wl,--no-eh-frame-hdr"),
    "debug-frame": ("gcc", "-g", "-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
    "frame-pointers": ("gcc", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"),
    "two-code-segments": (
        "gcc",
        '-DPLACE=__attribute__((section(".hot")))',
        "-Wl,--section-start=.hot=0x3456780",
    ),
}


@pytest.mark.parametrize("how", BUILDS)
def test_toolchains_and_layouts(how):
    compiler, *flags = BUILDS[how]
    assert_chain(profile(spinner("leaf", *flags, compiler=compiler), SECONDS), *CHAIN)


def test_prelinked_library():
    prelinked = library("leaf", "-Wl,-Ttext-segment=0x10000000")
    assert_chain(profile(loader(), "dlopen", SECONDS, prelinked), *CHAIN)


@x86_only
def test_bolt(tmp_path):
    original = spinner("leaf", "-Wl,--emit-relocs", "-no-pie")
    run(need("llvm-bolt-16"), original, "-o", tmp_path / "bolted", "--lite=0")
    assert_chain(profile(tmp_path / "bolted", SECONDS), *CHAIN)


def test_no_section_headers(tmp_path):
    content = bytearray(library().read_bytes())
    struct.pack_into("<Q", content, 0x28, 0)
    struct.pack_into("<HH", content, 0x3C, 0, 0)
    (tmp_path / "bare.so").write_bytes(content)
    assert_chain(profile(loader(), "dlopen", SECONDS, tmp_path / "bare.so"), "main", "outer")


def test_stripped_function_has_one_label_and_not_its_neighbours_name(tmp_path):
    symbols = run("nm", library())
    start = int(re.search(r"(\w+) t leaf\n", symbols)[1], 16)
    run("strip", library(), "-o", tmp_path / "bare.so")
    folded = profile(loader(), "dlopen", SECONDS, tmp_path / "bare.so")
    assert_chain(folded, "main", "outer", f"bare.so+{start:#x}")


def test_code_without_unwind_data_keeps_its_leaf_and_invents_nothing():
    bare = library("leaf", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    folded = profile(loader(), "dlopen", SECONDS, bare)
    assert folded.share("leaf") > 0.9, folded
    assert folded.through("leaf").whole.total == folded.through(*CHAIN).whole.total, folded


@pytest.mark.parametrize("how", ["ends_in_call", "realigned", "large_frame"])
def test_awkward_frames(how):
    assert_chain(profile(build("native/awkward.c"), how, SECONDS), "main", how, "leaf")


@x86_only
def test_coroutine_has_a_stack_of_its_own():
    folded = profile(build("native/awkward.c"), "coroutine", SECONDS)
    assert_chain(folded, "__start_context", "coroutine", "leaf")
    assert not folded.through("main", "coroutine").total, folded


@pytest.mark.parametrize("depth", [100, 1000])
def test_deep_stack_is_whole(depth):
    folded = profile(build("native/awkward.c"), depth, SECONDS)
    assert_chain(folded, "main", *["recurse"] * (depth + 1), "leaf")


def test_deeper_stack_keeps_its_leaf_and_is_marked():
    folded = profile(build("native/awkward.c"), 10000, SECONDS)
    assert folded.share(*["recurse"] * 900, "leaf") > 0.9, folded
    assert folded.through("leaf").whole.total == 0, folded


@x86_only
@pytest.mark.parametrize("linking", ["-static", "-pie"])
@pytest.mark.parametrize("how", ["thread", "handler"])
def test_musl(linking, how):
    program = build("native/awkward.c", linking, compiler="musl-gcc")
    assert_chain(profile(program, how, SECONDS), how, "leaf")


@x86_only
def test_walks_pass_through_musl():
    program = build("native/sorter.c", compiler="musl-gcc")
    assert_chain(profile(program, SECONDS), "main", "sort")


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust(flags):
    source = WORKLOADS / "native" / "chain.rs"
    command = [need("/usr/bin/rustc"), "-O", *flags, source, "--out-dir"]
    built = cached(f"rust-{digest(source, *flags)}", lambda to: run(*command, to))
    leaf = "<chain::work::Spinner>::leaf" if flags else "chain::work::Spinner::leaf"
    assert_chain(profile(built / "chain"), "chain::main", "chain::work::outer", leaf)


@x86_only
def test_32_bit_process_is_counted_with_a_reason():
    program = build("native/spin32.s", "-m32", "-nostdlib", "-static")
    try:
        run(program)
    except OSError as error:
        pytest.skip(f"this kernel runs no 32-bit programs: {error}")
    folded = profile(program).of("spin32")
    assert folded.total > 20, folded
    assert folded.where(lambda stack: "32 bit" in stack[1]).total > 0.9 * folded.total, folded


PARTS = [f"part{number}" for number in range(100)]


def write_large_program(directory):
    """500,000 functions of six unwind rows each; main calls one in each hundredth of them."""
    (directory / "many.s").write_text(r"""
        .macro function
        .globl f\@
        .type f\@, @function
        f\@: .cfi_startproc
        .rept 5
        push %rax
        .cfi_adjust_cfa_offset 8
        .endr
        call *%rdi
        add $40, %rsp
        .cfi_adjust_cfa_offset -40
        ret
        .cfi_endproc
        .size f\@, . - f\@
        .endm
        .rept 5000
        function
        .endr
        .section .note.GNU-stack, "", @progbits
    """)
    run("as", "many.s", "-o", "many.o", cwd=directory)
    for part in PARTS:
        run("objcopy", f"--prefix-symbols={part}_", "many.o", f"{part}.o", cwd=directory)
    called = [f"{part}_f0" for part in PARTS]
    (directory / "main.c").write_text(f"""
        #include "spin.h"
        void {", ".join(f"{name}(void (*)(void))" for name in called)};
        FRAME void leaf(void) {{ spin(0.01); }}
        FRAME int main(void) {{ {"".join(f"{name}(leaf);" for name in called)} }}
    """)
    inputs = ["main.c", *(f"{part}.o" for part in PARTS)]
    run("gcc", "-O2", "-fuse-ld=mold", "-I", WORKLOADS, *inputs, "-o", "large", cwd=directory)


@x86_only
def test_three_million_rows_and_half_a_million_symbols():
    program = cached("large-program", write_large_program) / "large"
    recorded = record("--", program)
    folded, memory = recorded.folded, recorded.stats["memory"]
    assert_chain(folded, "main", "leaf")
    assert {f"{part}_f0" for part in PARTS} <= folded.names
    assert not any(recorded.stats["samples"]["lost"].values()), recorded.stats
    assert memory["resident_bytes"] + memory["kernel_bytes"] < 128 << 20
