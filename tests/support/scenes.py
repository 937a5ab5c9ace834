"""Profiles of the Java and .NET workloads, which play each scene on a thread of that name."""

import json
import subprocess
import tempfile
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path

from support.paths import HOSTPROF
from support.pprof import Pprof, fold_by_thread
from support.program import CONTAINER, running, wait_for

FEWEST_SAMPLES = 30
# Names are read from the live process, and these live for a second. On a crowded machine hostprof
# needs a better priority than they have to get the CPU time that an idle one would give it.
HEAD_START = 10
IDLE_LOOKS = 4


@dataclass
class Scenes:
    profile: Pprof
    stats: dict

    def stacks(self, test=lambda sample: True):
        return fold_by_thread(filter(test, self.profile.samples))

    def thread(self, name):
        stacks = self.stacks().of(name)
        assert stacks.total >= FEWEST_SAMPLES, self.profile.by_label("thread.name")
        return stacks

    def place(self, function):
        """The file's name and the line at which a function was seen most."""
        places = Counter()
        for sample in self.profile.samples:
            for line in sample.lines:
                if line.function == function:
                    places[Path(line.file).name, line.line] += sample.values["samples"]
        assert places, f"{function} was not seen"
        return places.most_common(1)[0][0]


def is_busy(pid):
    """Whether a thread of the process or of its children runs, or waits for the disk."""
    try:
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        children = [child for task in tasks for child in (task / "children").read_text().split()]
        tasks += [Path(f"/proc/{child}") for child in children]
        return any((task / "stat").read_text().rsplit(") ", 1)[1][0] in "RD" for task in tasks)
    except (FileNotFoundError, ProcessLookupError):
        return True


def let_go_when_idle(recorder):
    """Ends the scene "wait" once hostprof has caught up with the samples."""
    assert recorder.stdout.readline() == b"ready\n"
    busy = deque([True], maxlen=IDLE_LOOKS)
    wait_for(lambda: busy.append(is_busy(recorder.pid)) or not any(busy), "hostprof to catch up")


def record_scenes(*selection, frequency=499, meanwhile=lambda recorder: None):
    assert {"--", "-p"} & set(selection), "the host is not ours to profile"
    with tempfile.TemporaryDirectory() as scratch:
        output, stats = Path(scratch, "out.pprof"), Path(scratch, "stats.json")
        command = [HOSTPROF, "record", "-F", frequency, "-o", output, "--stats", stats, *selection]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with running("nice", "-n", -HEAD_START, *command, **pipes) as recorder:
            meanwhile(recorder)
            printed, _ = recorder.communicate()
            assert recorder.returncode == 0, printed
        return Scenes(Pprof.read(output), json.loads(stats.read_text()))


def record_command(command, **options):
    return record_scenes("--", "nice", "-n", HEAD_START, *command, **options)


def record_work(command):
    """The command ends in its scenes. Names need the process, so it stays until they are read."""
    return record_command([*command, "wait"], meanwhile=let_go_when_idle)


def record_in_container(command):
    return record_work([*CONTAINER, *command])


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
