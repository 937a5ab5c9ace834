"""The store under damage, a full disk and a second daemon."""

from pathlib import Path

from support.backlog import sending, write_backlog
from support.batches import Sample
from support.daemon import daemon, launcher
from support.folded import Folded
from support.program import hostprof, wait_for
from support.tools import build


def test_damaged_batches_are_set_aside_and_their_neighbours_still_read(tmp_path):
    write_backlog(tmp_path, [[Sample([name])] for name in "abcd"])
    store = tmp_path / "store"
    _, flipped, cut, _ = sorted(store.glob("*.batch"))
    flipped.write_bytes(flipped.read_bytes()[:-5] + b"wrong")
    cut.write_bytes(cut.read_bytes()[:30])

    result = hostprof("report", "--store", store, "--format", "folded")
    assert Folded.parse(result.stdout).names == {"a", "d"}
    assert "corrupt" in result.stderr

    with sending(tmp_path, {}) as started:
        assert started.status()["store"]["corrupt"] == 2
        assert started.report("--where", "service.name=web").names == {"a", "d"}
    assert {path.stem for path in store.glob("*.corrupt")} == {flipped.stem, cut.stem}


def test_a_second_daemon_on_one_store_is_refused():
    with launcher() as shell, daemon("-p", shell.pid) as first:
        arguments = ["-p", shell.pid, "--store", first.store, "-c", first.settings]
        second = hostprof("run", *arguments, "--socket", "off", "--listen", "off", check=False)
        first.wait_for_batches()

    assert second.returncode == 1
    assert "another hostprof" in second.stderr and "--store" in second.stderr


def test_on_a_full_disk_sampling_goes_on_and_the_loss_is_counted(tmp_path):
    (tmp_path / "store").mkdir()
    script = 'mount -t tmpfs -o size=1m,mode=700 store "$0" && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, tmp_path / "store"]
    with (
        launcher() as shell,
        daemon("-p", shell.pid, "-F", 499, directory=tmp_path, prefix=prefix) as started,
    ):
        filler = Path(f"/proc/{started.process.pid}/root{started.store}/filler")
        with open(filler, "wb", buffering=0) as file:
            file.write(bytes(2 << 20))
        wait_for(lambda: started.status()["store"]["failed"], "a failed batch")
        shell.run(build("chain.c"), 0.3)
        wait_for(lambda: started.status()["samples"]["lost"].get("store_failed"), "a counted loss")

        filler.unlink()
        shell.run(build("chain.c"), 0.3)
        started.wait_for_batches()
        stored = started.call("/v1/profile?format=folded").folded
        samples = started.stop()["samples"]

    assert stored.through("heavy").total > 0
    assert samples["taken"] == samples["stored"] + sum(samples["lost"].values())
    assert "free some space" in started.log
