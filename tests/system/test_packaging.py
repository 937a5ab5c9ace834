"""The deb, `meson install`, the unit under a real systemd, and the shell completion."""

import re
import shlex
import subprocess

import pytest

from support import debian_guest, guest
from support.paths import HOSTPROF, ROOT
from support.program import hostprof
from support.qemu import Machine
from support.tools import build, need

SERVICE = """
set -e
trap 'journalctl -u hostprof -o cat --no-pager | tee journal' EXIT
PAUSE=2
property() { systemctl show --value -p $1 hostprof; }
report() { hostprof report --format folded --where systemd.unit=$1.service; }
shown() { report $1 | grep -q 'main.*heavy'; }
# Runs a locked-down service until the store shows it.
serve() {
    systemd-run -q -u $1 -p DynamicUser=yes -p PrivateUsers=yes -p CPUQuota=50% /opt/chain 900
    wait_for shown $1
    systemctl stop $1
}
install -m 711 /share/chain /opt/chain
install /share/chain /opt/readable
cat /proc/sys/kernel/perf_event_paranoid >paranoid

dpkg -i /share/hostprof_*.deb
systemctl is-active hostprof >installed
systemd-analyze security hostprof >security
serve shop
report shop >shop.folded
hostprof report -o host.folded
systemd-run -q --wait --pipe -p DynamicUser=yes \
    hostprof record --format folded -o - -- /opt/readable 1 >own.folded

echo 'interval: 2s' >/etc/hostprof/hostprof.yaml
property MainPID >reloaded
systemctl reload hostprof
property MainPID >>reloaded

mkdir -p /etc/systemd/system/hostprof.service.d
printf '[Service]\\nWatchdogSec=15\\nRestartSec=0\\nTimeoutAbortSec=1\\n' \
    >/etc/systemd/system/hostprof.service.d/impatient.conf
dpkg -i /share/hostprof_*.deb
report shop >reinstalled.folded
cp /etc/hostprof/hostprof.yaml settings

stopped=$(property MainPID)
kill -STOP $stopped
restarted() { [ $(property MainPID) != $stopped ] && systemctl is-active hostprof; }
wait_for restarted
serve later

dpkg --purge hostprof
ls -d /var/lib/hostprof /etc/hostprof /usr/bin/hostprof >left 2>/dev/null || true
"""


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    directory = tmp_path_factory.mktemp("deb")
    return subprocess.check_output([ROOT / "packaging/build-deb", directory], text=True).strip()


@pytest.fixture(scope="module")
def service(deb):
    machine = Machine("6.1", steady=True)
    return guest.run_on_disk(machine, debian_guest.disk(machine), SERVICE, [deb, build("chain.c")])


@pytest.mark.extended
class TestDebianPackage:
    def test_lintian_finds_nothing(self, deb):
        command = [need("lintian"), "--allow-root", "--fail-on", "error,warning", deb]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    def test_the_unit_becomes_ready_on_stock_settings(self, service):
        assert service.text("paranoid") == "3\n"
        assert service.text("installed") == "active\n"

    def test_the_unit_is_hardened(self, service):
        exposure = re.search(
            r"exposure level for hostprof.service: (\S+)", service.text("security")
        )
        assert float(exposure[1]) <= 4.0

    def test_another_service_is_profiled_under_its_units_name(self, service):
        spinning = service.folded("shop.folded").through("heavy")
        assert spinning.share("_start", "main", "outer", "middle", "heavy") >= 0.95, spinning
        assert not service.folded("shop.folded").of("hostprof").total
        assert service.folded("host.folded").through("do_syscall_64_[k]").total

    def test_a_user_without_privileges_records_through_the_unit(self, service):
        assert service.folded("own.folded").through("main", "outer", "middle", "heavy").total

    def test_a_reload_keeps_the_process(self, service):
        before, after = service.text("reloaded").split()
        assert before == after != "0"

    def test_reinstalling_keeps_the_store_and_the_settings(self, service):
        assert service.folded("reinstalled.folded").total >= service.folded("shop.folded").total
        assert service.text("settings") == "interval: 2s\n"

    def test_the_watchdog_restarts_a_stopped_daemon(self, service):
        assert "Watchdog timeout" in service.text("journal")

    def test_purging_leaves_nothing(self, service):
        assert service.text("left") == ""


def meson_install(destination):
    command = [need("meson"), "install", "--no-rebuild", "--quiet", "-C", HOSTPROF.parent]
    subprocess.run([*command, "--destdir", destination], check=True)


def test_meson_install_keeps_existing_settings(tmp_path):
    meson_install(tmp_path)
    settings = tmp_path / "etc/hostprof/hostprof.yaml"
    hostprof("config", "check", "-c", settings)
    settings.write_text("frequency: 7\n")
    meson_install(tmp_path)
    assert settings.read_text() == "frequency: 7\n"
    unit = (tmp_path / "usr/local/lib/systemd/system/hostprof.service").read_text()
    assert "ExecStart=/usr/local/bin/hostprof run\n" in unit


@pytest.mark.extended
def test_what_meson_installs_runs_without_the_checkout(tmp_path):
    meson_install(tmp_path)
    files = {str(p.relative_to(tmp_path)): p for p in tmp_path.rglob("*") if p.is_file()}
    script = "rm /usr/bin/hostprof; /usr/local/bin/hostprof record -o out.folded -- chain 1"
    result = guest.run("6.1", script, files={**files, "/usr/bin/chain": build("chain.c")})
    assert result.folded("out.folded").through("main", "outer", "middle", "heavy").total


@pytest.mark.parametrize(
    "typed, expected",
    [
        ("re", ["record", "report"]),
        ("config ch", ["check"]),
        ("run --pyro", ["--pyroscope"]),
        ("record --dur", ["--duration"]),
        ("record --pyro", []),
        ("record -e off", ["off-cpu"]),
        ("record -- make --dur", []),
    ],
)
def test_completion(typed, expected):
    words = [str(HOSTPROF), *typed.split()]
    script = f"""
        source {shlex.quote(str(ROOT / "packaging/hostprof.bash"))}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _hostprof {shlex.join([words[0], words[-1], words[-2]])}
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == expected


def test_every_package_has_the_programs_version():
    version = hostprof("--version").stdout.split()[-1]
    for file, line in {
        "debian/changelog": f"hostprof ({version})",
        "hostprof.spec": f"Version:        {version}\n",
        "helm/hostprof/Chart.yaml": f"appVersion: {version}\n",
        "kubernetes/hostprof.yaml": f"/hostprof:{version}\n",
    }.items():
        assert line in (ROOT / "packaging" / file).read_text(), file
