"""Each cause of a refusal is provoked, and must be named: that one and no other."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import guest
from support.daemon import daemon
from support.paths import HOSTPROF
from support.program import NAMESPACES, NOBODY, hostprof, running, wait_for
from support.tools import build

# What only this cause's line says.
PHRASES = {
    "unprivileged": "takes root's privileges",
    "capability": "this process lacks",
    "user_namespace": "user namespace",
    "seccomp": "seccomp filter",
    "security_module": "security module",
    "paranoid": "perf_event_paranoid",
    "lockdown": "lockdown is in",
    "memlock": "locked memory",
    "open_files": "limit on open files",
    "btf_hidden": "is hidden",
    "no_btf": "no type information",
    "old_kernel": "older than",
    "deadlock": "deadlock",
    "no_event": "does not have that event",
}
DOCTOR = ["doctor", "-c", "/dev/null", "--socket", "off"]
RECORD = ["record", "--socket", "off"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
WITHOUT_ADMIN = "setpriv --bounding-set=-sys_admin"


def deny():
    return build("deny.c", "-lbpf", "-lseccomp")


def after_mounting(script):
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def as_kernel(release):
    """No guest can show these: the release's text is replaced."""
    return after_mounting(
        f"mount -t tmpfs none /mnt; echo {release} >/mnt/release; "
        "mount --bind /mnt/release /proc/sys/kernel/osrelease"
    )


def run_under(prefix, *arguments):
    """Through a descriptor, since the checkout may be closed to an ordinary user."""
    with open(HOSTPROF) as program:
        command = [*prefix, f"/proc/self/fd/{program.fileno()}", *arguments]
        return subprocess.run(
            list(map(str, command)), capture_output=True, text=True, pass_fds=[program.fileno()]
        )


def checks(report, status=None, name=None):
    return [
        check
        for check in json.loads(report)["checks"]
        if status in (None, check["status"]) and name in (None, check["check"])
    ]


def assert_blames(cause, report, message):
    assert [check["cause"] for check in checks(report, "failed")] == [cause], report
    assert [name for name, phrase in PHRASES.items() if phrase in message] == [cause], message
    assert "remedy: " in message


def examine(pid, *options):
    return hostprof(*DOCTOR, "--json", "-p", pid, *options, check=False)


def test_a_healthy_host_is_sampled():
    lines = hostprof(*DOCTOR, "-e", "cpu,page-faults").stdout.splitlines()
    assert any(line.startswith("ok      sampling") for line in lines)
    assert any("page-faults can be recorded" in line for line in lines)


REFUSALS = {
    "nobody": ("unprivileged", lambda: NOBODY),
    "no CAP_BPF": ("capability", lambda: ["setpriv", "--bounding-set=-bpf,-sys_admin"]),
    "unshare -r": ("user_namespace", lambda: ["unshare", "--map-root-user"]),
    "filter on perf": ("seccomp", lambda: [deny(), "errno", "perf_event_open"]),
    "filter on bpf": ("seccomp", lambda: [deny(), "errno", "bpf"]),
    "filter that kills": ("seccomp", lambda: [deny(), "kill", "perf_event_open"]),
    "few files": ("open_files", lambda: ["prlimit", "--nofile=16"]),
    "covered BTF": ("btf_hidden", lambda: after_mounting("mount -t tmpfs none /sys/kernel/btf")),
    "no BTF": (
        "no_btf",
        lambda: after_mounting("mount -t tmpfs none /sys/kernel; mkdir /sys/kernel/mm"),
    ),
    "Linux 5.4": ("old_kernel", lambda: as_kernel("5.4.0")),
    "Linux 6.2": ("deadlock", lambda: as_kernel("6.2.16")),
}


@pytest.mark.parametrize("situation", REFUSALS)
def test_a_refusal_is_explained(situation):
    cause, prefix = REFUSALS[situation]
    doctor = run_under(prefix(), *DOCTOR, "--json")
    record = run_under(prefix(), *RECORD, "--", "true")
    assert (doctor.returncode, record.returncode) == (1, 1)
    assert_blames(cause, doctor.stdout, record.stderr)


def test_a_filter_is_named_with_its_call_and_a_remedy_for_each_place():
    report = run_under([deny(), "errno", "perf_event_open"], *DOCTOR, "--json").stdout
    (check,) = checks(report, "failed")
    assert check["text"].endswith("the system call perf_event_open")
    assert {"shell", "unit", "docker", "pod"} <= set(check["remedies"])


def test_the_remedies_work(tmp_path):
    btf = shutil.copy("/sys/kernel/btf/vmlinux", tmp_path)
    for prefix, options in [
        (REFUSALS["covered BTF"][1](), ["--btf", btf]),
        (as_kernel("6.2.16"), ["--allow-unsafe-kernel"]),
        ([deny(), "errno", "reboot"], []),
    ]:
        result = run_under(prefix, *DOCTOR, "--json", *options)
        assert checks(result.stdout, "ok", "sampling"), result.stdout
        assert result.returncode == 0


@pytest.mark.parametrize(
    ("prefix", "name", "cause"),
    [
        (NAMESPACES, "processes", "pid_namespace"),
        (["setpriv", "--bounding-set=-sys_ptrace"], "files", "capability"),
        (after_mounting("mount --bind /dev/null /proc/kallsyms"), "kernel names", "no_kallsyms"),
    ],
)
def test_what_costs_a_part_of_the_profile_is_a_warning(prefix, name, cause):
    result = run_under(prefix, *DOCTOR, "--json")
    assert [check["cause"] for check in checks(result.stdout, "warning", name)] == [cause]
    assert result.returncode == 0, result.stdout


def started(process, name):
    wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == f"{name}\n", name)
    wait_for(lambda: "libc" in Path(f"/proc/{process.pid}/maps").read_text(), "its libraries")
    return process.pid


@pytest.mark.parametrize(
    ("removed", "cause"),
    [([], None), (["--strip-all"], "no_symbols"), (["-R", ".eh_frame*"], "no_unwind_data")],
)
def test_a_process_is_told_what_its_files_lack(tmp_path, removed, cause):
    program = tmp_path / "chain"
    subprocess.run(["objcopy", *removed, build("chain.c"), program], check=True)
    with running(program, 600) as process:
        report = examine(started(process, "chain")).stdout
    (own,) = [check for check in checks(report, name="file") if str(program) in check["text"]]
    assert own["cause"] == cause
    assert checks(report, "ok", "activity") and checks(report, "ok", "rules")


def test_an_idle_process_and_the_rule_that_excludes_it_are_named(tmp_path):
    settings = tmp_path / "settings.yaml"
    settings.write_text("rules:\n  - exclude: {process.name: sleep}\n")
    with running("sleep", 600) as process:
        pid = started(process, "sleep")
        wait_for(lambda: "\tS " in Path(f"/proc/{pid}/status").read_text(), "its sleep")
        result = examine(pid, "-c", settings)
    assert [check["cause"] for check in checks(result.stdout, name="activity")] == ["idle"]
    assert f"line 2 of {settings}" in checks(result.stdout, "failed", "rules")[0]["text"]
    assert result.returncode == 1


def test_a_process_outside_the_daemons_selection_is_told_so(tmp_path):
    settings = tmp_path / "settings.yaml"
    settings.write_text("select: {units: [another]}")
    with running("sleep", 600) as process:
        result = examine(started(process, "sleep"), "-c", settings)
    assert "not among those under `select`" in checks(result.stdout, "warning", "rules")[0]["text"]


def test_a_process_that_is_missing_or_another_users_is_named():
    with subprocess.Popen("true") as gone:
        pass
    assert "no process" in checks(examine(gone.pid).stdout, "failed")[0]["text"]
    lines = run_under(NOBODY, *DOCTOR, "-p", os.getpid()).stdout
    assert "another user's" in lines and "ask the administrator" in lines


def test_an_ordinary_user_needs_nothing_where_a_daemon_runs():
    with running("sleep", 600) as nothing, daemon("-p", nothing.pid) as served:
        result = run_under(NOBODY, *DOCTOR, "--socket", served.socket)
    assert "your own processes" in result.stdout
    assert result.returncode == 0


def test_a_runtime_is_named():
    with running(sys.executable, "-c", "print(flush=True); input()", **PIPES) as process:
        process.stdout.readline()
        (check,) = checks(examine(process.pid).stdout, "ok", "runtime")
    assert f"{sys.version_info.major}.{sys.version_info.minor}" in check["text"]


def attempt(name, prefix="", options=""):
    """A line of a guest's script that leaves NAME.json and NAME.err."""
    return (
        f"{prefix} hostprof {' '.join(DOCTOR)} --json {options} >{name}.json; "
        f"{prefix} hostprof {' '.join(RECORD)} -F 499 -o {name}.folded {options} "
        f"-- chain 0.3 2>{name}.err\n"
    )


def assert_works(result, name):
    assert json.loads(result.text(f"{name}.json"))["ok"], result.text(f"{name}.json")
    assert result.folded(f"{name}.folded").whole.through("main", "outer", "middle").total


@pytest.fixture(scope="module")
def debian_12():
    script = (
        attempt("paranoid", WITHOUT_ADMIN)
        + "echo 2 >/proc/sys/kernel/perf_event_paranoid\n"
        + attempt("seccomp", f"{WITHOUT_ADMIN} deny errno perf_event_open")
        + attempt("security_module", "deny module perf_event_open")
        + attempt("no_event", options="-e cycles")
        + "echo integrity >/sys/kernel/security/lockdown\n"
        + "echo 2 >/proc/sys/kernel/kptr_restrict\n"
        + attempt("strict", f"prlimit --memlock=65536 {WITHOUT_ADMIN},-sys_resource")
        + "echo confidentiality >/sys/kernel/security/lockdown\n"
        + attempt("lockdown")
    )
    return guest.run("6.1", script + "true", files=[deny(), build("chain.c")])


@pytest.mark.extended
@pytest.mark.parametrize(
    "cause", ["paranoid", "seccomp", "security_module", "no_event", "lockdown"]
)
def test_a_host_wide_refusal_is_explained(debian_12, cause):
    assert_blames(cause, debian_12.text(f"{cause}.json"), debian_12.text(f"{cause}.err"))


@pytest.mark.extended
def test_integrity_lockdown_little_locked_memory_and_no_admin_do_no_harm(debian_12):
    assert_works(debian_12, "strict")


@pytest.mark.extended
def test_hidden_kernel_addresses_cost_only_the_kernels_names(debian_12):
    warnings = checks(debian_12.text("strict.json"), "warning")
    assert [check["cause"] for check in warnings] == ["kptr_restrict"]
    assert debian_12.text("strict.err").count("kptr_restrict") == 1


@pytest.mark.extended
def test_the_locked_memory_limit_is_named_where_it_applies():
    limited = "prlimit --memlock=65536 setpriv --bounding-set=-sys_resource"
    result = guest.run("5.10", attempt("memlock", limited) + "true", files=[build("chain.c")])
    assert_blames("memlock", result.text("memlock.json"), result.text("memlock.err"))
