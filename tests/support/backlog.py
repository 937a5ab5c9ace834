"""A daemon that starts with batches of known content waiting for its backends."""

import contextlib
import json
import time

from support import batches
from support.daemon import daemon, launcher
from support.program import wait_for


def settings_for(backends, **others):
    """Backends are given by name. JSON is YAML."""
    return json.dumps({"backends": [{"name": n, **b} for n, b in backends.items()], **others})


def write_backlog(directory, contents, *backends):
    """One batch for each list of samples; gives their start times, a second apart."""
    starts = [int(time.time()) - len(contents) - 2 + n for n in range(len(contents))]
    for number, (start, samples) in enumerate(zip(starts, contents, strict=True), 1):
        batches.write_batch(directory / "store", number, start, samples)
    batches.rewind(directory / "store", *backends)
    return [start * batches.SECOND for start in starts]


@contextlib.contextmanager
def sending(directory, backends, *arguments, **options):
    """A daemon on that backlog. It watches an idle shell, so its own batches are empty."""
    with launcher() as shell:
        options |= {"settings": settings_for(backends), "directory": directory}
        with daemon("-p", shell.pid, *arguments, **options) as started:
            yield started


def backend_status(started, name):
    return next(backend for backend in started.status()["backends"] if backend["name"] == name)


def wait_for_backend(started, name, condition):
    def check():
        status = backend_status(started, name)
        return condition(status) and status

    return wait_for(check, f"the backend {name}")


def wait_until_passed(started, name, count):
    """Waits until the backend is done with so many batches, one way or the other."""
    return wait_for_backend(
        started, name, lambda status: status["sent"] + status["dropped"] >= count
    )
