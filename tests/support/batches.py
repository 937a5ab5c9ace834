"""Writes batches as docs/store.md describes them, to give a daemon a backlog of known content."""

import ctypes
import struct
from dataclasses import dataclass, field

SECOND = 10**9
CPU_PERIOD = 10**7
BUILD_ID = "00112233445566778899aabbccddeeff"


@dataclass
class Sample:
    stack: list  # function names, root first
    event: str = "cpu"
    count: int = 1
    value: int = CPU_PERIOD
    process: dict = field(default_factory=lambda: {"service.name": "web", "process.name": "web"})
    thread: dict = field(default_factory=dict)


class Table(dict):
    def __missing__(self, entry):
        self[entry] = len(self)
        return self[entry]


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def zigzag(number):
    return number * 2 if number >= 0 else -number * 2 - 1


def runs(table, stride):
    numbers, last = [len(table) - 1], [0] * stride
    for entry in list(table)[1:]:
        numbers.append(len(entry) // stride)
        for place, number in enumerate(entry):
            numbers.append(zigzag(number - last[place % stride]))
            last[place % stride] = number
    return varints(*numbers)


def encode(samples, start_ns, duration_ns):
    """Every function has one location, in one file."""
    strings, functions = Table({"": 0}), Table({(0, 0): 0})
    stacks, label_sets, events = Table({(): 0}), Table({(): 0}), Table()
    mappings = [(0, 0), (strings["/bin/app"], strings[BUILD_ID])]

    def label_set(labels):
        pairs = sorted((strings[key], strings[value]) for key, value in labels.items())
        return label_sets[sum(pairs, ())]

    rows, last_stack = [], 0
    for sample in samples:
        period = CPU_PERIOD if sample.event == "cpu" else 0
        stack = stacks[tuple(functions[strings[name], 0] - 1 for name in reversed(sample.stack))]
        rows += [events[strings[sample.event], period], zigzag(stack - last_stack)]
        rows += [label_set(sample.process), label_set(sample.thread), zigzag(sample.count)]
        rows.append(zigzag(sample.value - sample.count * period))
        last_stack = stack
    locations = [varints(16 * n, 1, 0, 1, zigzag(1), 0) for n in range(1, len(functions))]
    return b"".join(
        [varints(1, start_ns, duration_ns, len(samples), 0, len(strings) - 1)]
        + [text.encode() + b"\0" for text in list(strings)[1:]]
        + [runs(mappings, 2), runs(functions, 2), varints(len(locations)), *locations]
        + [runs(stacks, 1), runs(label_sets, 2), varints(len(events), *sum(events, ()))]
        + [varints(len(samples), *rows)]
    )


def compress(content):
    zstd, size = ctypes.CDLL("libzstd.so.1"), ctypes.c_size_t
    room = ctypes.create_string_buffer(2 * len(content) + 1024)
    written = zstd.ZSTD_compress(room, size(len(room)), content, size(len(content)), 1)
    return room.raw[:written]


def checksum(content):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    return xxh3(content, ctypes.c_size_t(len(content)))


def write_batch(store, number, start_s, samples):
    """A batch of one second."""
    rest = struct.pack("<4sIQQQ", b"HPRF", 1, number, start_s * SECOND, SECOND)
    rest += compress(encode(samples, start_s * SECOND, SECOND))
    path = store / f"{number:012}-{start_s}-{start_s + 2}.batch"
    store.mkdir(parents=True, exist_ok=True)
    path.write_bytes(struct.pack("<IIQ", 0x184D2A50, 40, checksum(rest)) + rest)
    return path


def rewind(store, *backends):
    """Makes these backends start at the first batch, not at the present."""
    for name in backends:
        (store / f"{name}.cursor").write_text(f"{1:020} {0:010} {0:010}\n")
