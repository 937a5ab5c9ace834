"""Workloads' labels and selection, with real cgroups that are named as the runtimes name them."""

import json
import subprocess
import uuid

import pytest

from support import cgroups, guest
from support.daemon import daemon
from support.paths import HOSTPROF
from support.pod_api import PodApi
from support.pprof import Pprof
from support.program import hostprof, running, wait_for
from support.tools import build


@pytest.fixture
def top():
    with cgroups.cgroup() as directory:
        yield directory


class Pod:
    def __init__(self, name, profile=None):
        self.name, self.uid, self.container = name, str(uuid.uuid4()), uuid.uuid4().hex * 2
        self.annotations = {"hostprof/profile": profile} if profile else {}

    def cgroup(self, top):
        pod = f"kubepods-pod{self.uid.replace('-', '_')}.slice"
        return top / pod / f"cri-containerd-{self.container}.scope"

    def json(self, version="10"):
        owner = {"controller": True, "kind": "ReplicaSet", "name": f"{self.name}-5d9c"}
        status = {"name": "app", "containerID": f"containerd://{self.container}"}
        return {
            "metadata": {
                "name": self.name,
                "namespace": "shop",
                "uid": self.uid,
                "resourceVersion": version,
                "annotations": self.annotations,
                "labels": {"pod-template-hash": "5d9c", "team": "red", "secret": "x"},
                "ownerReferences": [owner],
            },
            "spec": {"containers": [{"name": "app", "image": "shop/web:1.2"}]},
            "status": {"containerStatuses": [status]},
        }

    def write_logs(self, logs):
        directory = logs / "pods" / f"shop_{self.name}_{self.uid}" / "app"
        directory.mkdir(parents=True)
        link = logs / "containers" / f"{self.name}_shop_app-{self.container}.log"
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(directory / "0.log")


def spin_in(directory, seconds):
    return [*cgroups.inside(directory), build("chain.c"), str(seconds)]


def record_in(tmp_path, directories, *options):
    """The labels of a short process in each cgroup, by service."""
    script = "; ".join(
        f"sh -c 'echo $$ >{cgroups.inside(d)[-1]}/cgroup.procs; exec {build('chain.c')} 0.03'"
        for d in directories
    )
    hostprof("record", "-F", 499, "-o", tmp_path / "out.pb.gz", *options, "--", "sh", "-c", script)
    return services(tmp_path / "out.pb.gz")


def services(path):
    samples = [s for s in Pprof.read(path).samples if s.labels["process.name"] == "chain"]
    return {sample.labels["service.name"]: sample.labels for sample in samples}


def test_short_processes_keep_their_unit_and_container(top, tmp_path):
    container = uuid.uuid4().hex * 2
    config = tmp_path / "containers" / container / "config.v2.json"
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps({"Name": "/cache", "Config": {"Image": "redis:7"}}))
    directories = [
        top / "system.slice/worker@2.service",
        top / "user@1000.service/app.slice/editor.service",
        top / f"docker-{container}.scope",
        top / "session-3.scope",
    ]
    found = record_in(tmp_path, directories, "--set", f"docker_directory={tmp_path}")
    assert set(found) == {"worker", "editor", "cache", "chain"}
    assert found["worker"]["systemd.unit"] == "worker@2.service"
    assert found["editor"]["systemd.user_unit"] == "editor.service"
    assert found["cache"]["container.id"] == container
    assert found["cache"]["container.image.name"] == "redis"
    assert "container.id" not in found["chain"]


def test_a_cgroup_namespace_hides_nothing(top, tmp_path):
    container, output = uuid.uuid4().hex * 2, tmp_path / "out.pb.gz"
    command = [*cgroups.inside(top / f"docker-{container}.scope"), "unshare", "--cgroup", HOSTPROF]
    command += ["record", "-F", "499", "-o", output, "--", build("chain.c"), "0.05"]
    subprocess.run(command, check=True)
    assert services(output)["chain"]["container.id"] == container


@pytest.mark.extended
def test_a_container_is_named_and_selected_under_cgroup_v1():
    container = uuid.uuid4().hex * 2
    script = f"""
        umount /sys/fs/cgroup; mount -t tmpfs none /sys/fs/cgroup
        mkdir /sys/fs/cgroup/cpu; mount -t cgroup -o cpu none /sys/fs/cgroup/cpu
        mkdir -p /sys/fs/cgroup/cpu/docker/{container}
        chain 600 &
        echo $! >/sys/fs/cgroup/cpu/docker/{container}/tasks
        hostprof record --container {container[:12]} -d 1s -o out.pb.gz
    """
    result = guest.run("5.10", script, files=[build("chain.c")])
    assert set(Pprof(result.files["out.pb.gz"]).by_label("container.id")) == {container}


@pytest.mark.parametrize("option", ["--unit", "--container", "--pod"])
def test_a_name_selects_its_cgroup_and_no_other(top, tmp_path, option):
    unit, pod = f"unit-{uuid.uuid4().hex}", Pod("web-1")
    pod.write_logs(tmp_path)
    name = {"--unit": unit, "--container": pod.container[:12], "--pod": "shop/web-*"}[option]
    directories = [top / f"{unit}.service", pod.cgroup(top)]
    output, stats = tmp_path / "out.pb.gz", tmp_path / "stats.json"
    with running(*spin_in(directories[0], 600)), running(*spin_in(directories[1], 600)):
        wait_for(lambda: all(map(cgroups.cpu_seconds, directories)), "both to run")
        hostprof(
            *("record", option, name, "-d", "700ms", "-F", 499, "-o", output, "--stats", stats),
            *("--set", f"kubernetes.log_directory={tmp_path}"),
        )
    assert set(services(output)) == {unit if option == "--unit" else "app"}
    samples = json.loads(stats.read_text())["samples"]
    assert samples["stored"] > 0.9 * samples["taken"], "the kernel should have done the selecting"


def test_a_name_that_matches_nothing_is_an_error(top):
    result = hostprof("record", "--unit", f"no-{top.name}", "-d", "100ms", check=False)
    assert result.returncode == 1
    assert f"nothing that runs on this host matches --unit no-{top.name}" in result.stderr


@pytest.mark.parametrize(("opt_in", "expected"), [("false", {"a", "c"}), ("true", {"c"})])
def test_pods_come_from_every_page_and_choose_by_annotation(top, tmp_path, opt_in, expected):
    pods = [Pod("a"), Pod("b", "false"), Pod("c", "true")]
    with PodApi(tmp_path, [pod.json() for pod in pods]) as api:
        settings = ["--set", "kubernetes.pod_labels=team", "--set", f"kubernetes.opt_in={opt_in}"]
        found = record_in(tmp_path, [pod.cgroup(top) for pod in pods], *api.options, *settings)
    assert set(found) == expected
    assert found["c"]["host.name"] == "node-1"
    assert {request["fieldSelector"] for request in api.requests} == {"spec.nodeName=node-1"}
    assert {key: value for key, value in found["c"].items() if key[:4] in ("k8s.", "cont")} == {
        "container.id": pods[2].container,
        "container.image.name": "shop/web",
        "container.image.tag": "1.2",
        "k8s.container.name": "app",
        "k8s.deployment.name": "c",
        "k8s.namespace.name": "shop",
        "k8s.node.name": "node-1",
        "k8s.pod.label.team": "red",
        "k8s.pod.name": "c",
        "k8s.pod.uid": pods[2].uid,
        "k8s.replicaset.name": "c-5d9c",
    }


@pytest.mark.parametrize("skip, expected", [(False, {"a", "app", "host"}), (True, {"a", "host"})])
def test_a_pod_that_may_have_opted_out_can_be_left_out(top, tmp_path, skip, expected):
    described, unknown = Pod("a"), Pod("b", "false")
    unknown.write_logs(tmp_path)
    directories = [described.cgroup(top), unknown.cgroup(top), top / "host.service"]
    with PodApi(tmp_path, [described.json()]) as api:
        options = [*api.options, "--set", f"kubernetes.log_directory={tmp_path}"]
        found = record_in(tmp_path, directories, *options, f"--set=kubernetes.skip_unknown={skip}")
    assert set(found) == expected


def test_the_logs_name_a_pod_when_the_api_refuses(top, tmp_path):
    pod = Pod("web-1")
    pod.write_logs(tmp_path)
    with PodApi(tmp_path, []) as api:
        api.refusals = [("limit", 403)] * 100
        options = [*api.options, "--set", f"kubernetes.log_directory={tmp_path}"]
        labels = record_in(tmp_path, [pod.cgroup(top)], *options)["app"]
        doctor = hostprof("doctor", "-c", "/dev/null", "--socket", "off", *options)
    assert (labels["k8s.namespace.name"], labels["k8s.pod.name"]) == ("shop", "web-1")
    assert "ClusterRole that may list and watch pods" in doctor.stdout


def test_a_password_in_the_apis_url_is_not_logged(tmp_path):
    with PodApi(tmp_path, []) as api:
        api.refusals = [("limit", 403)] * 100
        url = f"--set=kubernetes.api_url=https://me:SECRET@127.0.0.1:{api.server_port}"
        result = hostprof("record", *api.options, url, "--", "true")
    assert "cannot get pods" in result.stderr and "SECRET" not in result.stderr


def test_the_watch_outlasts_expiry_and_a_new_token(top, tmp_path):
    old, added, missed = [Pod(f"old-{i}") for i in range(3)], Pod("added"), Pod("missed")
    with PodApi(tmp_path, [pod.json() for pod in old]) as api:
        api.refusals = [("continue", 410)]
        with daemon("--cgroup", top, "-F", 499, *api.options) as running_daemon:

            def wait_for_pods(count, watches):
                wait_for(lambda: len(api.watches()) == watches, "a watch")
                wait_for(lambda: running_daemon.status()["kubernetes"]["pods"] == count, "pods")

            wait_for_pods(3, watches=1)
            api.events.put({"type": "ADDED", "object": added.json("11")})
            api.events.put({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "12"}}})
            api.rotate_token("second")
            api.events.put(None)
            wait_for_pods(4, watches=2)
            assert api.watches()[1]["resourceVersion"] == "12"

            api.pods = [added.json(), missed.json()]
            api.events.put({"type": "ERROR", "object": {"code": 410}})
            api.events.put(None)
            wait_for_pods(2, watches=3)
            for pod in (added, missed):
                subprocess.run(spin_in(pod.cgroup(top), 0.05), check=True)
            status = running_daemon.status()["kubernetes"]
            running_daemon.stop()
            hostprof("report", "--store", running_daemon.store, "-o", tmp_path / "out.pb.gz")
    assert (status["source"], status["lists"], status["errors"]) == ("api", 2, 0)
    assert set(services(tmp_path / "out.pb.gz")) == {"added", "missed"}
