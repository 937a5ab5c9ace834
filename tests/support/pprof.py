"""Reads pprof files, for tests that need what folded stacks leave out."""

import gzip
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from support.folded import Folded


def varint(data, position):
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value, position


class Message:
    """A protobuf message whose fields are varints or bytes."""

    def __init__(self, data):
        self.fields = defaultdict(list)
        position = 0
        while position < len(data):
            tag, position = varint(data, position)
            value, position = varint(data, position)
            if tag & 7 == 2:
                value, position = data[position : position + value], position + value
            else:
                assert tag & 7 == 0, "pprof has no other wire type"
            self.fields[tag >> 3].append(value)

    def __getitem__(self, field):
        return self.fields[field][-1] if self.fields[field] else 0

    def messages(self, field):
        return [Message(data) for data in self.fields[field]]

    def numbers(self, field):
        for item in self.fields[field]:
            if isinstance(item, int):
                yield item
                continue
            position = 0
            while position < len(item):
                value, position = varint(item, position)
                yield value - (1 << 64) if value >> 63 else value


class Line(NamedTuple):
    function: str
    file: str
    line: int


class Location(NamedTuple):
    address: int  # the offset in the mapping's file
    mapping: str  # that file's path
    build_id: str
    lines: tuple  # innermost first


@dataclass
class Sample:
    locations: list  # leaf first
    values: dict  # by sample type: "samples", "cpu", "off_cpu", "alloc_space", ...
    labels: dict

    @property
    def lines(self):
        """Leaf first, with the inlined ones."""
        return [line for place in self.locations for line in place.lines]

    @property
    def functions(self):
        """Root first."""
        return [line.function for line in reversed(self.lines)]


def fold_by_thread(samples, spell=lambda line: line.function):
    """Stacks that start with the thread's name. spell() gives None to leave a frame out."""
    stacks = Counter()
    for sample in samples:
        frames = filter(None, map(spell, reversed(sample.lines)))
        stacks[(sample.labels.get("thread.name"), *frames)] += sample.values["samples"]
    return Folded(stacks)


class Pprof:
    def __init__(self, data):
        profile = Message(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        self.strings = strings = [text.decode() for text in profile.fields[6]]
        self.units = {strings[kind[1]]: strings[kind[2]] for kind in profile.messages(1)}
        self.start_ns, self.duration_ns, self.period = profile[9], profile[10], profile[12]
        files = {m[1]: (strings[m[5]], strings[m[6]]) for m in profile.messages(3)}
        functions = {f[1]: (strings[f[2]], strings[f[4]]) for f in profile.messages(5)}
        locations = {
            place[1]: Location(
                place[3],
                *files.get(place[2], ("", "")),
                tuple(Line(*functions[line[1]], line[2]) for line in place.messages(4)),
            )
            for place in profile.messages(4)
        }
        self.locations = list(locations.values())
        self.samples = [
            Sample(
                [locations[number] for number in sample.numbers(1)],
                dict(zip(self.units, sample.numbers(2), strict=True)),
                {strings[label[1]]: strings[label[2]] for label in sample.messages(3)},
            )
            for sample in profile.messages(2)
        ]

    @classmethod
    def read(cls, path):
        return cls(Path(path).read_bytes())

    def total(self, kind="samples"):
        return sum(sample.values[kind] for sample in self.samples)

    def by_label(self, key, kind="samples"):
        """The totals for each value of a label; None stands for its absence."""
        totals = Counter()
        for sample in self.samples:
            totals[sample.labels.get(key)] += sample.values[kind]
        return totals
