"""Batches arrive through outages, refusals and crashes, and credentials stay secret."""

import base64
import itertools
import json
import os
import random
import socket
import time
from collections import Counter

import pytest

from support.backlog import (
    backend_status,
    sending,
    settings_for,
    wait_for_backend,
    wait_until_passed,
    write_backlog,
)
from support.batches import Sample
from support.daemon import daemon, launcher
from support.peers import make_certificates, peer, totals
from support.program import hostprof, running, wait_for
from support.tools import build

pytestmark = pytest.mark.extended

ONE = [Sample(["main"])]
# A peer, and a backend's type and scheme for it.
ROUTES = {
    "otlp-http": ("collector", "otlp", "http"),
    "otlp-grpc": ("collector", "otlp", "grpc"),
    "pyroscope": ("backend", "pyroscope", "http"),
    "parca": ("backend", "parca", "grpc"),
}


def backend_at(server, kind="pyroscope", scheme="http", **options):
    address = server.grpc_address if scheme == "grpc" else server.address
    return {"type": kind, "url": f"{scheme}://{address}", **options}


def counted(server):
    return [profile for profile in server.profiles if profile["type"] == "samples/count"]


def arrivals(server):
    """The start time of each CPU profile that was accepted, in order."""
    return [profile["start"] for profile in counted(server)]


def wait_for_error(started, name, text):
    return wait_for_backend(started, name, lambda status: text in (status["last_error"] or ""))


@pytest.mark.parametrize("route", ROUTES)
def test_batches_outlast_overload(tmp_path, route):
    kind, *where = ROUTES[route]
    with peer(kind) as server:
        starts = write_backlog(tmp_path, [ONE] * 3, "b")
        server.order(status=503, message="down for repairs")
        with sending(tmp_path, {"b": backend_at(server, *where)}) as started:
            assert wait_for_error(started, "b", "down for repairs")["pending"] >= 3
            server.order(status=429, message="slow down", retry_after=1)
            wait_for_error(started, "b", "slow down")
            server.order()
            status = wait_until_passed(started, "b", 3)

        assert status["dropped"] == 0 and not status["last_error"]
        assert started.log.count("cannot send") == 1
        assert arrivals(server)[:3] == starts
        assert server.answered(200)[0]["time"] - server.answered(429)[-1]["time"] >= 1


@pytest.mark.parametrize("route", ROUTES)
def test_a_refusal_is_counted_and_logged_once(tmp_path, route):
    kind, *where = ROUTES[route]
    with peer(kind) as server:
        write_backlog(tmp_path, [ONE] * 3, "b")
        server.order(status=400, message="no such \x1b[31mlabel")
        with sending(tmp_path, {"b": backend_at(server, *where)}) as started:
            status = wait_for_backend(started, "b", lambda status: status["dropped"] >= 3)

    assert "no such" in status["last_error"] and "\x1b" not in status["last_error"]
    assert started.log.count("no such") == 1
    assert status["retries"] == 0


def test_a_backend_that_is_down_stalls_or_hangs_up_delays_no_other(tmp_path):
    with (
        peer("backend") as healthy,
        peer("backend") as stalling,
        peer("backend") as rude,
        socket.socket() as unheard,
    ):
        unheard.bind(("127.0.0.1", 0))
        stalling.order(stall=True)
        rude.order(hang_up=True)
        backends = {
            "down": {"type": "pyroscope", "url": f"http://127.0.0.1:{unheard.getsockname()[1]}"},
            "stalling": backend_at(stalling, timeout="5m"),
            "impatient": backend_at(stalling, "datadog", timeout="1s"),
            "rude": backend_at(rude),
            "healthy": backend_at(healthy),
        }
        starts = write_backlog(tmp_path, [ONE] * 5, *backends)
        with sending(tmp_path, backends) as started, peer("backend") as revived:
            wait_for(lambda: stalling.requests and rude.requests, "the first attempts")
            wait_until_passed(started, "healthy", 5)
            started.wait_for_batches()
            wait_for_error(started, "down", "check the URL")
            wait_for_error(started, "impatient", "timed out")
            assert backend_status(started, "stalling")["sent"] == 0

            stalling.order()
            rude.order()
            assert started.reload(settings_for(backends | {"down": backend_at(revived)}))
            for name in backends:
                assert wait_until_passed(started, name, 5)["dropped"] == 0
            for server in [healthy, stalling, rude, revived]:
                assert arrivals(server)[:5] == starts


def test_a_missing_socket_is_not_called_a_port(tmp_path):
    backends = {"agent": {"type": "datadog", "url": f"unix://{tmp_path}/missing"}}
    with launcher() as shell, daemon("-p", shell.pid, settings=settings_for(backends)) as started:
        shell.run(build("chain.c"), 0.3)
        assert "port" not in wait_for_error(started, "agent", "socket")["last_error"]


def test_sigterm_does_not_wait_for_a_hanging_backend(tmp_path):
    with peer("backend") as server:
        server.order(stall=True)
        backends = {"b": backend_at(server, timeout="5m")}
        [start] = write_backlog(tmp_path, [ONE], "b")
        with sending(tmp_path, backends) as started:
            wait_for(lambda: server.requests, "the request")
            asked = time.monotonic()
            assert started.stop()["backends"][0]["pending"] >= 1
            assert time.monotonic() - asked < 5
        server.order()
        with sending(tmp_path, backends) as started:
            wait_until_passed(started, "b", 1)
        assert arrivals(server)[0] == start


def test_sigterm_sends_the_last_batch():
    with peer("collector") as collector, launcher() as shell:
        url = f"http://{collector.address}"
        with daemon("-p", shell.pid, "-F", 499, "--interval", "10m", "--otlp", url) as started:
            shell.run(build("chain.c"), 0.2)
            stored = started.stop()["samples"]["stored"]
        assert totals(collector.profiles)["samples/count"] == stored > 0


def test_kill_9_loses_nothing_and_repeats_at_most_the_request_in_flight(tmp_path):
    chance, kills = random.Random(4), 6
    services = [[Sample(["main"], process={"service.name": name}) for name in "abc"]] * 30
    with peer("backend") as server, running(build("chain.c"), 600) as workload:
        # It keeps a request before it answers, which is when a crash causes a repeat.
        server.order(delay_ms=15)
        write_backlog(tmp_path, services, "b")
        backends = {"b": backend_at(server)}
        options = {"settings": settings_for(backends), "directory": tmp_path}
        for _ in range(kills):
            with daemon("-p", workload.pid, "-F", 199, **options):
                time.sleep(chance.uniform(0.1, 0.5))
        server.order()
        with sending(tmp_path, backends) as started:
            wait_for_backend(started, "b", lambda status: status["pending"] == 0)
            stored = started.report().total
        profiles = counted(server)

    order = [(profile["start"], profile["labels"]["service_name"]) for profile in profiles]
    assert totals(dict(zip(order, profiles, strict=True)).values())["samples/count"] == stored >= 90
    assert len(order) - len(set(order)) <= kills
    assert len(list(itertools.groupby(order))) == len(set(order)), "a repeat came out of turn"


def test_requests_shrink_for_a_server_with_a_lower_limit(tmp_path):
    names = [os.urandom(20).hex() for _ in range(2000)]
    with peer("backend") as server:
        server.order(max_bytes=20_000)
        write_backlog(tmp_path, [[Sample(["main", name]) for name in names]], "b")
        with sending(tmp_path, {"b": backend_at(server)}) as started:
            assert wait_until_passed(started, "b", 1)["dropped"] == 0
        leaves = Counter(tuple(s["stack"][-1:]) for p in counted(server) for s in p["samples"])

        assert server.answered(413)
        assert all(leaves[name,] == 1 for name in names)


def test_a_batch_too_large_to_prepare_at_once_arrives_whole(tmp_path):
    names = [os.urandom(500).hex() for _ in range(5000)]  # 2.5 MB when compressed
    with peer("backend") as server:
        write_backlog(tmp_path, [[Sample(["main", name]) for name in names]], "b")
        with sending(tmp_path, {"b": backend_at(server)}) as started:
            assert wait_until_passed(started, "b", 1)["dropped"] == 0
        leaves = [s["stack"][-1] for p in counted(server) for s in p["samples"] if s["stack"]]

    assert Counter(leaf for leaf in leaves if len(leaf) == 1000) == Counter(names)


def test_a_batch_that_breaks_the_server_is_given_up(tmp_path):
    with peer("backend") as server:
        server.order(status=500, message="cannot parse")
        write_backlog(tmp_path, [ONE], "b")
        with sending(tmp_path, {"b": backend_at(server)}) as started:
            status = wait_until_passed(started, "b", 1)
        assert status["dropped"] >= 1 and len(server.answered(500)) >= 5


def test_the_stores_limits_beat_a_cursor_and_the_loss_is_counted(tmp_path):
    with peer("backend") as server:
        starts = write_backlog(tmp_path, [ONE] * 40, "b")
        paths = sorted((tmp_path / "store").glob("*.batch"))
        for path in paths[:10]:
            os.truncate(path, 1 << 20)
        paths[20].write_bytes(paths[20].read_bytes()[:-1])
        with sending(
            tmp_path, {"b": backend_at(server)}, "--set", "store.max_size=1MiB"
        ) as started:
            assert wait_until_passed(started, "b", 40)["dropped"] == 11
            store = started.status()["store"]

        assert store["expired"] >= 10 and store["corrupt"] == 1
        assert arrivals(server)[:29] == starts[10:20] + starts[21:]


def test_a_new_backend_starts_at_the_present(tmp_path):
    with peer("backend") as server:
        starts = write_backlog(tmp_path, [ONE] * 3)
        with sending(tmp_path, {"b": backend_at(server)}) as started:
            wait_until_passed(started, "b", 1)
        assert not set(arrivals(server)) & set(starts)


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_tls_is_verified_and_a_client_certificate_is_shown(tmp_path, scheme):
    files = make_certificates(tmp_path)
    client = {"cert_file": str(files / "client.crt"), "key_file": str(files / "client.key")}
    trust = {"ca_file": str(files / "ca.crt")}
    with peer("collector", "-tls", files, "-mutual") as collector:
        url = backend_at(collector, "otlp", scheme)["url"].replace("://", "s://")
        choices = {
            "distrustful": client,
            "anonymous": trust,
            "misnamed": client | trust | {"url": url.replace("127.0.0.1", "localhost")},
            "mutual": client | trust,
            "careless": client | {"insecure_skip_verify": True},
        }
        backends = {name: {"type": "otlp", "url": url, **more} for name, more in choices.items()}
        [start] = write_backlog(tmp_path, [ONE], *backends)
        with sending(tmp_path, backends) as started:
            wait_for_error(started, "distrustful", "ca_file")
            wait_for_error(started, "misnamed", "localhost")
            wait_for_backend(started, "anonymous", lambda status: status["last_error"])
            for name in ["mutual", "careless"]:
                assert wait_until_passed(started, name, 1)["dropped"] == 0
        assert arrivals(collector).count(start) == 2


def test_credentials_are_read_again_and_never_shown(tmp_path):
    token, password = tmp_path / "token", tmp_path / "password"
    token.write_text("stale-token\n")
    password.write_text("stale-password\r\n")
    basic = "Basic " + base64.b64encode(b"me:fresh-password").decode()
    with peer("backend") as by_token, peer("backend") as by_password:
        by_token.order(require={"Authorization": "Bearer fresh-token"})
        by_password.order(require={"Authorization": basic})
        backends = {
            "token": backend_at(by_token, bearer_token_file=str(token), tenant="team"),
            "password": backend_at(by_password, username="me", password_file=str(password)),
        }
        backends["token"]["headers"] = {"X-Key": "stale-header"}
        backends["token"]["url"] += "/?key=stale-query"
        write_backlog(tmp_path, [ONE], *backends)
        with sending(tmp_path, backends, "--set", "log.level=debug") as started:
            for name in backends:
                wait_for_error(started, name, "401: bad Authorization")
            shown = json.dumps(started.status()) + started.get("/metrics").text
            shown += hostprof("config", "show", "-c", started.settings).stdout
            token.write_text("fresh-token")
            password.write_text("fresh-password")
            for name in backends:
                assert wait_until_passed(started, name, 1)["dropped"] == 0
            shown += started.log
        accepted = by_token.answered(200)[0]

    assert accepted["headers"]["X-Scope-Orgid"] == ["team"]
    assert accepted["headers"]["X-Key"] == ["stale-header"]
    assert accepted["path"].endswith("/Push?key=stale-query")
    assert "stale-" not in shown and "fresh-" not in shown
    assert base64.b64encode(b"me:stale-password").decode() not in shown


def test_a_redirect_is_not_followed(tmp_path):
    with peer("backend") as server, peer("backend") as elsewhere:
        server.order(status=307, location=f"http://{elsewhere.address}/")
        write_backlog(tmp_path, [ONE], "b")
        backend = backend_at(server, headers={"Authorization": "Bearer secret"})
        with sending(tmp_path, {"b": backend}) as started:
            assert "redirect" in wait_until_passed(started, "b", 1)["last_error"]
        assert not elsewhere.requests


def test_proxies_carry_http_and_grpc(tmp_path):
    with peer("collector") as collector, peer("proxy") as named, peer("proxy") as usual:
        direct = backend_at(collector, "otlp")
        backends = {
            "http": backend_at(collector, "otlp", proxy=f"http://me:pass@{named.address}"),
            "grpc": backend_at(collector, "otlp", "grpc", proxy=f"http://{named.address}"),
            "usual": direct | {"url": direct["url"].replace("127.0.0.1", "far.localhost")},
            "direct": direct,
        }
        [start] = write_backlog(tmp_path, [ONE], *backends)
        environment = {"PATH": os.environ["PATH"], "http_proxy": f"http://{usual.address}"}
        with sending(tmp_path, backends, env=environment) as started:
            for name in backends:
                wait_until_passed(started, name, 1)

        assert arrivals(collector).count(start) == 4
        assert {request["path"].split()[0] for request in named.requests} == {"POST", "CONNECT"}
        assert {r["path"].split(":")[0] for r in usual.requests} == {"POST far.localhost"}


def test_the_standard_variables_set_up_otlp(tmp_path):
    with peer("collector") as collector:
        [start] = write_backlog(tmp_path, [ONE], "otlp")
        environment = os.environ | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{collector.grpc_address}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            "OTEL_EXPORTER_OTLP_HEADERS": "x-team=a%20b",
        }
        with sending(tmp_path, {}, env=environment) as started:
            wait_until_passed(started, "otlp", 1)
        assert arrivals(collector)[0] == start
        assert collector.requests[0]["headers"]["X-Team"] == ["a b"]
