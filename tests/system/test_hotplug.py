"""A host that changes under the daemon."""

import pytest

from support import guest
from support.tools import build


@pytest.mark.extended
def test_cpus_come_and_go_and_the_clock_steps():
    script = """
        set -e
        cpus() { hostprof status --json | grep -q "\\"cpus\\": *$1,"; }
        spin_on() { cp /usr/bin/chain /tmp/$2; taskset -c $1 /tmp/$2 0.4; }
        switch() {
            echo $1 >/sys/devices/system/cpu/cpu1/online
            until cpus $2; do sleep 0.2; done
        }
        echo 0 >/sys/devices/system/cpu/cpu1/online
        hostprof run -F 199 --interval 1s --store /tmp/store --listen off --stats stats.json &
        until cpus 1 2>/dev/null; do sleep 0.2; done
        switch 1 2; spin_on 1 late
        date -s @$(($(date +%s) - 3600)) >/dev/null
        switch 0 1; spin_on 0 alone
        date -s @$(($(date +%s) + 7200)) >/dev/null
        switch 1 2; spin_on 1 back
        kill $!; wait $!
        hostprof report --store /tmp/store --since 1d -o out.folded
    """
    folded = guest.run("6.1", script, files=[build("chain.c")], cpus=2).folded("out.folded")
    for name in ("late", "alone", "back"):
        # 80 are due. An emulated CPU misses ticks; two timers on one would double them.
        assert 10 < folded.of(name).through("main", "middle").total < 120, name
