"""Profiles of the Java and .NET workloads, which play each scene on a thread of that name."""

import json
import os
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support.folded import Folded
from support.pprof import Pprof
from support.program import CONTAINER, hostprof, running

FEWEST_SAMPLES = 30
# Names are read from the live process, and these live for a second. On a crowded machine hostprof
# needs a better priority than they have to get the CPU time that an idle one would give it.
HEAD_START = 10


@dataclass
class Scenes:
    profile: Pprof
    stats: dict

    def stacks(self, test=lambda sample: True):
        stacks = Counter()
        for sample in filter(test, self.profile.samples):
            stacks[(sample.labels.get("thread.name"), *sample.functions)] += sample.values[
                "samples"
            ]
        return Folded(stacks)

    def thread(self, name):
        stacks = self.stacks().of(name)
        assert stacks.total >= FEWEST_SAMPLES, self.profile.by_label("thread.name")
        return stacks

    def place(self, function):
        """The file's name and the line at which a function was seen most."""
        places = Counter()
        for sample in self.profile.samples:
            for line in (line for place in sample.locations for line in place.lines):
                if line.function == function:
                    places[Path(line.file).name, line.line] += sample.values["samples"]
        assert places, f"{function} was not seen"
        return places.most_common(1)[0][0]


def record_scenes(*selection, frequency=499):
    assert {"--", "-p"} & set(selection), "the host is not ours to profile"
    with tempfile.TemporaryDirectory() as scratch:
        output, stats = Path(scratch, "out.pprof"), Path(scratch, "stats.json")
        options = ["-F", frequency, "-o", output, "--stats", stats, *selection]
        hostprof("record", *options, timeout=600, preexec_fn=lambda: os.nice(-HEAD_START))
        return Scenes(Pprof.read(output), json.loads(stats.read_text()))


def record_command(command, **options):
    return record_scenes("--", "nice", "-n", HEAD_START, *command, **options)


def record_in_container(command):
    return record_command([*CONTAINER, *command])


def record_already_running(command):
    """The command plays the scene "wait", and then one that outlasts the recording."""
    with running(*CONTAINER, *command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        return record_scenes("-p", process.pid, "-d", "1500ms")


def marked_place(source, mark):
    """The file's name and the line that ends in "// line: MARK"."""
    lines = source.read_text(encoding="utf-8").splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// line: {mark}"))
    return source.name, number


def adjacent(stacks, *names):
    """The stacks in which these frames follow one another with nothing between."""
    return stacks.where(
        lambda stack: any(stack[i : i + len(names)] == names for i in range(len(stack)))
    )
