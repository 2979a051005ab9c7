"""Headless Chromium, driven through chromedriver's WebDriver protocol on loopback."""

import base64
import http.client
import json
import os
import re
import shutil
import unittest
from typing import Any

from tests.harness.process import PATIENCE, Target, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--hide-scrollbars"]
ENTER, LEFT, RIGHT, DOWN = "\ue007", "\ue012", "\ue014", "\ue015"
LAPTOP = {"width": 1366, "height": 768, "deviceScaleFactor": 1, "mobile": False}


class Browser:
    def __init__(self) -> None:
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not chromium or not driver:
            raise unittest.SkipTest("chromium and chromedriver are not installed")
        self._driver = Target(driver, "--port=0")
        while not (started := re.search(r"successfully on port (\d+)", self._driver.read_line())):
            pass
        self._port, self._session = int(started[1]), ""
        flags = [*FLAGS, f"--user-data-dir={self._driver.folder}/profile"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        wanted = {"goog:chromeOptions": {"binary": chromium, "args": flags},
                  "goog:loggingPrefs": {"browser": "SEVERE"}}
        self._session = "/" + self._call("POST", "", capabilities={"alwaysMatch": wanted})["sessionId"]
        self.emulate("setDeviceMetricsOverride", **LAPTOP)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self._call("DELETE", "")
        finally:
            self._driver.close()

    def _call(self, method: str, path: str, **body: object) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=2 * PATIENCE)
        connection.request(method, f"/session{self._session}{path}",
                           json.dumps(body) if method == "POST" else None)
        response = connection.getresponse()
        value = json.load(response)["value"]
        connection.close()
        if response.status != 200:
            raise AssertionError(value["message"])
        return value

    def emulate(self, command: str, **parameters: object) -> None:
        self._call("POST", "/goog/cdp/execute", cmd=f"Emulation.{command}", params=parameters)

    def evaluate(self, expression: str, *arguments: object) -> Any:
        return self._call("POST", "/execute/sync", script=f"return {expression}", args=arguments)

    def settle(self) -> None:
        """Waits until the page shows the view that its address names, and has drawn it."""
        wait_until(lambda: self.evaluate("document.querySelector('main')?.dataset.shows === location.hash"
                                         " && !document.querySelector('.chart:empty')"),
                   "the view is shown", 0.02)

    def open(self, url: str) -> None:
        self._call("POST", "/url", url=url)
        self.settle()

    def texts(self, selector: str) -> list[str]:
        texts: list[str] = self.evaluate("[...document.querySelectorAll(arguments[0])]"
                                         ".map(e => e.textContent)", selector)
        return texts

    def wait_for(self, selector: str, text: str = "") -> str:
        """Gives the id of the first element that matches and holds the text."""
        def find() -> Any:
            return self.evaluate("[...document.querySelectorAll(arguments[0])]"
                                 ".find(e => e.textContent.includes(arguments[1]))", selector, text)
        wait_until(find, f"the page has {selector} with {text!r}", 0.02)
        return str(*find().values())

    def click(self, selector: str, text: str = "") -> None:
        self._call("POST", f"/element/{self.wait_for(selector, text)}/click")
        self.settle()

    def press(self, keys: str) -> None:
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._call("POST", "/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])
        self.settle()

    def errors(self) -> list[str]:
        """What the console has complained of since the last call: exceptions, and loads that were refused."""
        return [entry["message"] for entry in self._call("POST", "/se/log", type="browser")]

    def screenshot(self) -> bytes:
        return base64.b64decode(self._call("GET", "/screenshot"))
