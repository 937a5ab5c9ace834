#!/usr/bin/env python3
"""Prints rows of daemon/runtime/ruby/versions.inc.

Ruby does not install the headers that describe its machine. They are in its source tree once that
is built, and in the gem datadog-ruby_core_source.
"""

import argparse
import subprocess
from pathlib import Path

from offsets import evaluate, initialiser

PRELUDE = """
#define RUBY_EXPORT 1
#include "ruby/ruby.h"
#include "ruby/version.h"
#include "vm_core.h"
#include "iseq.h"
#include "internal/class.h"
#include "internal/imemo.h"
"""
BODY = "struct rb_iseq_constant_body"

MEMBERS = {
    "context_stack": "rb_execution_context_t, vm_stack",
    "context_stack_words": "rb_execution_context_t, vm_stack_size",
    "context_frame": "rb_execution_context_t, cfp",
    "context_thread": "rb_execution_context_t, thread_ptr",
    "thread_context": "rb_thread_t, ec",
    "frame_pc": "rb_control_frame_t, pc",
    "frame_iseq": "rb_control_frame_t, iseq",
    "frame_environment": "rb_control_frame_t, ep",
    "special_method": "struct vm_svar, cref_or_me",
    "method_definition": "rb_method_entry_t, def",
    "method_owner": "rb_method_entry_t, owner",
    "definition_id": "rb_method_definition_t, original_id",
    "iseq_body": "rb_iseq_t, body",
    "body_words": f"{BODY}, iseq_size",
    "body_code": f"{BODY}, iseq_encoded",
    "body_path": f"{BODY}, location.pathobj",
    "body_label": f"{BODY}, location.label",
    "body_base_label": f"{BODY}, location.base_label",
    "body_first_line": f"{BODY}, location.code_location.beg_pos.lineno",
    "body_lines": f"{BODY}, insns_info.body",
    "body_line_count": f"{BODY}, insns_info.size",
    "body_line_index": f"{BODY}, insns_info.succ_index_table",
    "string_embedded": "struct RString, as.embed.ary",
    "array_length": "struct RArray, as.heap.len",
    "array_data": "struct RArray, as.heap.ptr",
    "array_embedded": "struct RArray, as.ary",
}
CONSTANTS = {
    "frame_size": "sizeof(rb_control_frame_t)",
    "line_size": "sizeof(struct iseq_insn_info_entry)",
    "singleton_flag": "FL_SINGLETON",
    "array_length_mask": "RARRAY_EMBED_LEN_MASK",
    "last_operator": "tLAST_OP_ID",
    "special_type": "T_IMEMO | imemo_svar << FL_USHIFT",
    "method_type": "T_IMEMO | imemo_ment << FL_USHIFT",
    "iseq_type": "T_IMEMO | imemo_iseq << FL_USHIFT",
}


def expressions(version: int) -> dict[str, str]:
    """For each field of struct ruby_offsets, its value in C."""
    members, constants = dict(MEMBERS), dict(CONSTANTS)
    if version == 301:
        constants["string_length_mask"] = "RSTRING_EMBED_LEN_MASK"
        members["class_extension"] = "struct RClass, ptr"
        members["extension_variables"] = "rb_classext_t, iv_tbl"
        members["table_count"] = "st_table, entries_bound"
        members["table_entries"] = "st_table, entries"
    elif version == 302:
        constants["class_variables"] = "&RCLASS_EXT(0)->iv_ptr"
    else:
        joined = "struct RClass_and_rb_classext_t, classext"
        members["class_path"] = f"{joined}.classpath"
        members["class_attached"] = f"{joined}.as.singleton_class.attached_object"
    return {name: f"offsetof({member})" for name, member in members.items()} | constants


def row(ruby: Path, source: Path) -> str:
    script = 'puts RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir", "MAJOR", "MINOR")'
    answer = subprocess.run([ruby, "-e", script], stdout=subprocess.PIPE, text=True, check=True)
    public, architecture, major, minor = answer.stdout.splitlines()
    version = 100 * int(major) + int(minor)
    flags = [f"-I{directory}" for directory in (public, architecture, source)]
    fields = {f"offsets.{name}": value for name, value in expressions(version).items()}
    return initialiser(evaluate(PRELUDE, flags, {"version": str(version)} | fields))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ruby", type=Path, help="an installed interpreter, for its public headers")
    parser.add_argument("source", type=Path, help="the directory with that version's vm_core.h")
    arguments = parser.parse_args()
    print(row(arguments.ruby, arguments.source))


if __name__ == "__main__":
    main()
