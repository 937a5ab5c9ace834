"""The work that is profiled. Each load is a few commands that run until they are ended."""

import contextlib
import subprocess
import sys
from pathlib import Path

from support import cgroups
from support.paths import WORKLOADS
from support.program import running, wait_for
from support.tools import build

PROGRAMS = WORKLOADS / "bench"
REDIS_SOCKET = "redis.socket"
REDIS_CLIENT = ["redis-benchmark", "-s", REDIS_SOCKET, "-r", "100000", "-t", "set,get"]


def forever(script, *arguments):
    return ["sh", "-ec", f"while :; do {script}; done", *arguments]


def compile_loop(start):
    start(*forever('gcc -O2 -c "$0" -o compiled.o', WORKLOADS / "crowd.c"))


def redis_server(start):
    Path(REDIS_SOCKET).unlink(missing_ok=True)
    start("redis-server", "--port", 0, "--unixsocket", REDIS_SOCKET, "--save", "")
    wait_for(Path(REDIS_SOCKET).exists, "redis")


def redis(start):
    redis_server(start)
    start(*REDIS_CLIENT, "-l", "-q")


def java(start):
    subprocess.run(["javac", "-d", ".", PROGRAMS / "Orders.java"], check=True)
    start("java", "-XX:-UsePerfData", "-cp", ".", "Orders")


def python(start):
    start(sys.executable, PROGRAMS / "orders.py")


def node(start):
    start("node", PROGRAMS / "orders.js")


def mixed(start):
    for load in (java, redis, compile_loop, python, node):
        load(start)


def churn(start):
    """New processes and new files without end, beside a runtime that keeps restarting."""
    compile_loop(start)
    start(*forever('cp "$0" new; ./new stacks 50 0.02; rm new', build("crowd.c")))
    start(*forever('"$0" forks 200 0.2; sleep 1', build("crowd.c")))
    start(*forever('timeout 2 "$0" "$1" || sleep 2', sys.executable, PROGRAMS / "orders.py"))


LOADS = {
    "compile": compile_loop,
    "redis": redis,
    "java": java,
    "python": python,
    "node": node,
    "mixed": mixed,
    "churn": churn,
}


@contextlib.contextmanager
def under(load, prefix=()):
    """The cgroup in which the load runs."""
    with cgroups.cgroup() as directory, contextlib.ExitStack() as stack:
        started = {}

        def start(*command):
            whole = [*prefix, *cgroups.inside(directory), *command]
            started[stack.enter_context(running(*whole, stdout=subprocess.DEVNULL))] = command

        load(start)
        yield directory
        for process, command in started.items():
            if process.poll() is not None:
                sys.exit(f"a load ended early: {' '.join(map(str, command))}")
