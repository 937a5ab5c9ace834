""".NET runtimes, and the programs that the tests run on them."""

import json
import shutil
import subprocess

from support.paths import WORKLOADS
from support.tools import build, cached, conda, digest

VERSIONS = [8, 9, 10]
SOURCES = WORKLOADS / "dotnet"
# Write-xor-execute is on by default. Without ICU, the runtime needs no further library.
ENVIRONMENT = [
    "env",
    "DOTNET_EnableDiagnostics=0",
    "DOTNET_ROLL_FORWARD=Major",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
]


def root(version):
    """An installation that has this runtime and no other."""
    return conda("dotnet-runtime=9" if version == 9 else f"dotnet-sdk={version}") / "lib/dotnet"


def only(version, pattern):
    (path,) = root(version).glob(pattern)
    return path


def csc(version, output, *arguments):
    """The command that runs the C# compiler of .NET 8's SDK on that runtime."""
    references = sorted(only(8, "packs/Microsoft.NETCore.App.Ref/*/ref/net8.0").glob("*.dll"))
    compiler = [root(version) / "dotnet", only(8, "sdk/*/Roslyn/bincore/csc.dll")]
    options = ["-nologo", "-optimize", "-unsafe", "-deterministic", "-debug:portable"]
    return [
        *ENVIRONMENT,
        *compiler,
        *options,
        *(f"-r:{r}" for r in references),
        f"-out:{output}",
        *arguments,
    ]


def compile_program(directory, name, *arguments):
    subprocess.run(
        csc(8, directory / f"{name}.dll", SOURCES / f"{name}.cs", *arguments), check=True
    )
    options = {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}
    (directory / f"{name}.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))


def sources_digest():
    return digest(*sorted(SOURCES.iterdir()))


def application():
    """The directory of Work.cs, built to depend on an installed runtime."""

    def make(directory):
        compile_program(directory, "Work")
        for letter in "BC":
            options = ["-target:library", f"-define:{letter}", SOURCES / "Plugin.cs"]
            subprocess.run(csc(8, directory / f"Plugin{letter}.dll", *options), check=True)
        shutil.copy(
            build("dotnet/work_native.c", "-shared", "-fPIC", name="libwork_native.so"), directory
        )

    return cached(f"dotnet-work-{sources_digest()}", make)


def work(version, seconds, *scenes, settings=(), directory=None):
    """The command that runs Work.cs."""
    program = [root(version) / "dotnet", (directory or application()) / "Work.dll"]
    return [*ENVIRONMENT, *settings, *program, str(seconds), *scenes]


def publish(version, host, *directories):
    def make(directory):
        library = shutil.copy(only(8, "sdk/*/Microsoft.NET.HostModel.dll"), directory)
        compile_program(directory, "Publish", f"-r:{library}")

    tool = cached(f"dotnet-publish-{sources_digest()}", make) / "Publish.dll"
    host = only(version, f"packs/Microsoft.NETCore.App.Host.*/*/runtimes/*/native/{host}")
    subprocess.run([*ENVIRONMENT, root(version) / "dotnet", tool, host, *directories], check=True)


def standalone(version, single_file):
    """Work.cs as a program that brings its own runtime, beside it or inside it."""

    def make(directory):
        files = directory / "files" if single_file else directory
        framework = only(version, "shared/Microsoft.NETCore.App/*")
        shutil.copytree(framework, files, dirs_exist_ok=True)
        shutil.copytree(application(), files, dirs_exist_ok=True)
        shutil.copy(only(version, "host/fxr/*/libhostfxr.so"), files)
        for settings in files.glob("*.json"):
            settings.unlink()
        options = {
            "includedFrameworks": [{"name": "Microsoft.NETCore.App", "version": framework.name}]
        }
        (files / "Work.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
        if not single_file:
            publish(version, "apphost", files)
            return
        publish(version, "singlefilehost", files, directory)
        shutil.rmtree(files)
        for name in ("Work.pdb", "libwork_native.so"):
            shutil.copy(application() / name, directory)

    return (
        cached(f"dotnet-standalone-{digest(version, single_file, sources_digest())}", make) / "Work"
    )
