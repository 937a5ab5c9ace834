"""Node.js, and a real program for it to run."""

import os
import subprocess

from support.tools import cached, conda

NODE_VERSIONS = [18, 20, 22, 24, 25, 26]
TYPESCRIPT = "typescript@5.8.3"


def node(version):
    return conda(f"nodejs={version}") / "bin" / "node"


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
