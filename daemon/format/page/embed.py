"""Joins the page's files into one document and writes it as C: embed.py OUTPUT HTML CSS JS..."""

import base64
import hashlib
import re
import sys
from pathlib import Path


def joined(modules: list[str]) -> str:
    """One module of many, which must come in order of dependency and share no top-level name."""
    text = "\n".join(Path(module).read_text(encoding="utf-8") for module in modules)
    return re.sub(r"^(import [^;]*;\n|export )", "", text, flags=re.MULTILINE)


def policy_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def c_text(name: str, text: str) -> str:
    return f"const char {name}[] = {{{','.join(f'(char){byte}' for byte in text.encode())},0}};\n"


def main(output: str, html: str, css: str, *modules: str) -> None:
    parts = {"STYLE": Path(css).read_text(encoding="utf-8"), "SCRIPT": joined(list(modules))}
    parts |= {f"{name}_HASH": policy_hash(text) for name, text in parts.items()}
    halves = [
        re.sub(r"@([A-Z_]+)@", lambda match: parts[match[1]], half)
        for half in Path(html).read_text(encoding="utf-8").split("@DATA@")
    ]
    Path(output).write_text(
        c_text("page_before_data", halves[0]) + c_text("page_after_data", halves[1])
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
