"""Debian's packages of any suite and architecture, unpacked without being installed."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from support.tools import cached, missing, need


def mirror(label):
    """This machine's own mirror of the archive with that label."""
    if chosen := os.environ.get("HOSTPROF_TEST_MIRROR"):
        return f"{chosen}/{label.lower()}"
    listed = subprocess.check_output(
        [need("apt-get"), "indextargets", "--format", "$(REPO_URI)", f"Label: {label}"], text=True
    ).split()
    return listed[0] if listed else missing("a Debian mirror (set HOSTPROF_TEST_MIRROR)")


def sources(suite):
    key = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    return [
        f"deb {key} {mirror('Debian')} {suite} main",
        f"deb {key} {mirror('Debian-Security')} {suite}-security main",
    ]


class Archive:
    """apt with a state of its own, in which nothing is installed."""

    def __init__(self, suite, architecture):
        self.scratch = tempfile.TemporaryDirectory()
        self.state = state = Path(self.scratch.name)
        for directory in ("lists/partial", "archives/partial", "parts"):
            (state / directory).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text("\n".join(sources(suite)) + "\n")
        settings = {
            "Dir::State::Lists": state / "lists",
            "Dir::State::status": state / "status",
            "Dir::State::extended_states": state / "extended_states",
            "Dir::Cache": state,
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "parts",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
            "Acquire::Retries": 3,
            "Acquire::Languages": "none",
            "Acquire::Check-Valid-Until": "false",
        }
        self.options = [f"-o{key}={value}" for key, value in settings.items()]
        self.apt("apt-get", "update", "--error-on=any")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.scratch.cleanup()

    def apt(self, program, *arguments):
        return subprocess.check_output(
            [program, *self.options, *arguments], cwd=self.state / "archives", text=True
        )

    def unpack(self, directory, *packages, dependencies=True):
        if dependencies:
            self.apt("apt-get", "install", "-dy", "--no-install-recommends", *packages)
        else:
            self.apt("apt-get", "download", *packages)
        for package in (self.state / "archives").glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, directory], check=True)
            package.unlink()


def kernel(suite, architecture, metapackage):
    """The unpacked kernel package that a metapackage now stands for."""

    def fetch(directory):
        with Archive(suite, architecture) as archive:
            depends = archive.apt("apt-cache", "depends", metapackage)
            package = re.search(r"Depends: (linux-image-\S+)", depends)[1]
            archive.unpack(directory, package, dependencies=False)
        if not (directory / "lib").exists():
            (directory / "lib").symlink_to("usr/lib")

    return cached(f"{metapackage}-{suite}", fetch)
