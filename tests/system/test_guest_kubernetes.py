"""The Helm chart, as shipped, on a real Kubernetes node."""

import json
import subprocess

import pytest

from support import kubernetes
from support.paths import HOSTPROF, ROOT
from support.sysroot import find, install, install_libraries
from support.tools import build

pytestmark = pytest.mark.extended

CHART = ROOT / "packaging/helm/hostprof"
ACCOUNT = "system:serviceaccount:profiling:hostprof"
SCRIPT = """
trap 'tail -n 30 /var/log/containers/*; journalctl -u kubelet -o cat | grep pod_workers | tail' EXIT
PAUSE=3
inside() { nsenter --all --target $(pgrep -of 'hostprof run') /usr/bin/hostprof "$@"; }
shown() { inside report --format folded --where k8s.deployment.name=cart | grep -q 'main.*heavy'; }
wait_for pgrep -x hidden
wait_for pgrep -x cart
wait_for shown

pod=$(basename /var/log/pods/shop_cart-* | cut -d_ -f2)
echo $pod >pod
inside report --format folded --where k8s.namespace.name=shop --where k8s.pod.name=$pod \
    --where k8s.deployment.name=cart --where k8s.container.name=main --where k8s.node.name=guest \
    --where host.name=guest >cart.folded
inside status --json >status.json

# From the workload's own namespaces and user, through the socket that it mounts.
nsenter --all --target $(pgrep -ox cart) --setuid 1000 --setgid 1000 \
    /usr/bin/curl -sS --fail-with-body --unix-socket /run/hostprof/hostprof.sock \
    'http://localhost/v1/record?pid=1&seconds=3&format=folded' >own.folded
inside report --format folded >all.folded
trap - EXIT
"""


def deployment(name, annotations):
    container = {
        "name": "main",
        "image": "localhost/workload:1",
        "command": [name, "3600"],
        "resources": {"limits": {"cpu": "100m"}},
        "volumeMounts": [{"name": "socket", "mountPath": "/run/hostprof", "readOnly": True}],
        "securityContext": {
            "runAsUser": 1000,
            "runAsGroup": 1000,
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    socket = {"name": "socket", "hostPath": {"path": "/run/hostprof", "type": "DirectoryOrCreate"}}
    template = {
        "metadata": {"labels": {"app": name}, "annotations": annotations},
        "spec": {"containers": [container], "volumes": [socket]},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
    }


def images(directory):
    profiler, workload = directory / "profiler", directory / "workload"
    subprocess.run([ROOT / "packaging/image-root", HOSTPROF, profiler], check=True)
    programs = {"sleep": find("amd64", "busybox"), "curl": find("amd64", "curl")}
    for name, file in {**programs, "cart": build("chain.c"), "hidden": build("chain.c")}.items():
        install(file, workload / "usr/bin" / name)
        install_libraries("amd64", file, workload)
    return [
        kubernetes.write_image("localhost/hostprof:0.1.0", profiler, ["/usr/bin/hostprof"]),
        kubernetes.write_image("localhost/workload:1", workload, ["sleep", "inf"]),
    ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with kubernetes.control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        values = ["--set=selfService.enabled=true", "--set=credentialsSecret=backend"]
        cluster.ask("kubectl", "create", "namespace", "profiling")
        secret = ["secret", "generic", "backend", "--from-literal=token=secret"]
        cluster.ask("kubectl", "create", "-n", "profiling", *secret)
        cluster.ask("helm", "install", "hostprof", CHART, "-n", "profiling", *values)
        yield cluster


@pytest.fixture(scope="module")
def node(cluster):
    cluster.ask("kubectl", "create", "namespace", "shop")
    for name, annotations in {"cart": {}, "hidden": {"hostprof/profile": "false"}}.items():
        cluster.ask("kubectl", "create", "-f", "-", input=json.dumps(deployment(name, annotations)))
    return cluster.run_node(SCRIPT, images(cluster.directory))


def test_a_locked_down_pod_has_named_frames_and_its_labels(node):
    assert node.text("pod").startswith("cart-")
    spinning = node.folded("cart.folded").of("cart").through("heavy")
    assert spinning.share("_start", "main", "outer", "middle", "heavy") >= 0.9, spinning
    assert json.loads(node.text("status.json"))["kubernetes"]["source"] == "api"


def test_an_opted_out_pod_is_absent(node):
    profile = node.folded("all.folded")
    assert profile.of("kubelet").total
    assert not profile.of("hidden").total


def test_a_pod_profiles_itself_through_the_socket(node):
    own = node.folded("own.folded")
    assert own.through("main", "outer", "middle", "heavy").total
    assert own.of("cart").total == own.total


def test_the_probes_pass(cluster, node):
    pods = json.loads(cluster.ask("kubectl", "get", "pods", "-n", "profiling", "-o", "json"))
    [container] = pods["items"][0]["status"]["containerStatuses"]
    assert (container["ready"], container["restartCount"]) == (True, 0)


@pytest.mark.parametrize(
    "action, allowed",
    [("watch pods", "yes"), ("delete pods", "no"), ("get secrets", "no"), ("get nodes", "no")],
)
def test_the_service_account_can_only_list_pods(cluster, action, allowed):
    question = ["auth", "can-i", "--all-namespaces", f"--as={ACCOUNT}", *action.split()]
    assert cluster.ask("kubectl", *question, check=False).strip() == allowed


def test_the_plain_manifest_makes_the_same_pod_as_the_chart(cluster):
    def pod(manifest):
        command = ["create", "--dry-run=client", "-f", "-", "-o", "jsonpath={.spec.template.spec}"]
        return json.loads(cluster.ask("kubectl", *command, input=manifest))

    plain = (ROOT / "packaging/kubernetes/hostprof.yaml").read_text()
    assert pod(plain) == pod(cluster.ask("helm", "template", "hostprof", CHART))
