"""Flags, variables and the file, through `config check` and `config show`."""

import os
import re

import pytest

from support.paths import ROOT
from support.program import hostprof

EXAMPLE = ROOT / "conf" / "hostprof.yaml"


@pytest.fixture
def config(tmp_path):
    def run(action, content, *flags, check=True, **variables):
        path = tmp_path / "settings.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        environment = {**os.environ, **variables}
        return hostprof("config", action, "-c", path, *flags, check=check, env=environment)

    return run


@pytest.fixture
def show(config):
    return lambda *given, **variables: re.sub(
        r"  # from .*", "", config("show", *given, **variables).stdout
    )


def keys_of(text):
    return re.findall(r"^ *([a-z_]+):", text, re.MULTILINE)


def test_the_example_holds_every_key_with_its_default(show):
    assert show(EXAMPLE.read_text()) == show("")
    assert sorted(keys_of(EXAMPLE.read_text())) == sorted(keys_of(show("")))


def test_what_is_shown_reads_back_the_same(show):
    shown = show("""
labels: {"a b": "c: d", empty: ""}
store: {max_size: 1500 MB, max_age: 36h}
cpu_limit: 0.25%
http: {listen: off}
rules: [{exclude: {service.name: "kube-*"}}, {rename: {a: b}, set: {c: "null"}}]
backends: [{type: otlp, url: "http://127.0.0.1:1", protocol: grpc, timeout: 1.5s}]
""")
    assert "timeout: 1500ms" in shown and 'exclude: {service.name: "kube-*"}' in shown
    assert show(shown) == shown


def test_flags_beat_variables_which_beat_the_file(show):
    file = "frequency: 1\nevents: [cpu, wall]\nstore: {directory: /file}\n"
    variables = {"HOSTPROF_FREQUENCY": "2", "HOSTPROF_EVENTS": "heap,alloc", "HOSTPROF_STORE": "/v"}
    for shown, frequency, events, store in [
        (show(file), 1, "cpu, wall", "/file"),
        (show(file, **variables), 2, "heap, alloc", "/v"),
        (
            show(file, "-F3", "-e", "mmap", "--set", "store.directory=/f", **variables),
            3,
            "mmap",
            "/f",
        ),
    ]:
        assert f"\nfrequency: {frequency}\n" in shown
        assert f"\nevents: [{events}]\n" in shown
        assert f"  directory: {store}\n" in shown


@pytest.mark.parametrize(
    "content",
    [
        "\ufefffrequency: 49\r\ninterval: 90s\r\nkernel_stacks: false\r\n",
        "frequency: '49'\ninterval: \"90 s\"\nkernel_stacks: No",
        "---\nfrequency: 49 Hz\ninterval: 1m 30s\nkernel_stacks: 'False'\nstore:\n...\n",
        '{"frequency": 49.0, "interval": 90, "kernel_stacks": "off", "events": "cpu"}',
        "frequency: 49\ninterval: 1.5 minutes\nkernel_stacks: no\n".encode("utf-16"),
    ],
)
def test_files_read_as_people_mean_them(show, content):
    assert show(content) == show("", "-F", 49, "--interval", "90s", "--no-kernel-stacks")


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))
REFUSED = {
    "misspelled": ("\nfrequncy: 1", ':2: unknown key "frequncy"; did you mean "frequency"?'),
    "nested": (
        "store:\n  max-age: 1h",
        ':2: unknown key "store.max-age"; did you mean "store.max_age"?',
    ),
    "misplaced": ("listen: off", ':1: unknown key "listen"; did you mean "http.listen"?'),
    "section": (
        "store: /x",
        ':1: store is a section, not a value; did you mean "store.directory"?',
    ),
    "duplicate": ("interval: 1s\n\ninterval: 2s", ':3: duplicate key "interval", also on line 1'),
    "dotted": ("log.level: info\nlog: {level: debug}", ':2: duplicate key "log.level"'),
    "label": ("labels:\n  a: 1\n  a: 2", ':3: duplicate key "a"'),
    "word": ("frequency: fast", ':1: frequency: "fast" is not a whole number'),
    "list": ("frequency: [1]", ":1: frequency takes a single value, not a list"),
    "zero": ("frequency: 0", ":1: frequency: 0 is out of range; use 1 to 10000"),
    "negative": ("interval: -5s", ":1: interval: -5s is out of range; use 100ms to 1h"),
    "huge": (
        "memory_limit: 99999999999999999999G",
        ":1: memory_limit: 99999999999999999999G is out",
    ),
    "comma": ("cpu_limit: 0,5", ':1: cpu_limit: "0,5" is not a percentage'),
    "choice": ("log: {level: loud}", ':1: log.level: "loud" is not one of error, warning'),
    "address": ("http: {listen: 7171}", ':1: http.listen: "7171" is not an address and port'),
    "backend key": (
        "backends:\n- type: otlp\n  ulr: x",
        ':3: unknown key "ulr"; did you mean "url"?',
    ),
    "backend type": ("backends:\n- {type: otpl, url: 'http://localhost'}", ":2: backends: "),
    "idle rule": ("rules:\n- match: {a: b}", ":2: rules: this rule does nothing"),
    "owner": ("rules:\n- set: {hostprof.owner.uid: 0}", ":2: set: labels that start with"),
    "tab": ("store:\n\tmax_age: 1h", ":2: this is not YAML"),
    "no space": ("frequency:19", ":1: the file takes keys and values"),
    "latin-1": (b"\n# caf\xe9\n", ":2: "),
    "documents": ("frequency: 1\n---\nfrequency: 2", ":3: a second document starts"),
    "bomb": (BOMB, "more than 32 aliases"),
    "cycle": ("store: &s {max_age: *s}", ":1: store.max_age takes a single value"),
    "no-break space": ("btf: x\nfrequency:\u00a05\ninterval: 1\n", ":2: this is not YAML: replace"),
    "deep": ("[" * 500_000, ":1: nested more than 8 deep"),
    "large": ("#" * (2**20 + 1), "too large"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_with_its_line_and_the_remedy(config, case):
    content, message = REFUSED[case]
    result = config("check", content, check=False)
    assert result.returncode == 2
    assert "settings.yaml" in result.stderr and message in result.stderr


@pytest.mark.parametrize(
    "content, message",
    [
        ("events: [cpu, cpus]", 'there is no event "cpus"'),
        ("kubernetes: {api_url: 'api:6443'}", "must start with https://"),
        ("kubernetes: {mode: off, opt_in: true}", "kubernetes.mode is off"),
    ],
)
def test_check_refuses_what_run_would(config, content, message):
    result = config("check", content, check=False)
    assert result.returncode == 2 and message in result.stderr


def test_a_clusters_settings_can_be_checked_outside_it(config):
    config("check", "kubernetes: {mode: on, opt_in: true}")


def test_a_misspelled_variable_is_refused_and_those_of_a_service_are_not(config):
    result = config("check", "", check=False, HOSTPROF_FREQENCY="5")
    assert result.returncode == 2 and "did you mean HOSTPROF_FREQUENCY?" in result.stderr
    result = config("check", "", check=False, HOSTPROF_INTERVAL="soon")
    assert result.returncode == 2 and "HOSTPROF_INTERVAL: " in result.stderr
    assert not config("check", "", HOSTPROF_PORT="tcp://x:1", HOSTPROF_SERVICE_HOST="x").stderr


def test_credentials_are_never_shown(show):
    shown = show(
        """
symbols: {debuginfod_urls: ["http://me:SECRET@127.0.0.1:1"]}
backends:
- {type: otlp, url: "http://me:SECRET@127.0.0.1:2", headers: {X-Key: SECRET}}
- {type: parca, url: "http://127.0.0.1:3", proxy: "http://me:SECRET@127.0.0.1:4"}
""",
        OTEL_EXPORTER_OTLP_HEADERS="Api-Key=SECRET",
    )
    assert "SECRET" not in shown
    assert all(part in shown for part in ("X-Key", "Api-Key", "127.0.0.1:2", "127.0.0.1:4"))


def test_a_backend_is_put_together_from_every_source(show):
    otel = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
    }
    assert re.search(r"type: otlp\n.*127.0.0.1:1.*\n.*protocol: grpc", show("", **otel))
    flags = ["--otlp", "http://127.0.0.1:2", "--backend-option", "compression=zstd"]
    shown = show("backends: [{type: OTLP, tenant: t}]", *flags, "--otlp=http://127.0.0.1:3", **otel)
    first, second = shown.split("type: otlp")[1:]
    assert all(part in first for part in (":2", "protocol: grpc", "zstd", "tenant: t"))
    assert ":3" in second and "tenant" not in second and "127.0.0.1:1" not in shown


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "usage: hostprof COMMAND"),
        (["recrod"], 'did you mean "record"?'),
        (["config", "check", "--intervall", "1s"], "did you mean --interval?"),
        (["config", "check", "-F"], "-F needs a value"),
        (["config", "check", "-p", "redis"], "is not a process ID"),
        (["config", "check", "-c", "/absent.yaml"], "cannot read the settings in /absent.yaml"),
        (["config", "check", "--backend-option", "tenant=t"], "put it after --otlp"),
        (["config"], "check|show"),
        (["status", "now"], 'not "now"'),
    ],
)
def test_bad_usage_exits_2(arguments, message):
    result = hostprof(*arguments, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
