"""JDKs, and the Java programs that tests and benchmarks run on them."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

from support import debian
from support.paths import WORKLOADS
from support.tools import build, cached, conda, digest, missing

VERSIONS = [8, 11, 17, 21, 25]
DEBIAN_JDK = Path("/usr/lib/jvm/java-17-openjdk-amd64")
SOURCES = sorted((WORKLOADS / "java").glob("*.java"))


def jdk(version):
    """A JDK's home: Debian's for 17, else conda-forge's."""
    if version == 17:
        return DEBIAN_JDK if (DEBIAN_JDK / "bin/javac").exists() else missing("OpenJDK 17")
    prefix = conda(f"openjdk={version}")
    return prefix if version == 8 else prefix / "lib/jvm"


def arm64_runtime():
    """The home of Debian's Java 17 for arm64, without what the workload does not need."""

    def unpack(directory):
        with debian.Archive("bookworm", "arm64") as archive:
            archive.unpack(directory, "openjdk-17-jre-headless", dependencies=False)
        home = directory / "usr/lib/jvm/java-17-openjdk-arm64"
        for link in list(filter(Path.is_symlink, home.rglob("*"))):
            target = directory / str(link.readlink()).lstrip("/")
            link.unlink()
            if target.is_file():
                shutil.copy(target, link)
        shutil.rmtree(home / "legal")
        home.rename(directory / "home")

    return cached("java-17-arm64", unpack) / "home"


def classes():
    javac = [jdk(17) / "bin/javac", "--release", "8", "-encoding", "UTF-8", *SOURCES, "-d"]
    return cached(f"java-{digest(*SOURCES)}", lambda to: subprocess.run([*javac, to], check=True))


def native_library(**options):
    headers = [f"-I{jdk(17)}/include", f"-I{jdk(17)}/include/linux"]
    return build("java/work_jni.c", "-shared", "-fPIC", *headers, name="libwork.so", **options)


def work(version, seconds, *scenes, flags=()):
    """The command that runs Work.java."""
    java = [jdk(version) / "bin/java", "-XX:-UsePerfData", f"-Dlibrary={native_library()}", *flags]
    return [*java, "-cp", classes(), "demo.Work", str(seconds), *scenes]


def source_tree():
    """A file that lists the sources of Apache BCEL, which JDK 8 ships, in another package."""

    def extract(directory):
        with zipfile.ZipFile(jdk(8) / "src.zip") as archive:
            for name in archive.namelist():
                if name.startswith("com/sun/org/apache/bcel/"):
                    text = archive.read(name).replace(b"com.sun.org.apache.bcel", b"copied.bcel")
                    # Its one use of the JDK's internals.
                    text = re.sub(rb"import .*SecuritySupport;", b"", text)
                    text = text.replace(b"SecuritySupport.getSystem", b"System.get")
                    path = directory / name.replace("com/sun/org/apache", "copied")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(text)
        (directory / "files").write_text("\n".join(map(str, sorted(directory.rglob("*.java")))))

    return cached("java-bcel-tree", extract) / "files"


def javac(version, output, flags=()):
    """The command that compiles source_tree(): a real program, with a fixed amount of work."""
    flags = [f"-J{flag}" for flag in ("-XX:-UsePerfData", *flags)]
    options = ["-nowarn", "-encoding", "ISO-8859-1", "-d", output]
    return [jdk(version) / "bin/javac", *flags, *options, f"@{source_tree()}"]
