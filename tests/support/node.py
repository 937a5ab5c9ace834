"""Node.js, and a real program for it to run."""

import os
import subprocess

from support import debian
from support.sysroot import TRIPLETS, find, needed_libraries
from support.tools import cached, conda

NODE_VERSIONS = [18, 20, 22, 24, 25, 26]
TYPESCRIPT = "typescript@5.8.3"


def node(version):
    return conda(f"nodejs={version}") / "bin" / "node"


def debian_node_files(architecture):
    """Debian 12's Node.js 18, which is stripped, as the files of a guest."""

    def unpack(directory):
        with debian.Archive("bookworm", architecture) as archive:
            archive.unpack(directory, "nodejs")

    root = cached(f"debian-nodejs-{architecture}", unpack)
    libraries = root / "usr/lib" / TRIPLETS[architecture]
    paths = [root / "usr/bin/node"]
    for path in paths:
        for name in needed_libraries(path):
            wanted = (libraries / name).exists() and not find(architecture, name) or "node" in name
            if wanted and libraries / name not in paths:
                paths.append(libraries / name)
    for module in ("acorn", "acorn-walk", "cjs-module-lexer", "undici"):
        paths += (root / "usr/share/nodejs" / module).glob("*.js")
        paths += (root / "usr/share/nodejs" / module).glob("dist/*.js")
    return {f"/{path.relative_to(root)}": path for path in paths}


def typescript_arguments():
    """Node's arguments to type-check the compiler's own declarations: some seconds of CPU."""

    def install(directory):
        programs = node(22).parent
        subprocess.run(
            [programs / "npm", "install", "--prefix", directory, "--ignore-scripts", "--silent"]
            + ["--no-audit", "--no-fund", TYPESCRIPT],
            env={**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"},
            check=True,
        )

    library = cached(TYPESCRIPT, install) / "node_modules" / "typescript" / "lib"
    return [library / "tsc.js", "--noEmit", "--lib", "es2022,dom", library / "typescript.d.ts"]
