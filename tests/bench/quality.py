"""How much of a profile is whole and named."""

import re
from dataclasses import dataclass

from bench.table import percent

# perf marks no stack as cut short; it is whole when it gets as far as main or a thread's start.
ENTRY = re.compile(r" (_start|main|__libc_start\w*|_?_?clone3?|start_thread|_dl_start\w*)\b")


@dataclass
class Quality:
    samples: int = 0
    whole: int = 0
    frames: int = 0
    named: int = 0

    @classmethod
    def of_hostprof(cls, stats):
        samples = stats["samples"]
        whole = samples["stored"] - sum(samples["incomplete"].values())
        named = samples["frames"] - samples["unnamed_frames"]
        return cls(samples["taken"], whole, samples["frames"], named)

    @classmethod
    def of_perf(cls, text):
        quality = cls()
        for sample in filter(str.strip, text.split("\n\n")):
            frames = sample.strip().splitlines()[1:]
            quality.samples += 1
            quality.whole += any(ENTRY.search(frame) for frame in frames[-4:])
            quality.frames += len(frames)
            quality.named += sum(frame.split()[1] != "[unknown]" for frame in frames)
        return quality

    def cells(self):
        return self.samples, percent(self.whole, self.samples), percent(self.named, self.frames)
