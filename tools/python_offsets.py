#!/usr/bin/env python3
"""Prints rows of daemon/runtime/python/versions.inc from CPython's installed headers."""

import argparse
from pathlib import Path

from offsets import evaluate, initialiser

PRELUDE = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
static int kind_shift(void)
{
    PyASCIIObject text;
    unsigned bits;
    memset(&text, 0, sizeof(text));
    text.state.kind = 1;
    memcpy(&bits, &text.state, sizeof(bits));
    return __builtin_ctz(bits);
}
"""

# Where _Py_DebugOffsets gives a field of struct python_offsets.
PUBLISHED = {
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "interpreter_holder": "interpreter_state.gil_runtime_state_holder",
    "thread_next": "thread_state.next",
    "thread_interpreter": "thread_state.interp",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "frame_previous": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_position": "interpreter_frame.instr_ptr",
    "frame_entry": "interpreter_frame.owner",
    "code_name": "code_object.qualname",
    "code_file": "code_object.filename",
    "code_first_line": "code_object.firstlineno",
    "code_lines": "code_object.linetable",
    "code_instructions": "code_object.co_code_adaptive",
    "object_type": "pyobject.ob_type",
    "type_name": "type_object.tp_name",
    "bytes_size": "bytes_object.ob_size",
    "bytes_data": "bytes_object.ob_sval",
    "text_length": "unicode_object.length",
    "text_state": "unicode_object.state",
    "text_ascii_data": "unicode_object.asciiobject_size",
}
PUBLISHED_COPIES = {
    "frame_copy": "interpreter_frame.tlbc_index",
    "code_copies": "code_object.co_tlbc",
}


def members(minor: int, free_threaded: bool) -> dict[str, str]:
    """For each field of struct python_offsets, the type and the member that it locates."""
    threads = "threads.head" if minor >= 11 else "tstate_head"
    found = {
        "runtime_interpreters": "_PyRuntimeState, interpreters.head",
        "interpreter_next": "PyInterpreterState, next",
        "interpreter_threads": f"PyInterpreterState, {threads}",
        "thread_next": "PyThreadState, next",
        "thread_interpreter": "PyThreadState, interp",
        "thread_id": "PyThreadState, thread_id",
        "code_name": f"PyCodeObject, {'co_qualname' if minor >= 11 else 'co_name'}",
        "code_file": "PyCodeObject, co_filename",
        "code_first_line": "PyCodeObject, co_firstlineno",
        "code_lines": f"PyCodeObject, {'co_linetable' if minor >= 10 else 'co_lnotab'}",
        "object_type": "PyObject, ob_type",
        "type_name": "PyTypeObject, tp_name",
        "type_members": "PyTypeObject, tp_members",
        "bytes_size": "PyVarObject, ob_size",
        "bytes_data": "PyBytesObject, ob_sval",
        "text_length": "PyASCIIObject, length",
        "text_state": "PyASCIIObject, state",
    }
    if minor <= 10:
        found |= {
            "thread_frame": "PyThreadState, frame",
            "frame_previous": "PyFrameObject, f_back",
            "frame_code": "PyFrameObject, f_code",
            "frame_position": "PyFrameObject, f_lasti",
            "frame_globals": "PyFrameObject, f_globals",
            "type_dict": "PyTypeObject, tp_dict",
            "type_flags": "PyTypeObject, tp_flags",
            "dict_keys": "PyDictObject, ma_keys",
            "function_code": "PyFunctionObject, func_code",
            "function_name": "PyFunctionObject, func_qualname",
            "function_closure": "PyFunctionObject, func_closure",
        }
    else:
        frame = "_PyInterpreterFrame"
        found |= {
            "thread_frame": f"PyThreadState, {'current_frame' if minor >= 13 else 'cframe'}",
            "frame_previous": f"{frame}, previous",
            "frame_code": f"{frame}, {'f_executable' if minor >= 13 else 'f_code'}",
            "frame_position": f"{frame}, {'instr_ptr' if minor >= 13 else 'prev_instr'}",
            "frame_entry": f"{frame}, {'owner' if minor >= 12 else 'is_entry'}",
            "code_instructions": "PyCodeObject, co_code_adaptive",
        }
    if minor in (11, 12):
        found["cframe_frame"] = "_PyCFrame, current_frame"
    if minor <= 11:
        found["runtime_holder"] = "_PyRuntimeState, ceval.gil.last_holder"
    else:
        found["interpreter_holder"] = "PyInterpreterState, _gil.last_holder"
        found["code_version"] = "PyCodeObject, co_version"
    if free_threaded:
        found["object_local_count"] = "PyObject, ob_ref_local"
        found["object_shared_count"] = "PyObject, ob_ref_shared"
    if free_threaded and minor >= 14:
        found["frame_copy"] = "_PyInterpreterFrame, tlbc_index"
        found["code_copies"] = "PyCodeObject, co_tlbc"
    return found


def row(include: Path, free_threaded: bool) -> str:
    flags = [f"-I{include}", f"-I{include}/internal/mimalloc"]
    flags += ["-DPy_GIL_DISABLED=1"] if free_threaded else []
    minor = evaluate("#include <patchlevel.h>", flags, {"minor": "PY_MINOR_VERSION"})["minor"]
    fields = members(minor, free_threaded)
    own = {name: f"offsetof({member})" for name, member in fields.items()} | {
        "text_ascii_data": "sizeof(PyASCIIObject)",
        "text_compact_data": "sizeof(PyCompactUnicodeObject)",
        "text_kind_shift": "kind_shift()",
    }
    if minor >= 12:
        own["first_shim_owner"] = f"FRAME_OWNED_BY_{'INTERPRETER' if minor >= 14 else 'CSTACK'}"
    expressions = {"minor": str(minor), "free_threaded": str(int(free_threaded))}
    expressions |= {f"offsets.{name}": value for name, value in own.items()}
    for name, member in (PUBLISHED | PUBLISHED_COPIES).items():
        if minor >= 13 and name in own:
            expressions[f"published.{name}"] = f"offsetof(_Py_DebugOffsets, {member})"
    return initialiser(evaluate(PRELUDE, flags, expressions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, nargs="+", help="such as /usr/include/python3.11")
    parser.add_argument("--free-threaded", action="store_true", help="for 3.13 and later")
    arguments = parser.parse_args()
    for include in arguments.include:
        print(row(include, arguments.free_threaded))


if __name__ == "__main__":
    main()
