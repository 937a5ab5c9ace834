"""A real Kubernetes cluster: the control plane on this machine's loopback, the node in a guest."""

import contextlib
import hashlib
import io
import json
import secrets
import socket
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

from support import debian_guest, guest
from support.program import running, wait_for
from support.qemu import DIE_WITH_US, SCRIPTS, Machine
from support.tools import conda, need

# On the guest's emulated network, QEMU answers for the `kubernetes` Service and forwards to us.
SERVICE_NETWORK, API_ADDRESS = "10.96.0.0/24", "10.96.0.1"
CONTROLLERS = "daemonset,deployment,replicaset,serviceaccount,root-ca-cert-publisher,nodelifecycle"


def program(name):
    if name == "helm":
        return conda("kubernetes-helm") / "bin/helm"
    parts = [f"kubernetes-{part}=1.34.3" for part in ("node", "server", "client")]
    return conda(*parts, "etcd") / "bin" / name


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def write_image(name, tree, entrypoint):
    """What `docker save` would write for an image of one layer."""
    layer = subprocess.check_output(["tar", "-c", "-C", tree, "."])
    settings = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": entrypoint, "Env": ["PATH=/usr/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": layer,
        "config.json": json.dumps(settings).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    archive = tree.with_suffix(".tar")
    with tarfile.open(archive, "w") as tar:
        for member, content in members.items():
            header = tarfile.TarInfo(member)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return archive


@dataclass
class Cluster:
    directory: Path
    port: int

    def ask(self, tool, *arguments, check=True, **options):
        """kubectl or helm, as the administrator."""
        command = [program(tool), "--kubeconfig", self.directory / "admin.json", *arguments]
        result = subprocess.run(
            command, capture_output=True, text=True, env={"HOME": self.directory}, **options
        )
        assert not check or result.returncode == 0, result.stderr
        return result.stdout

    def write_credentials(self):
        token = secrets.token_hex()
        (self.directory / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        command = [need("openssl"), "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/CN=test"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", "key.pem", "-out", "cert.pem"]
        command += ["-addext", f"subjectAltName=IP:127.0.0.1,IP:{API_ADDRESS}"]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)
        for name, server in (("admin", f"127.0.0.1:{self.port}"), ("node", API_ADDRESS)):
            cluster = {"server": f"https://{server}", "certificate-authority": "cert.pem"}
            settings = {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": "admin", "user": {"token": token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
                "current-context": "test",
            }
            (self.directory / f"{name}.json").write_text(json.dumps(settings))

    def run_node(self, script, images):
        """Joins a node that has these images, and runs the script on it."""
        relay = f"{need('busybox')} nc 127.0.0.1 {self.port}"
        network = f"net={SERVICE_NETWORK},guestfwd=tcp:{API_ADDRESS}:443-cmd:{relay}"
        machine = Machine("6.12", megabytes=2048, steady=True, network=network)
        modules = ["virtio_net", "bridge", "veth", "overlay"]
        disk = debian_guest.disk(machine, [program("kubelet")], modules)
        credentials = [self.directory / name for name in ("node.json", "cert.pem", "key.pem")]
        shared = [SCRIPTS / "join-cluster", *credentials, *images]
        return guest.run_on_disk(machine, disk, f"set -e\n/share/join-cluster\n{script}", shared)


@contextlib.contextmanager
def control_plane(directory):
    port, *etcd_ports = free_ports(3)
    clients, peers = (f"http://127.0.0.1:{number}" for number in etcd_ports)
    cluster = Cluster(directory, port)
    cluster.write_credentials()
    with contextlib.ExitStack() as stack:

        def start(name, *flags):
            log = stack.enter_context(open(directory / f"{name}.log", "w"))
            options = {"cwd": directory, "stdout": log, "stderr": log, "env": {}}
            return stack.enter_context(running(*DIE_WITH_US, program(name), *flags, **options))

        start(
            "etcd",
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
            f"--initial-cluster=default={peers}",
        )
        server = start(
            "kube-apiserver",
            *(f"--etcd-servers={clients}", "--bind-address=127.0.0.1", f"--secure-port={port}"),
            *(f"--advertise-address={API_ADDRESS}", "--endpoint-reconciler-type=none"),
            *("--tls-cert-file=cert.pem", "--tls-private-key-file=key.pem"),
            *("--token-auth-file=tokens", "--authorization-mode=RBAC"),
            *("--service-account-key-file=cert.pem", "--service-account-signing-key-file=key.pem"),
            *("--service-account-issuer=test", f"--service-cluster-ip-range={SERVICE_NETWORK}"),
        )

        def ready():
            assert server.poll() is None, (directory / "kube-apiserver.log").read_text()[-3000:]
            return cluster.ask("kubectl", "get", "--raw=/readyz", check=False) == "ok"

        wait_for(ready, "the API server", seconds=300)
        common = ["--kubeconfig=admin.json", "--leader-elect=false", "--secure-port=0"]
        start("kube-scheduler", *common)
        start(
            "kube-controller-manager",
            *common,
            *("--root-ca-file=cert.pem", f"--controllers={CONTROLLERS}"),
            "--node-monitor-grace-period=10m",
        )
        yield cluster
