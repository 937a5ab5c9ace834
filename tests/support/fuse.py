"""fuse.py FILE DIRECTORY FAULT: serves the file as DIRECTORY/program, over the FUSE protocol.

Once stdin is closed it still takes requests, as a server does whose storage has hung, but answers
"no reads" or gives "no answers" at all. Bytes that hold the marker are never served.
"""

import ctypes
import errno
import os
import select
import struct
import sys
from pathlib import Path

LOOKUP, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH, INIT = 1, 3, 14, 15, 17, 18, 25, 26
ASYNC_READ = 1  # as libfuse and go-fuse have it
UNANSWERED = {2, 36, 42}  # FORGET, INTERRUPT, BATCH_FORGET
ROOT_NODE, FILE_NODE = 1, 2
HEADER_BYTES = 40
MARKER = b"never served"


def attributes(node, size):
    mode = 0o40755 if node == ROOT_NODE else 0o100755
    return struct.pack("6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(operation, node, body, content):
    """Nothing may be cached, so that each look at the file comes here."""
    if operation == INIT:
        return struct.pack("4I2HI", 7, 22, 1 << 17, ASYNC_READ, 0, 0, 4096)
    if operation == STATFS:
        return struct.pack("5Q10I", *[0] * 5, 4096, 255, 4096, *[0] * 7)
    if operation == LOOKUP and body != b"program\0":
        return bytes(128)  # there is no such file
    if operation == LOOKUP:
        return struct.pack("4Q2I", FILE_NODE, 0, 0, 0, 0, 0) + attributes(FILE_NODE, len(content))
    if operation == GETATTR:
        return bytes(16) + attributes(node, len(content))
    if operation == READ:
        _, offset, size = struct.unpack_from("QQI", body)
        return content[offset : offset + size]
    # An open has the flag FOPEN_KEEP_CACHE: the running program keeps its pages.
    return {OPEN: struct.pack("Q2I", 0, 2, 0), RELEASE: b"", FLUSH: b""}.get(operation)


def serve(content, directory, fault):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    if ctypes.CDLL(None).mount(b"test", directory.encode(), b"fuse", 0, options.encode()):
        sys.exit("cannot mount")
    print("mounted", flush=True)
    while request := os.read(device, 1 << 20):
        _, operation, unique, node = struct.unpack_from("IIQQ", request)
        affected = operation == READ or fault == "no answers"
        if operation in UNANSWERED or (affected and select.select([0], [], [], 0)[0]):
            continue
        reply = answer(operation, node, request[HEADER_BYTES:], content)
        if MARKER in (reply or b""):
            continue
        error, reply = (-errno.ENOSYS, b"") if reply is None else (0, reply)
        os.write(device, struct.pack("IiQ", 16 + len(reply), error, unique) + reply)


if __name__ == "__main__":
    serve(Path(sys.argv[1]).read_bytes(), *sys.argv[2:])
