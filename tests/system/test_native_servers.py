"""Debian's own stripped servers, each given a fixed amount of work through a Unix socket."""

import shutil
import tempfile
from pathlib import Path

import pytest

from support.native import run
from support.program import CONTAINER, NOBODY, record
from support.tools import need

POSTGRES = Path("/usr/lib/postgresql/15/bin")


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory() as name:
        shutil.chown(name, 65534, 65534)
        yield Path(name)


def profile_server(home, name, script):
    """The server ends with the script, as its PID namespace does."""
    command = [*CONTAINER, "sh", "-ec", script]
    folded = record("--", *command, frequency=999, cwd=home).folded.of(name)
    assert folded.whole_share >= 0.97, folded.where(lambda stack: "incomplete" in stack[1])
    return folded


def test_redis(home):
    script = f"""
        {need("redis-server")} --port 0 --unixsocket socket --save "" &
        until test -S socket; do sleep 0.1; done
        redis-benchmark -s socket -q -P 32 -n 200000 -t set,lpush,lpop -r 1000
    """
    folded = profile_server(home, "redis-server", script)
    assert folded.share("main", "aeMain") > 0.8, folded
    assert folded.share("aeMain", "readQueryFromClient", "processCommand", "call") > 0.05, folded


def test_nginx(home):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (home / "page.html").write_text(" ".join(str(i * i) for i in range(5000)))
    (home / "nginx.conf").write_text(f"""
        daemon off; pid {home}/pid; events {{}}
        http {{
            access_log off; gzip on; {"".join(f"{kind}_temp_path {home};" for kind in kinds)}
            server {{ listen unix:{home}/socket; root {home}; }}
        }}
    """)
    script = f"""
        {need("/usr/sbin/nginx")} -e stderr -c {home}/nginx.conf &
        until test -S socket; do sleep 0.1; done
        curl -s --compressed --unix-socket socket 'http://localhost/page.html?[1-400]' >/dev/null
    """
    folded = profile_server(home, "nginx", script)
    assert folded.share("main", "ngx_spawn_process", "ngx_process_events_and_timers") > 0.8, folded
    assert folded.share("ngx_http_core_content_phase", "deflate") > 0.3, folded


def test_postgres(home):
    run(*NOBODY, need(POSTGRES / "initdb"), "-NA", "trust", "-U", "test", home / "data", cwd=home)
    query = "SELECT count(DISTINCT md5(n::text)) FROM generate_series(1, 400000) n"
    script = f"""
        {POSTGRES}/pg_ctl -D data -o "-k {home} -h '' -c jit=off" -t 300 start
        {POSTGRES}/psql -h {home} -U test -c '{query}' postgres
        {POSTGRES}/pg_ctl -D data -m immediate stop
    """
    folded = profile_server(home, "postgres", script)
    assert folded.share("PostmasterMain", "PostgresMain", "PortalRun") > 0.6, folded
