"""A workload whose names try to be markup and terminal commands."""

import os
import subprocess

from support.tools import build

HOSTILE_FUNCTION = "<script>alert(1)</script>"
HOSTILE_PROCESS = os.fsdecode(b"\x1b]2;own\x07\xff<b>")
SHOWN_PROCESS = "\ufffd]2;own\ufffd\ufffd<b>"


def hostile_chain(directory):
    """chain.c under that name, which its thread takes too, and with heavy() renamed."""
    program = directory / HOSTILE_PROCESS
    rename = f"--redefine-sym=heavy={HOSTILE_FUNCTION}"
    subprocess.run(["objcopy", rename, build("chain.c"), program], check=True)
    return program
