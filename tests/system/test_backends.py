"""Each backend gets every sample, under the names and within the limits that it needs."""

import json
import os
import time
import urllib.request
import uuid

import pytest

from support.backlog import sending, settings_for, wait_until_passed, write_backlog
from support.batches import BUILD_ID, CPU_PERIOD, SECOND, Sample
from support.daemon import daemon, launcher
from support.peers import make_certificates, peer, totals
from support.program import hostprof, wait_for
from support.tools import build

pytestmark = pytest.mark.extended

KINDS = ["pyroscope", "parca", "datadog"]
# Events, with a count and a value that tell them apart.
EVENTS = {
    "cpu": (3, 3 * CPU_PERIOD),
    "off-cpu": (5, 500),
    "wall": (7, 700),
    "alloc": (11, 1100),
    "heap": (13, 1300),
    "mmap": (17, 1700),
    "tracepoint:sched:sched_switch": (19, 19),
}
COMMON = {
    "samples/count": 3,
    "wall/nanoseconds": 700,
    "alloc_objects/count": 11,
    "alloc_space/bytes": 1100,
    "inuse_objects/count": 13,
    "inuse_space/bytes": 1300,
    "mmap_calls/count": 17,
    "mmap_space/bytes": 1700,
    "tracepoint_sched_sched_switch/count": 19,
}
AS_SERIES = COMMON | {"cpu/nanoseconds": 3 * CPU_PERIOD, "waits/count": 5, "wall_samples/count": 7}
EXPECTED = {
    "otlp": COMMON | {"off_cpu/nanoseconds": 500},
    "pyroscope": AS_SERIES | {"off_cpu/nanoseconds": 500},
    "parca": AS_SERIES | {"wallclock/nanoseconds": 500},
    "datadog": {
        "cpu-samples/count": 3,
        "cpu-time/nanoseconds": 3 * CPU_PERIOD,
        "off-cpu-samples/count": 5,
        "off-cpu-time/nanoseconds": 500,
        "wall-samples/count": 7,
        "wall-time/nanoseconds": 700,
        "alloc-samples/count": 11,
        "alloc-space/bytes": 1100,
        "inuse-objects/count": 13,
        "inuse-space/bytes": 1300,
        "mmap_calls/count": 17,
        "mmap_space/bytes": 1700,
        "tracepoint:sched:sched_switch/count": 19,
    },
}


def every_event(service="web"):
    process = {"service.name": service}
    return [Sample(["main", "work"], event, *amounts, process) for event, amounts in EVENTS.items()]


def crowded(service="web"):
    """More samples, frames, labels and text than Pyroscope takes at once."""
    plain = {"service.name": service}
    process = plain | {"k8s.pod.name": "é" * 2000, "a.b": "x,y", "a_b": "z"}
    process |= {f"k8s.pod.label.{n}": "v" for n in range(40)} | {"9lives": "cat", "__name__": "x"}
    wide = [Sample(["main", f"{'long' * 30}{n}"], process=plain) for n in range(17000)]
    return [*wide, Sample(["root", *["deep"] * 1022, "leaf"], process=process)]


def deliver(directory, samples, kind, **options):
    """The profiles that a server makes of one batch of these samples."""
    with peer("collector" if kind == "otlp" else "backend") as server:
        [start] = write_backlog(directory, [samples], "only")
        backend = {"type": kind, "url": f"http://{server.address}", **options}
        with sending(directory, {"only": backend}) as started:
            status = wait_until_passed(started, "only", 1)
        assert (status["dropped"], status["retries"]) == (0, 0), started.log
        return [profile for profile in server.profiles if profile["start"] == start]


def test_a_real_workload_arrives_whole_at_every_backend_at_once():
    with peer("collector") as collector, peer("backend") as server, launcher() as shell:
        arguments = ["-p", shell.pid, "-F", 499, "--otlp", f"http://{collector.address}"]
        for kind in KINDS:
            arguments += [f"--{kind}", f"http://{server.address}"]
        with daemon(*arguments) as started:
            shell.run(build("chain.c"), 0.6)
            started.wait_for_batches()
            written = started.status()["store"]["written"]
            for kind in ["otlp", *KINDS]:
                wait_until_passed(started, kind, written)
            status, stored = started.stop(), started.report()
        profiles, others = collector.profiles, server.profiles

    assert totals(profiles)["samples/count"] == stored.total == status["samples"]["stored"] > 100
    for name in ["process_cpu", "parca_agent"]:
        series = [profile for profile in others if profile["labels"].get("__name__") == name]
        assert totals(series)["samples/count"] == stored.total
    assert totals(others)["cpu-samples/count"] == stored.total
    assert "hostprof_owner" not in json.dumps(profiles + others).replace(".", "_")
    heavy = [s for p in profiles for s in p["samples"] if "heavy" in s["stack"]]
    assert sum(sample["value"] for sample in heavy) == stored.through("heavy").total
    labels = next(p["labels"] for p in profiles if p["labels"].get("process.name") == "chain")
    assert labels.keys() >= {"host.name", "service.name", "process.pid", "process.executable.name"}


@pytest.mark.parametrize("secure", [False, True], ids=["cleartext", "tls"])
def test_the_collector_takes_both_transports_and_every_compression(tmp_path, secure):
    certificates = make_certificates(tmp_path)
    with peer("collector", *(["-tls", certificates] if secure else [])) as collector:
        addresses = {"http": collector.address, "grpc": collector.grpc_address}
        backends = {
            f"{protocol}-{compression}": {
                "type": "otlp",
                "url": f"{'https' if secure else 'http'}://{address}",
                "protocol": protocol,
                "compression": compression,
                "ca_file": str(certificates / "ca.crt"),
                "headers": {"X-Sender": f"{protocol}-{compression}"},
            }
            for protocol, address in addresses.items()
            for compression in ["gzip", "zstd", "none"]
        }
        starts = write_backlog(tmp_path, [every_event()] * 3, *backends)
        with sending(tmp_path, backends) as started:
            sizes = {name: wait_until_passed(started, name, 3)["sent_bytes"] for name in backends}
        requests = [r for r in collector.answered(200) if r["profiles"][0]["start"] in starts]

    for name in backends:
        own = [p for r in requests if r["headers"]["X-Sender"] == [name] for p in r["profiles"]]
        assert totals(own) == {kind: 3 * value for kind, value in EXPECTED["otlp"].items()}
        assert name.endswith("none") or sizes[name] < sizes["http-none"]


@pytest.mark.parametrize("kind", EXPECTED)
def test_every_event_has_the_types_that_the_backend_expects(tmp_path, kind):
    profiles = deliver(tmp_path, every_event(), kind)
    by_type = {profile["type"]: profile for profile in profiles}

    assert totals(profiles) == EXPECTED[kind]
    assert all(s["stack"] == ["main", "work"] for p in profiles for s in p["samples"])
    if kind == "otlp":
        assert by_type["samples/count"]["period"] == CPU_PERIOD
        assert by_type["off_cpu/nanoseconds"]["period_type"] == "/"
        assert by_type["samples/count"]["samples"][0]["labels"] == {
            "leaf.profile.frame.type": "native",
            "leaf.process.executable.build_id.gnu": BUILD_ID,
        }
    if kind == "pyroscope":
        assert by_type["cpu/nanoseconds"]["labels"]["__name__"] == "process_cpu"
        assert by_type["inuse_space/bytes"]["labels"]["__name__"] == "memory"
        assert by_type["inuse_space/bytes"]["period_type"] == "space/bytes"
    if kind == "parca":
        assert by_type["alloc_space/bytes"]["duration"] == SECOND
        assert by_type["inuse_space/bytes"]["duration"] == 0


@pytest.mark.parametrize("kind", EXPECTED)
def test_a_large_batch_is_split_to_fit(tmp_path, kind):
    profiles = deliver(tmp_path, crowded(), kind)
    counted = [p for p in profiles if p["type"] in ("samples/count", "cpu-samples/count")]
    stacks = [tuple(sample["stack"]) for profile in counted for sample in profile["samples"]]
    deepest = max(stacks, key=len)

    assert len(counted) > 1
    assert len(stacks) == len(set(stacks)) == sum(totals(counted).values()) == 17001
    assert deepest[-1] == "leaf"
    assert deepest[0].startswith("[incomplete: " if kind == "pyroscope" else "root")


@pytest.mark.parametrize(
    ("kind", "options", "apart"),
    [
        ("pyroscope", {}, False),
        ("parca", {}, False),
        ("pyroscope", {"process_labels": True}, True),
        ("otlp", {"omit_process_labels": True}, False),
    ],
)
def test_processes_and_threads_become_series_only_when_asked(tmp_path, kind, options, apart):
    samples = [
        Sample(
            ["main"],
            process={"service.name": "web", "k8s.pod.name": pod, "process.pid": pid},
            thread={"thread.name": f"worker-{pid}", "thread.state": "sleeping"},
        )
        for pod, pid in [("a", "1"), ("a", "2"), ("b", "3")]
    ]
    series = [
        ({k.replace(".", "_"): v for k, v in (p["labels"] | s["labels"]).items()}, s["value"])
        for p in deliver(tmp_path, samples, kind, **options)
        for s in p["samples"]
        if p["type"] == "samples/count"
    ]

    assert sorted((labels["k8s_pod_name"], value) for labels, value in series) == (
        [("a", 1), ("a", 1), ("b", 1)] if apart else [("a", 2), ("b", 1)]
    )
    for labels, _ in series:
        assert (labels["service_name"], labels["thread_state"]) == ("web", "sleeping")
        assert ("process_pid" in labels) == ("thread_name" in labels) == apart


def test_datadog_by_socket_and_by_key(tmp_path):
    (tmp_path / "key").write_text("the-key\n")
    process = {"service.name": "web", "deployment.environment.name": "prod", "process.pid": "7"}
    with peer("backend", "-address", tmp_path / "apm.socket") as agent, peer("backend") as intake:
        backends = {
            "agent": {"type": "datadog", "url": f"unix://{agent.address}"},
            "intake": {"type": "datadog", "url": f"http://{intake.address}"},
        }
        backends["intake"]["api_key_file"] = str(tmp_path / "key")
        write_backlog(tmp_path, [[Sample(["main"], process=process)]], *backends)
        with sending(tmp_path, backends) as started:
            for name in backends:
                wait_until_passed(started, name, 1)
        by_socket, by_key = agent.answered(200)[0], intake.answered(200)[0]

    assert (by_socket["path"], by_key["path"]) == ("/profiling/v1/input", "/api/v2/profile")
    assert by_key["headers"]["Dd-Api-Key"] == ["the-key"]
    profile = by_socket["profiles"][0]
    assert (profile["labels"]["service"], profile["labels"]["env"]) == ("web", "prod")
    assert "process_id" not in profile["labels"]
    assert profile["samples"][0]["labels"]["process_id"] == "7"


def test_the_doctor_probes_each_backend_without_sending_samples(tmp_path):
    with peer("collector") as collector, peer("backend") as server, peer("backend") as closed:
        closed.order(status=403, message="not for you")
        backends = {kind: {"type": kind, "url": f"http://{server.address}"} for kind in KINDS}
        backends["otlp"] = {"type": "otlp", "url": f"grpc://{collector.grpc_address}"}
        backends["closed"] = {"type": "pyroscope", "url": f"http://{closed.address}"}
        (tmp_path / "settings").write_text(settings_for(backends))
        result = hostprof("doctor", "--socket", "off", "-c", tmp_path / "settings", check=False)

        assert len(server.requests + collector.requests) >= len(KINDS)
        assert not +totals(server.profiles + collector.profiles)
    assert "HTTP 403: not for you" in result.stdout
    assert result.stdout.count("HTTP 4") == 1 and "gRPC status" not in result.stdout


def pyroscope_total(url, service, profile_type):
    now_ms = int(time.time() * 1000)
    query = {"profileTypeID": profile_type, "labelSelector": f'{{service_name="{service}"}}'}
    request = urllib.request.Request(
        f"{url}/querier.v1.QuerierService/SelectMergeStacktraces",
        json.dumps(query | {"start": now_ms - 600_000, "end": now_ms + 60_000}).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as answer:
        return int(json.load(answer).get("flamegraph", {}).get("total", 0))


@pytest.mark.parametrize("kind", EXPECTED)
def test_a_server_takes_the_hardest_batches(tmp_path, kind):
    """The server is a real one when HOSTPROF_TEST_PYROSCOPE_URL, or its like, gives its address."""
    real = os.environ.get(f"HOSTPROF_TEST_{kind.upper()}_URL")
    service = f"hostprof-test-{uuid.uuid4().hex[:8]}"
    with peer("collector" if kind == "otlp" else "backend") as stand_in:
        backends = {kind: {"type": kind, "url": real or f"http://{stand_in.address}"}}
        write_backlog(tmp_path, [every_event(service), crowded(service)], kind)
        with sending(tmp_path, backends) as started:
            assert wait_until_passed(started, kind, 2)["dropped"] == 0, started.log

    if real and kind == "pyroscope":
        for profile_type, total in {
            "process_cpu:cpu:nanoseconds:cpu:nanoseconds": 17004 * CPU_PERIOD,
            "off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds": 500,
            "memory:alloc_space:bytes:space:bytes": 1100,
            "memory:inuse_space:bytes:space:bytes": 1300,
        }.items():
            query = (real, service, profile_type)
            wait_for(lambda q=query, t=total: pyroscope_total(*q) == t, profile_type)
