"""What a profiler costs, measured from outside in the same way for each."""

import contextlib
import ctypes
import os
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from support import bpf, cgroups

POLL_SECONDS = 0.25
MAPS_OF_MAPS = (12, 13)
LIBBPF = ctypes.CDLL("libbpf.so.1")


@contextlib.contextmanager
def opened(command, argument):
    fd = bpf.descriptor(command, argument)
    try:
        yield fd
    finally:
        os.close(fd)


def counting_bpf_time():
    """The kernel times BPF programs for as long as this descriptor is open."""
    return opened(bpf.ENABLE_STATS, 0)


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
    is_ring = info["map_type"] == bpf.RING_BUFFER
    return max(info["memlock"], info["max_entries"] if is_ring else 0)


def inner_maps(info):
    """The fdinfo of the maps that a map holds, which need no descriptor in any process."""
    if info["map_type"] not in MAPS_OF_MAPS:
        return []
    found, previous, inner_id = [], None, ctypes.c_uint32()
    key = ctypes.create_string_buffer(info["key_size"])
    with opened(bpf.MAP_GET_FD_BY_ID, info["map_id"]) as outer:
        while LIBBPF.bpf_map_get_next_key(outer, previous, key) == 0:
            previous = key.raw
            if LIBBPF.bpf_map_lookup_elem(outer, key, ctypes.byref(inner_id)) == 0:
                with opened(bpf.MAP_GET_FD_BY_ID, inner_id.value) as inner:
                    found.append(bpf.numbers(f"/proc/self/fdinfo/{inner}"))
    return found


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
                        maps |= {m["map_id"]: map_bytes(m) for m in (info, *inner_maps(info))}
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
