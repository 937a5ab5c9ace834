"""What the tests of the interpreters share."""

import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from support.paths import WORKLOADS
from support.pprof import Pprof, fold_by_thread
from support.program import hostprof
from support.tools import cached, digest


def script(name):
    """A copy of a workload that any user can read."""
    source = WORKLOADS / "scripts" / name
    return cached(f"script-{digest(name, source)}", lambda to: shutil.copy(source, to)) / name


def marked_lines(path, mark):
    lines = enumerate(path.read_text().splitlines(), 1)
    return {number for number, line in lines if line.endswith(f" @{mark}")}


class Profile:
    """One `hostprof record`, with the files, lines and threads that folded stacks leave out."""

    def __init__(self, *arguments, frequency=499, **options):
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "out.pprof")
            self.result = hostprof("record", "-F", frequency, "-o", output, *arguments, **options)
            self.samples = Pprof.read(output).samples

    def folded(self, spell=lambda line: line.function):
        return fold_by_thread(self.samples, spell)

    def within(self, path):
        """Only the frames of one source file."""
        return self.folded(lambda line: line.function if line.file == str(path) else None)

    def located(self, path):
        """The same, each as FUNCTION:LINE."""
        return self.folded(
            lambda line: f"{line.function}:{line.line}" if line.file == str(path) else None
        )


def at_marks(path, *functions):
    """FUNCTION:LINE for each, where the line's mark is the last word of the function's name."""
    marks = [re.split(r"\W", function)[-1] for function in functions]
    return [
        f"{f}:{min(marked_lines(path, mark))}" for f, mark in zip(functions, marks, strict=True)
    ]


def check_whole_recursion(folded, function, leaf):
    deepest = folded.through(function, leaf)
    assert deepest.total >= 10, folded
    assert deepest.whole_share >= 0.95, deepest
    exact = deepest.where(lambda stack: stack.count(function) == 500)
    assert exact.total >= 0.95 * deepest.total, {stack.count(function) for stack in deepest.stacks}


def check_no_stale_names(folded):
    """The workloads' made_N_K calls only kept_K, and is freed as soon as it has run."""
    pairs = Counter()
    for stack, count in folded.stacks.items():
        if found := re.search(r"made_(\d+)_(\d)\b.*kept_(\d)", " ".join(stack)):
            pairs[found.groups()] += count
    assert len(pairs) >= 10, folded
    assert [pair for pair in pairs if pair[1] != pair[2]] == []
