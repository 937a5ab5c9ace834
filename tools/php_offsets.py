#!/usr/bin/env python3
"""Prints rows of daemon/runtime/php/versions.inc from PHP's installed headers."""

import argparse
from pathlib import Path

from offsets import evaluate, initialiser

PRELUDE = "#define _GNU_SOURCE\n#include <php.h>"

MEMBERS = {
    "globals_frame": "zend_executor_globals, current_execute_data",
    "globals_functions": "zend_executor_globals, function_table",
    "frame_instruction": "zend_execute_data, opline",
    "frame_function": "zend_execute_data, func",
    "frame_flags": "zend_execute_data, This.u1.type_info",
    "frame_previous": "zend_execute_data, prev_execute_data",
    "function_name": "zend_op_array, function_name",
    "function_class": "zend_op_array, scope",
    "function_count": "zend_op_array, last",
    "function_instructions": "zend_op_array, opcodes",
    "function_file": "zend_op_array, filename",
    "function_first_line": "zend_op_array, line_start",
    "class_name": "zend_class_entry, name",
    "instruction_line": "zend_op, lineno",
}
CONSTANTS = {"instruction_size": "sizeof(zend_op)", "top_flag": "ZEND_CALL_TOP"}


def row(include: Path) -> str:
    flags = [f"-I{include / part}" for part in ("", "main", "Zend", "TSRM")]
    fields = {name: f"offsetof({member})" for name, member in MEMBERS.items()} | CONSTANTS
    expressions = {f"offsets.{name}": value for name, value in fields.items()}
    return initialiser(evaluate(PRELUDE, flags, {"api": "ZEND_MODULE_API_NO"} | expressions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, nargs="+", help="as php-config --include-dir gives")
    for include in parser.parse_args().include:
        print(row(include))


if __name__ == "__main__":
    main()
