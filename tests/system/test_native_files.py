"""The file that is read is the one that runs, wherever its path now leads."""

import os
import shutil
from pathlib import Path

import pytest

from support import guest
from support.native import (
    SECONDS,
    assert_chain,
    in_own_mounts,
    library,
    loader,
    profile,
    profile_running,
    spinner,
)
from support.program import record
from support.tools import need


def assert_both_named(folded):
    for name in ("first", "second"):
        assert folded.share("main", "outer", name) > 0.4, folded


@pytest.mark.parametrize("change", ["deleted", "replaced"])
@pytest.mark.parametrize("kind", ["program", "library"])
def test_upgraded_file(tmp_path, kind, change):
    make, path = spinner if kind == "program" else library, tmp_path / "running"
    shutil.copy(make("old_build"), path)
    command = [path, 600] if kind == "program" else [loader(), "dlopen", 600, path]

    def upgrade():
        path.unlink()
        if change == "replaced":
            shutil.copy(make("new_build"), path)

    folded = profile_running(*command, meanwhile=upgrade)
    assert_chain(folded, "main", "outer", "old_build")
    assert not any("deleted" in frame for stack in folded.stacks for frame in stack)


@pytest.mark.parametrize("how", ["dlopen", "dlmopen", "memfd"])
def test_libraries_that_take_each_others_place(how):
    assert_both_named(profile(loader(), how, "0.25", library("first"), library("second")))


def test_program_started_by_the_dynamic_linker():
    maps = Path("/proc/self/maps").read_text().split()
    linker = next(word for word in maps if "/ld-linux" in word)
    assert_chain(profile(linker, spinner(), SECONDS), "main", "outer", "leaf")


def test_overlay_of_two_file_systems(tmp_path):
    script = """
        cd "$1"; mkdir lower upper merged
        mount -t tmpfs none lower; mount -t tmpfs none upper; mkdir upper/files upper/work
        cp "$2" lower/first; cp "$3" upper/files/second
        mount -t overlay none -o lowerdir=lower,upperdir=upper/files,workdir=upper/work merged
        merged/first 0.25; merged/second 0.25
    """
    assert_both_named(profile(*in_own_mounts(script, tmp_path, *map(spinner, ["first", "second"]))))


@pytest.mark.extended
def test_equal_inode_numbers_in_two_btrfs_subvolumes():
    script = """
        truncate -s 128M /tmp/disk; mkfs.btrfs -q /tmp/disk; mkdir /tmp/b
        mount -t btrfs -o loop /tmp/disk /tmp/b
        for name in first second; do
            btrfs subvolume create /tmp/b/$name; cp /usr/bin/$name /tmp/b/$name/spin
        done
        touch -r /tmp/b/first/spin /tmp/b/second/spin
        hostprof record -o out.folded -- sh -c '/tmp/b/first/spin 1; /tmp/b/second/spin 1'
    """
    files = {f"/usr/bin/{name}": spinner(name) for name in ("first", "second")}
    files |= {f"/usr/bin/{name}": need(name) for name in ("btrfs", "mkfs.btrfs")}
    result = guest.run("6.1", script, files=files, modules=["loop", "btrfs"])
    assert_both_named(result.folded("out.folded").through("main"))


def test_equal_inode_numbers_on_two_file_systems(tmp_path):
    script = """
        cd "$1"; mkdir a b; mount -t tmpfs none a; mount -t tmpfs none b
        cp "$2" a/spin; cp "$3" b/spin; touch -r a/spin b/spin
        test "$(stat -c %i a/spin)" = "$(stat -c %i b/spin)"
        a/spin 0.25; b/spin 0.25
    """
    assert_both_named(profile(*in_own_mounts(script, tmp_path, *map(spinner, ["first", "second"]))))


@pytest.mark.parametrize("between", ['rm "$1"', "true"], ids=["recreated", "overwritten"])
def test_another_program_in_the_same_inode(tmp_path, between):
    script = f'cp "$2" "$1"; "$1" 0.25; {between}; cp "$3" "$1"; "$1" 0.25'
    programs = map(spinner, ["first", "second"])
    folded = profile("sh", "-ec", script, "sh", tmp_path / "spin", *programs)
    # The first one's bytes can be gone before its frames are named, but never misread.
    assert 0.4 < folded.share("main", "outer", "second") < 0.55, folded


def test_path_that_means_another_file_outside(tmp_path):
    path = shutil.copy(spinner("outside"), tmp_path / "spin")
    script = f'mount --bind "$2" "$1"; exec "$1" {SECONDS}'
    folded = profile(*in_own_mounts(script, path, spinner("inside")))
    assert_chain(folded.of("spin"), "main", "outer", "inside")
    assert "outside" not in folded.names


def test_changed_root(tmp_path):
    shutil.copy(spinner("leaf", "-static"), tmp_path / "spin")
    assert_chain(profile("chroot", tmp_path, "/spin", SECONDS).of("spin"), "main", "outer", "leaf")


def test_file_system_detached_while_the_program_runs(tmp_path):
    script = f"""
        mount -t tmpfs none "$1"; cp "$2" "$1/spin"; cd "$1"; umount -l "$1"; exec ./spin {SECONDS}
    """
    folded = profile(*in_own_mounts(script, tmp_path, spinner())).of("spin")
    assert_chain(folded, "main", "outer", "leaf")


def test_awkward_bytes_in_the_path(tmp_path):
    path = os.fsencode(tmp_path) + b"/a b\n\xff (deleted)"
    shutil.copy(library(), path)
    folded = profile(loader(), "dlopen", SECONDS, os.fsdecode(path))
    assert_chain(folded, "main", "outer", "leaf")


def test_library_that_shrinks_after_its_first_use(tmp_path):
    script = '"$1" dlopen 0.2 "$2"; truncate -s 100 "$2"; "$3" 0.2'
    copy = shutil.copy(library("first"), tmp_path)
    folded = profile("sh", "-ec", script, "sh", loader(), copy, spinner("second"))
    assert folded.share("main", "outer", "second") > 0.4, folded
    assert folded.of("loader").share("main") > 0.9, folded


def test_file_system_can_be_unmounted_after_its_program_ends(tmp_path):
    script = """
        mount -t tmpfs none "$1"; cp "$2" "$1/spin"; "$1/spin" 0.3
        until umount "$1"; do sleep 0.2; done
    """
    folded = record("--", *in_own_mounts(script, tmp_path, spinner()), timeout=120).folded
    assert_chain(folded.of("spin"), "main", "outer", "leaf")
