"""`hostprof top` on a terminal that tmux provides."""

import contextlib
import re
import shlex
import subprocess

from support.hostile import HOSTILE_FUNCTION, SHOWN_PROCESS, hostile_chain
from support.paths import HOSTPROF
from support.program import hostprof, running, wait_for
from support.tools import build, need


class Terminal:
    def __init__(self, socket):
        self.command = [need("tmux"), "-u", "-f", "/dev/null", "-S", socket]

    def tmux(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], text=True)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.screen, re.MULTILINE), pattern, 60)
        except AssertionError as error:
            raise AssertionError(f"{error} in\n{self.screen}") from None


@contextlib.contextmanager
def top(directory, *arguments):
    terminal = Terminal(directory / "tmux")
    command = shlex.join(map(str, [HOSTPROF, "top", *arguments]))
    script = f"LC_ALL=C.UTF-8 {command}; echo status $?; exec cat"
    terminal.tmux("new-session", "-d", "-x", "110", "-y", "24", "sh", "-c", script)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-server")


def test_it_drills_down_searches_sorts_and_quits(tmp_path):
    with (
        running(build("endless_chain.c", name="chain")) as chain,
        top(tmp_path, "-p", chain.pid) as terminal,
    ):
        terminal.expect(r"SERVICE.*\n.* 100\.0 +\|+ ")
        terminal.press("Enter")
        terminal.expect(rf"PROCESS.*\n.* chain \({chain.pid}\)")
        terminal.press("Enter")
        terminal.expect(r"\*SELF%.*\n.* heavy .*\n.* light ")
        terminal.press("s")
        terminal.expect(r"\*TOTAL%.*\n +0\.0 +100\.0 ")
        terminal.press("/", "LIGx", "BSpace", "Enter")
        terminal.expect(r"FUNCTION.*\n.* light .*\n\n[^|]*Search: LIG ")
        terminal.press("Enter")
        terminal.expect(r"> light\n.*CALLER.*\n.* middle ")
        terminal.press("Enter")
        terminal.expect(r"> middle\n.*CALLER.*\n.* outer ")
        terminal.press("Left", "Left", "Space")
        terminal.expect(r"\[paused\](.*\n){3}.*PROCESS")
        terminal.tmux("resize-window", "-x", "10", "-y", "2")
        terminal.expect(r"\A.{,10}\n.{,10}\n\Z")
        terminal.tmux("resize-window", "-x", "60", "-y", "10")
        terminal.expect(rf"^ +[\d.]+ +100\.0  chain \({chain.pid}\)$")
        terminal.press("q")
        terminal.expect("^status 0$")


def test_hostile_names_stay_text_and_outlast_their_process(tmp_path):
    with running(hostile_chain(tmp_path), 120) as chain, top(tmp_path, "-p", chain.pid) as terminal:
        terminal.press("2")
        terminal.expect(re.escape(f"{SHOWN_PROCESS} ({chain.pid})"))
        terminal.press("Enter")
        terminal.expect(re.escape(HOSTILE_FUNCTION))
        assert terminal.tmux("display-message", "-p", "#{pane_title}").strip() != "own"
        chain.kill()
        terminal.expect(r"\[ended\][\s\S]*" + re.escape(HOSTILE_FUNCTION))
        terminal.press("C-c")
        terminal.expect("^status 0$")


def test_without_a_terminal_it_says_what_to_use():
    with running("sleep", 120) as sleeper:
        result = hostprof("top", "-p", sleeper.pid, check=False)
    assert result.returncode != 0
    assert "needs a terminal" in result.stderr and "hostprof record" in result.stderr
