"""Folded stacks, and the questions that tests ask of them."""

from collections import Counter


def holds_in_order(stack, names):
    remaining = iter(stack)
    return all(name in remaining for name in names)


class Folded:
    """`stacks` maps (process, root, ..., leaf) to a value."""

    def __init__(self, stacks):
        self.stacks = Counter(stacks)

    @classmethod
    def parse(cls, text):
        stacks = Counter()
        for line in text.splitlines():
            frames, value = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(value)
        return cls(stacks)

    @property
    def total(self):
        return sum(self.stacks.values())

    @property
    def names(self):
        return {frame for stack in self.stacks for frame in stack[1:]}

    def where(self, test):
        return Folded({stack: value for stack, value in self.stacks.items() if test(stack)})

    def of(self, process):
        return self.where(lambda stack: stack[0] == process)

    def through(self, *names):
        """The stacks that hold these frames in this order, root first."""
        return self.where(lambda stack: holds_in_order(stack[1:], names))

    def share(self, *names):
        assert self.total, "the profile is empty"
        return self.through(*names).total / self.total

    @property
    def whole(self):
        return self.where(lambda stack: not any(f.startswith("[incomplete: ") for f in stack[1:2]))

    @property
    def whole_share(self):
        assert self.total, "the profile is empty"
        return self.whole.total / self.total

    def __repr__(self):
        heaviest = self.stacks.most_common(12)
        return "\n".join(f"{';'.join(stack)[-600:]} {value}" for stack, value in heaviest)
