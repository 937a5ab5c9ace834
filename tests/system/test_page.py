"""The flame graph file and the daemon's page, in headless Chromium."""

import random
import re
import time

import pytest
from selenium.webdriver import Keys

from support.browser import browser
from support.daemon import daemon, launcher
from support.hostile import HOSTILE_FUNCTION, SHOWN_PROCESS, hostile_chain
from support.pprof import Pprof
from support.program import hostprof, wait_for
from support.tools import build

SHOP = """\
shop;main;serve;parse;memcpy 10
shop;main;serve;render 20
shop;main;serve;render;render;memcpy 30
shop;main;flush;write;vfs_write_[k] 25
shop;[incomplete: no unwind data];mystery 5
cron;main;tidy 10
"""


@pytest.fixture(scope="module")
def chromium():
    with browser() as page:
        yield page


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.complaints() == []


def flame_graph(directory, folded, *options):
    (directory / "in.folded").write_bytes(folded if isinstance(folded, bytes) else folded.encode())
    hostprof("report", directory / "in.folded", "-o", directory / "out.html", *options)
    return directory / "out.html"


@pytest.fixture
def shop(page, tmp_path):
    page.open(flame_graph(tmp_path, SHOP))
    return page


def test_it_fetches_nothing_and_shows_what_is_incomplete(shop):
    assert shop.run("return performance.getEntriesByType('resource').length") == 0
    assert shop.text("#summary").endswith("100 samples 5.0% incomplete")
    assert shop.text("#legend") == "process native kernel incomplete"
    (red, _, blue), (kernel_red, _, kernel_blue) = shop.colour(4, 0.7), shop.colour(5, 0.7)
    assert red > blue and kernel_red < kernel_blue


def test_a_click_zooms_and_the_address_remembers(shop):
    assert shop.tooltip(4, 0.2).startswith("rendernative Total 50 (50.0%) Self 20 (20.0%)")
    shop.frame(3, 0.7).click().perform()
    assert shop.text("#current") == "flush 25 (25.0%)"
    assert shop.tooltip(5, 0.02).startswith("vfs_writekernel")
    zoomed = shop.driver.current_url
    shop.driver.back()
    assert shop.tooltip(5, 0.03).startswith("render")
    shop.open(zoomed)
    assert shop.text("#current") == "flush 25 (25.0%)"
    shop.find("#reset").click()
    assert shop.text("#current") == "all 100 (100.0%)"


@pytest.mark.parametrize(
    ("search", "share", "names"),
    [
        ("RENDER", "50.0%", ["render"]),
        ("^(memcpy|parse)$", "40.0%", ["memcpy", "parse"]),
        ("[incomplete", "5.0%", ["[incomplete: no unwind data]"]),
        ("absent", "0.0%", []),
    ],
)
def test_a_search_counts_each_stack_once(shop, search, share, names):
    before = shop.colour(2, 0.1)
    shop.press("/", search)
    assert shop.text("#matched") == f"{share} matched"
    assert [row[0] for row in shop.table] == names
    assert shop.colour(2, 0.1) != before
    shop.press(Keys.ESCAPE)
    assert shop.colour(2, 0.1) == before


def test_the_keyboard_moves_zooms_inverts_and_darkens(shop):
    shop.press(Keys.DOWN * 3, Keys.RIGHT, Keys.ENTER)
    assert shop.tooltip(4, 0.02).startswith("write")
    shop.press(Keys.BACKSPACE)
    assert shop.text("#current") == "main 85 (85.0%)"
    shop.press("i", Keys.DOWN)
    assert shop.text("#current") == "memcpy 40 (40.0%)"
    light = shop.colour(1, 0.1)
    shop.press("d")
    assert sum(shop.colour(1, 0.1)) < sum(light) / 1.5


def test_the_table_sorts_and_leads_to_callers_and_callees(shop):
    assert shop.table[0] == ["memcpy", "40.0%", "40.0%"]
    assert ["render", "20.0%", "50.0%"] in shop.table
    shop.find("#sort-total").click()
    assert shop.table[0] == ["main", "0.0%", "95.0%"]
    shop.find("#sort-self").click()
    shop.find("#table tbody button").click()
    assert shop.text("#callers-title") == "Callers of memcpy"
    assert shop.tooltip(1, 0.1, "#callers").startswith("rendernative Total 30 ")
    shop.frame(1, 0.9, "#callers").context_click().perform()
    assert shop.text("#callees-title") == "Callees of parse"
    assert shop.tooltip(1, 0.5).startswith("memcpynative Total 10 ")


def test_a_label_filters(shop):
    shop.choose("#filter", "process.name=cron")
    assert [row[0] for row in shop.table] == ["tidy", "main"]
    shop.find("#filters button").click()
    assert "100 samples" in shop.text("#summary")


def test_a_difference_shows_growth_and_what_has_vanished(page, tmp_path):
    (tmp_path / "base.folded").write_text("app;grows 10\napp;same 20\napp;vanishes 25\n")
    now = "app;grows 50\napp;same 20\n"
    page.open(flame_graph(tmp_path, now, "--base", tmp_path / "base.folded"))
    assert page.table[:2] == [["grows", "+40", "+40"], ["vanishes", "−25", "−25"]]
    assert page.tooltip(2, 0.9).endswith("Baseline 25 (45.5%) Change −25")
    (red, _, blue), (less_red, _, more_blue) = page.colour(2, 0.1), page.colour(2, 0.9)
    assert red > blue and less_red < more_blue


def test_hostile_names_stay_text(page, tmp_path):
    names = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<!--<script>"]
    names += ["__proto__", '"\\', "@DATA@"]
    folded = b"\x1b[31m\xff<b>;" + ";".join(names).encode() + b" 1\n"
    page.open(flame_graph(tmp_path, folded))
    assert sorted(row[0] for row in page.table) == sorted(names)
    assert page.tooltip(1, 0.5).startswith("\ufffd[31m\ufffd<b>process")
    assert page.tooltip(2, 0.5).startswith(names[0])
    assert page.run("return document.querySelectorAll('script, img').length") == 2


def test_an_empty_profile_says_so(page, tmp_path):
    page.open(flame_graph(tmp_path, SHOP, "--where", "process.name=absent"))
    assert page.text("#empty:not([hidden])").startswith("No samples")
    page.find("#view-calls").click()


def test_a_recording_has_files_and_lines(page, tmp_path):
    hostprof("record", "-F", 499, "-o", tmp_path / "out.html", "--", build("chain.c", "-g"), 0.5)
    page.open(tmp_path / "out.html")
    page.press("/", "^middle$")
    page.find("#table tbody button").click()
    assert re.search(r"^middle.*chain\.c:\d+", page.tooltip(0, 0.5))


def many_stacks(count=100_000):
    """Distinct stacks some 35 deep, which branch from one another as a program's do."""
    choose = random.Random(1)
    stacks = [("app", *(f"frame_{depth}" for depth in range(10)))]
    while len(stacks) <= count:
        calls = (f"function_{choose.randrange(20_000)}" for _ in range(choose.randint(1, 4)))
        stacks.append((*choose.choice(stacks), *calls))
    return "".join(f"{';'.join(stack)} 1\n" for stack in stacks[1:])


def test_100000_stacks_draw_and_zoom_quickly(page, tmp_path):
    def seconds_of_work():
        metrics = page.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    path = flame_graph(tmp_path, many_stacks())
    page.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    page.open(path)
    drawn = seconds_of_work()
    page.frame(13, 0.02).click().perform()
    assert page.text("#current").startswith("function_")
    zoomed = seconds_of_work()
    assert "100,000 samples" in page.text("#summary")
    print(f"CPU seconds: {drawn:.2f} to draw, {zoomed - drawn:.2f} to zoom")
    assert 0 < drawn < 4 and zoomed - drawn < 1


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A daemon that has seen `early` run, and then a hostile program; and a second between them."""
    directory = tmp_path_factory.mktemp("history")
    with launcher() as shell, daemon("-p", shell.pid, "-F", 199) as started:
        started.since = int(time.time())
        shell.run(build("chain.c", name="early"), 0.6)
        started.wait_for_batches()
        started.between = int(time.time()) + 2
        wait_for(lambda: time.time() > started.between + 1.5, "a gap in the timeline")
        hostile_chain(directory)
        shell.run("find", directory, "-type", "f", "-exec", "{}", 0.6, ";")
        started.wait_for_batches()
        started.until = int(time.time()) + 1
        yield started


@pytest.fixture
def live(page, history):
    page.open(f"{history.link}#window={history.since}-{history.until}")
    wait_for(lambda: page.text("#services"), "the timeline")
    return page


def drag(page, history, towards, *, shift=False):
    """From between the two programs to the timeline's start (0) or end (1)."""
    start = (history.between - history.since) / (history.until - history.since)
    actions = page.pointer("#timeline", start, 40)
    actions = (actions.key_down(Keys.SHIFT) if shift else actions).click_and_hold()
    page.pointer("#timeline", towards, 40, actions).release().key_up(Keys.SHIFT).perform()
    page.wait_until_loaded()


def functions(page):
    return {row[0] for row in page.table} & {"heavy", HOSTILE_FUNCTION}


def test_a_drag_selects_a_range_that_the_address_keeps(live, history):
    assert functions(live) == {"heavy", HOSTILE_FUNCTION}
    drag(live, history, 0)
    assert functions(live) == {"heavy"}
    live.open(live.driver.current_url)
    assert functions(live) == {"heavy"}
    drag(live, history, 1)
    assert functions(live) == {HOSTILE_FUNCTION}
    live.find("#narrow").click()
    wait_for(lambda: "early" not in live.text("#services"), "a narrower timeline")


def test_two_ranges_are_compared(live, history):
    drag(live, history, 0, shift=True)
    drag(live, history, 1)
    changes = {row[0]: row[1][0] for row in live.table if row[0] in functions(live)}
    assert changes == {"heavy": "−", HOSTILE_FUNCTION: "+"}
    live.find("#ranges button:last-child").click()
    live.wait_until_loaded()
    assert functions(live) == {HOSTILE_FUNCTION}


def test_hostile_labels_are_shown_as_text_and_still_filter(live):
    options = "return [...document.querySelectorAll('[label=\"thread.name\"] option')]"
    [option] = [item for item in live.run(options) if SHOWN_PROCESS in item.text]
    option.click()
    live.wait_until_loaded()
    assert live.text("#filters") == f"thread.name={SHOWN_PROCESS}"
    assert functions(live) == {HOSTILE_FUNCTION}


def test_a_service_is_chosen_and_downloaded(live):
    services = live.run("return [...document.querySelectorAll('#services button')]")
    next(button for button in services if button.text == "early").click()
    live.wait_until_loaded()
    assert functions(live) == {"heavy"}
    live.choose("#download", "pprof")
    download = live.downloads / "hostprof.pb.gz"
    wait_for(lambda: download.exists() and download.stat().st_size, "the download")
    assert set(Pprof.read(download).by_label("process.name")) == {"early"}


def test_the_plain_link_shows_the_present_and_the_health(page, history):
    page.open(history.link)
    assert functions(page) == {"heavy", HOSTILE_FUNCTION}
    wait_for(lambda: page.text("#health-button") == "Healthy", "the status")
    page.find("#health-button").click()
    assert re.search(r"samples taken [1-9].* resident_bytes [\d.]+ MiB", page.text("#health"))


def test_a_refused_query_says_why(page, history):
    page.open(f"{history.link}#window=soon")
    assert "soon" in page.text("#failure")
    page.driver.get("about:blank")
    assert all("400" in complaint for complaint in page.complaints())
