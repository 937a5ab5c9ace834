"""What a host stores, and what it sends to each type of backend. The peers need Go."""

import time
from pathlib import Path

from bench import loads, table
from bench.history import BATCHES_A_DAY, INTERVAL_SECONDS
from support.backlog import settings_for, wait_until_passed
from support.daemon import daemon
from support.peers import peer

FLEET = 10_000


def exporter_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    [task] = [task for task in tasks if (task / "comm").read_text() == "export\n"]
    return int((task / "schedstat").read_text().split()[0]) / 1e9


def show(name, size, requests=None):
    table.row(
        name,
        f"{size / 1024:.1f}",
        f"{size * BATCHES_A_DAY / 2**20:.0f}",
        "-" if requests is None else f"{requests * FLEET / INTERVAL_SECONDS:.0f}",
        "-" if requests is None else table.mib(size * FLEET / INTERVAL_SECONDS),
    )


def measure(load, backends, options):
    with loads.under(loads.LOADS[load]) as cgroup:
        arguments = [
            "--cgroup",
            cgroup,
            "-F",
            options.frequency,
            "--interval",
            f"{INTERVAL_SECONDS}s",
        ]
        with daemon(*arguments, settings=settings_for(backends)) as started:
            time.sleep(options.seconds)
            started.wait_for_batches(1)
            status = started.status()
            count = status["store"]["written"]
            sent = {name: wait_until_passed(started, name, count) for name in backends}
            seconds = exporter_seconds(started.process.pid)

    print(
        f"{load}: {status['samples']['stored'] / count:.0f} samples a batch; sending takes "
        f"{1000 * seconds / count / len(backends):.1f} ms of CPU a batch and backend\n"
    )
    table.heading(
        "to", "KiB a batch", "MiB a day", f"requests/s of {FLEET:,} hosts", "MiB/s of those"
    )
    show("the store", status["store"]["written_bytes"] / count)
    for name, backend in sent.items():
        show(name, backend["sent_bytes"] / backend["sent"], backend["requests"] / backend["sent"])
    print()


def traffic(options):
    with peer("collector") as collector, peer("backend") as server:
        otlp = {"type": "otlp", "url": f"http://{collector.address}"}
        backends = {f"otlp-{name}": otlp | {"compression": name} for name in ["gzip", "zstd"]}
        for kind in ["pyroscope", "parca", "datadog"]:
            backends[kind] = {"type": kind, "url": f"http://{server.address}"}
        for load in options.load:
            measure(load, backends, options)
