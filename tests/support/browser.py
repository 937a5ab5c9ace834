"""Headless Chromium, and what a person does on hostprof's page."""

import contextlib
import os
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.program import wait_for
from support.tools import need

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1400,900",
    "--lang=en-US",
]
ROW_HEIGHT = 20


class Page:
    def __init__(self, driver, downloads):
        self.driver = driver
        self.downloads = downloads

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address.as_uri() if isinstance(address, Path) else address)
        self.wait_until_loaded()

    def wait_until_loaded(self):
        done = "return !document.querySelector('[aria-busy=true]')"
        wait_for(
            lambda: self.text("#failure") or self.text("#summary") and self.run(done), "a page"
        )

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        return " ".join(self.run(script, selector).split())

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def pointer(self, selector, share, y, actions=None):
        """Actions that end with the pointer at a share of an element's width."""
        box = self.find(selector).rect
        actions = actions or webdriver.ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(
            int(box["x"] + share * box["width"]), int(box["y"] + y)
        )
        actions.w3c_actions.key_action.pause()
        return actions

    def frame(self, depth, share, graph="#graph"):
        return self.pointer(f"{graph} canvas", share, (depth + 0.5) * ROW_HEIGHT)

    def tooltip(self, depth, share, graph="#graph"):
        self.frame(depth, share, graph).perform()
        return self.text("#tooltip:not([hidden])")

    def colour(self, depth, share):
        """Red, green and blue at the top edge of a frame, clear of its name."""
        script = """
            const canvas = document.querySelector('#graph canvas');
            const copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(canvas, -Math.round(arguments[0] * canvas.width), -arguments[1]);
            return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3);
        """
        return self.run(script, share, depth * ROW_HEIGHT + 2)

    @property
    def table(self):
        return self.run(
            "return [...document.querySelectorAll('#table tbody tr')]"
            ".map((row) => [...row.cells].map((cell) => cell.textContent))"
        )

    def complaints(self):
        """What the console has said since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


@contextlib.contextmanager
def browser():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        downloads = Path(scratch, "downloads")
        downloads.mkdir()
        options = webdriver.ChromeOptions()
        options.binary_location = need("chromium")
        # Chromium's sandbox refuses to start as root.
        for flag in [*FLAGS, f"--user-data-dir={scratch}", *["--no-sandbox"] * (not os.geteuid())]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        driver = webdriver.Chrome(service=Service(need("chromedriver")), options=options)
        try:
            driver.execute_cdp_cmd(
                "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)}
            )
            yield Page(driver, downloads)
        finally:
            driver.quit()
