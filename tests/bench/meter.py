"""What a profiler costs, measured from outside in the same way for each."""

import contextlib
import os
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from support import bpf, cgroups

RING_BUFFER = 27
POLL_SECONDS = 0.25


@contextlib.contextmanager
def counting_bpf_time():
    """The kernel times BPF programs for as long as this descriptor is open."""
    fd = bpf.descriptor(bpf.ENABLE_STATS, 0)
    try:
        yield
    finally:
        os.close(fd)


@dataclass
class Usage:
    process_seconds: float  # user and system time of all of its processes
    bpf_seconds: float
    bpf_runs: int

    @property
    def seconds(self):
        return self.process_seconds + self.bpf_seconds

    def __sub__(self, other):
        return Usage(*(a - b for a, b in zip(astuple(self), astuple(other), strict=True)))


def add_resident(pid, shared):
    """Gives a process's anonymous bytes, and notes in `shared` those of the files that it maps."""
    anonymous = 0
    for line in Path(f"/proc/{pid}/smaps").read_text(errors="replace").splitlines():
        words = line.split()
        if not words[0].endswith(":"):
            # Maps are counted whole elsewhere; perf's rings all have one inode.
            is_map = words[-1] == "anon_inode:bpf-map"
            key = (pid, words[0]) if "anon_inode:" in line else tuple(words[2:5])
        elif words[0] == "Rss:":
            resident = int(words[1]) * 1024
        elif words[0] == "Anonymous:" and not is_map:
            anonymous += int(words[1]) * 1024
            shared[key] = max(shared.get(key, 0), resident - int(words[1]) * 1024)
    return anonymous


def map_bytes(info):
    """Older kernels leave a ring's pages out of `memlock`."""
    return max(info["memlock"], info["max_entries"] if info["map_type"] == RING_BUFFER else 0)


class Meter:
    """Watches the processes in a cgroup. Memory is their resident pages, each once, and maps."""

    def __init__(self, directory):
        self.directory = directory
        self.programs = {}  # held open, so that they can be read after their owner's exit
        self.memory = self.peak_memory = self.descriptors = 0

    def poll(self):
        anonymous, shared, maps, descriptors = 0, {}, {}, 0
        for pid in cgroups.members(self.directory):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                anonymous += add_resident(pid, shared)
                for info in bpf.held(pid):
                    descriptors += 1
                    if "map_type" in info:
                        maps[info["map_id"]] = map_bytes(info)
                    elif (program := info.get("prog_id")) and program not in self.programs:
                        self.programs[program] = bpf.descriptor(bpf.PROG_GET_FD_BY_ID, program)
        self.memory = anonymous + sum(shared.values()) + sum(maps.values())
        self.peak_memory = max(self.peak_memory, self.memory)
        self.descriptors = descriptors

    def watch_until(self, condition):
        self.poll()
        while not condition():
            time.sleep(POLL_SECONDS)
            self.poll()

    def watch(self, seconds):
        end = time.monotonic() + seconds
        self.watch_until(lambda: time.monotonic() + POLL_SECONDS >= end)
        time.sleep(max(0, end - time.monotonic()))

    def usage(self):
        programs = [bpf.numbers(f"/proc/self/fdinfo/{fd}") for fd in self.programs.values()]
        return Usage(
            cgroups.cpu_seconds(self.directory),
            sum(program["run_time_ns"] for program in programs) / 1e9,
            sum(program["run_cnt"] for program in programs),
        )

    def wake_ups(self):
        """How often its threads have gone to sleep."""
        threads = (self.directory / "cgroup.threads").read_text().split()
        return sum(bpf.numbers(f"/proc/{t}/status")["voluntary_ctxt_switches"] for t in threads)

    def close(self):
        for fd in self.programs.values():
            os.close(fd)
