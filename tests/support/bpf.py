"""The BPF objects that a process holds, as the kernel describes them."""

import contextlib
import ctypes
import os
import platform
from pathlib import Path

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
PROG_GET_FD_BY_ID, MAP_GET_FD_BY_ID, LINK_GET_FD_BY_ID, ENABLE_STATS = 13, 14, 30, 32
RING_BUFFER = 27
LIBC = ctypes.CDLL(None, use_errno=True)


def descriptor(command, argument):
    """For the commands that take one number and give a descriptor."""
    attributes = (ctypes.c_uint32 * 4)(argument)
    fd = LIBC.syscall(SYS_BPF, command, attributes, ctypes.sizeof(attributes))
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd


def exists(command, identifier):
    try:
        os.close(descriptor(command, identifier))
    except FileNotFoundError:
        return False
    return True


def numbers(path):
    """The lines of a file in /proc that read "NAME: NUMBER"."""
    rows = (line.split() for line in Path(path).read_text(errors="replace").splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if row[1:] and row[1].isdigit()}


def held(pid):
    """The fdinfo of each of a process's descriptors."""
    found = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            found.append(numbers(path))
    return found


def objects(pid):
    """A process's programs, maps and links, each as the arguments of exists()."""
    kinds = {"prog_id": PROG_GET_FD_BY_ID, "map_id": MAP_GET_FD_BY_ID, "link_id": LINK_GET_FD_BY_ID}
    return {(kinds[key], info[key]) for info in held(pid) for key in kinds if key in info}


def only_ring(pid):
    [ring] = [info for info in held(pid) if info.get("map_type") == RING_BUFFER]
    return ring
