"""Asks a C compiler for the offsets in a runtime's headers, and prints them as initialisers."""

import subprocess
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path


def evaluate(prelude: str, flags: Sequence[str], expressions: Mapping[str, str]) -> dict[str, int]:
    """The value of each C expression, in a program that starts with `prelude`."""
    prints = "".join(f'printf("%ld\\n", (long)({value}));\n' for value in expressions.values())
    source = f"{prelude}\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "probe")
        command = ["cc", "-w", "-O1", *flags, "-x", "c", "-", "-o", str(program)]
        subprocess.run(command, input=source, text=True, check=True)
        output = subprocess.run([program], stdout=subprocess.PIPE, text=True, check=True).stdout
    return dict(zip(expressions, map(int, output.split()), strict=True))


def initialiser(values: Mapping[str, int]) -> str:
    """One row of a C table. What is zero is left out."""
    fields = " ".join(f".{name}={value}," for name, value in values.items() if value)
    lines = textwrap.wrap(fields, 72)
    return "{\n" + "".join(f"\t{line.replace('=', ' = ')}\n" for line in lines) + "},"
