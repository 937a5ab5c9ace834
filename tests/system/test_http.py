"""The routes on TCP: the token, the Host header, the limits and the metrics."""

import contextlib
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.backlog import sending, write_backlog
from support.batches import Sample
from support.daemon import daemon, launcher
from support.program import wait_for
from support.tools import build, need

PRIVATE = ["/", "/v1/profile", "/v1/timeline", "/v1/status"]


@pytest.fixture(scope="module")
def served():
    with launcher() as shell, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        backend = f"http://me:SECRET@127.0.0.1:{refusing.getsockname()[1]}"
        settings = "http: {hosts: [profiles.example]}\nbackends: [{type: otlp, proxy: none}]"
        with daemon("-p", shell.pid, "-F", 499, "--otlp", backend, settings=settings) as running:
            shell.run(build("chain.c"), 0.3)
            shell.run(build("chain.c", name="lesser"), 0.1)
            running.wait_for_batches()
            yield running


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), timeout=120)


@pytest.mark.parametrize("route", PRIVATE)
def test_profiles_need_the_token(served, route):
    token = served.token
    assert served.get(route).status == served.get(f"{route}?token={token}", {}).status == 200
    assert served.get(route, {}).status == served.get(f"{route}?token=", {}).status == 401
    for wrong in (token[:-1], token + "0", token[1:] + "x"):
        assert served.get(route, {"Authorization": f"Bearer {wrong}"}).status == 401
    assert stat.S_IMODE((served.store / "token").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "host, status",
    [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("Profiles.Example", 200),
        ("other.example", 403),
        ("127.0.0.1.other.example", 403),
        ("", 403),
    ],
)
def test_the_host_header_is_checked(served, host, status):
    assert served.get(f"/v1/profile?token={served.token}", {"Host": host}).status == status


def test_probes_and_metrics_are_open_and_name_no_workload(served):
    assert served.get("/healthz", {}).status == served.get("/readyz", {"Host": "any"}).status == 200
    metrics = served.get("/metrics", {}).text
    checked = subprocess.run(
        [need("promtool"), "check", "metrics"], input=metrics, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr
    values = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if line[0] != "#")
    assert int(values["hostprof_samples_stored_total"]) == served.report().total
    assert int(values['hostprof_backend_pending_batches{backend="otlp"}']) > 0
    assert "chain" not in metrics


def test_credentials_reach_neither_status_nor_log(served):
    wait_for(lambda: served.status()["backends"][0]["last_error"], "a failed delivery")
    assert "SECRET" not in served.get("/v1/status").text + served.log


def test_a_profile_is_what_report_gives(served):
    assert (
        served.get("/v1/profile?since=1h&until=&format=folded").folded.stacks
        == served.report().stacks
    )
    lesser = served.get("/v1/profile?format=folded&where=process.name%3Dlesser").folded
    assert lesser.total == served.report().of("lesser").total > 0
    assert served.get("/v1/profile").body.startswith(b"\x1f\x8b")
    assert served.get("/v1/profile?until=2001-01-01&format=folded").folded.total == 0


def test_the_timeline_adds_up_by_service(served):
    timeline = served.get("/v1/timeline?since=10m&buckets=50").json
    assert (timeline["event"], timeline["unit"], timeline["events"]) == (
        "cpu",
        "nanoseconds",
        ["cpu"],
    )
    assert timeline["step"] == 12 and len(timeline["lost"]) == 50
    assert [series["name"] for series in timeline["series"][:2]] == ["chain", "lesser"]
    samples = served.report("--where", "service.name=chain").total
    assert sum(timeline["series"][0]["values"]) == pytest.approx(samples * 1e9 / 499, rel=0.001)
    assert "lesser" in timeline["labels"]["service.name"]
    assert not any("owner" in key for key in timeline["labels"])
    assert served.get("/v1/timeline?since=2001-01-01&until=2001-01-02").json["series"] == []


@pytest.mark.parametrize(
    "target, status, message",
    [
        ("/v1/profile?since=soon", 400, "is not a time"),
        ("/v1/profile?snice=1m", 400, 'did you mean "since"?'),
        ("/v1/profile?format=%3Cscript%3E%1b", 400, "unknown format"),
        ("/v1/profile?where=x", 400, "KEY=VALUE"),
        ("/v1/profile?format=folded&event=cpu&event=wall", 400, "one event"),
        ("/v1/profile?" + "where=a%3Db&" * 33, 400, "at most 32"),
        ("/v1/timeline?buckets=0", 400, "from 1 to 1000"),
        ("/v1/record?pid=1", 404, "only on the Unix socket"),
        ("/token", 404, "no such route"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why_in_plain_text(served, target, status, message):
    answer = served.get(target)
    assert answer.status == status and message in answer.text and "\x1b" not in answer.text
    assert answer.headers["Content-Type"].startswith("text/plain")
    assert answer.headers["X-Content-Type-Options"] == "nosniff"


def test_other_methods_and_large_requests_are_refused(served):
    assert served.get("/metrics", method="POST").status == 405
    assert served.get("/metrics", method="HEAD").status == 200
    with connect(served.address) as client, contextlib.suppress(ConnectionError):
        client.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 40_000 + b"\r\n\r\n")
        assert b" 200 " not in client.recv(100)
    assert served.get("/healthz").status == 200


def test_slow_clients_hold_up_nothing(served):
    def answers():
        with contextlib.suppress(ConnectionError):
            return served.get("/v1/profile").status == 200

    address = served.address
    with contextlib.ExitStack() as stack:
        for _ in range(60):
            with contextlib.suppress(ConnectionError):
                stack.enter_context(connect(address)).sendall(b"GET /metr")
        wait_for(answers, "an answer")
        served.wait_for_batches()
        assert served.status()["http"]["dropped_connections"] >= 60 - 32


def test_queries_at_once_take_turns(served):
    with ThreadPoolExecutor(6) as pool:
        totals = pool.map(lambda _: served.get("/v1/profile?format=folded").folded.total, range(6))
    assert set(totals) == {served.report().total}


def test_stacks_too_large_to_spell_out_are_thinned_and_keep_their_total(tmp_path):
    recursion = ["a_long_name_" * 20] * 200
    samples = [Sample([*recursion, f"leaf{n}"]) for n in range(2000)]  # 96 MB of text
    write_backlog(tmp_path, [samples])
    with sending(tmp_path, {}, "--memory-limit", "96MiB") as running:
        answer = running.get("/v1/profile?format=folded&where=service.name%3Dweb")
    assert 2**20 < len(answer.body) <= 8 * 2**20
    assert answer.folded.total == len(samples)
