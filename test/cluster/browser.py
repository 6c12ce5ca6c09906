"""Headless Chromium on one of the cluster's hosts, driven through WebDriver."""

import base64
import os

from .commands import require_program
from .host import Host
from .web import Json

_DRIVER = "http://127.0.0.1:9515"
_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
          "--disable-background-networking", "--disable-component-update", "--lang=en-GB",
          "--window-size=1280,1300", *["--no-sandbox"] * (os.geteuid() == 0)]


class Browser:
    def __init__(self, host: Host) -> None:
        self._host = host
        home = host.directory / "browser"
        home.mkdir(exist_ok=True)
        self._driver = host.start(
            "chromedriver", require_program("chromedriver", "chromium-driver"), "--port=9515",
            env={"HOME": str(home)}, ready=lambda: host.http(f"{_DRIVER}/status"))
        options = {"binary": str(require_program("chromium", "chromium")),
                   "args": [*_FLAGS, f"--user-data-dir={home}"]}
        self._url = f"{_DRIVER}/session"
        self._url += "/" + self._call("", {"capabilities": {"alwaysMatch": {
            "acceptInsecureCerts": True, "goog:chromeOptions": options,
            "goog:loggingPrefs": {"browser": "ALL"}}}})["sessionId"]

    def close(self) -> None:
        self._call("", method="DELETE")
        self._driver.stop()

    def open(self, url: str) -> None:
        self._call("/url", {"url": url})

    def evaluate(self, expression: str) -> Json:
        return self._call("/execute/sync", {"script": f"return {expression}", "args": []})

    def text(self, selector: str = "body") -> str:
        """What a person sees of the first element that matches."""
        return str(self._call(f"{self._find(selector)}/text", method="GET"))

    def click(self, selector: str) -> None:
        self._call(f"{self._find(selector)}/click", {})

    def type(self, selector: str, text: str) -> None:
        self._call(f"{self._find(selector)}/value", {"text": text})

    def complaints(self) -> list[str]:
        """The errors in the console since the last call."""
        return [entry["message"] for entry in self._call("/se/log", {"type": "browser"})
                if entry["level"] == "SEVERE"]

    def screenshot(self) -> bytes:
        return base64.b64decode(self._call("/screenshot", method="GET"))

    def _find(self, selector: str) -> str:
        [key] = self._call("/element", {"using": "css selector", "value": selector}).values()
        return f"/element/{key}"

    def _call(self, path: str, body: Json = None, method: str = "POST") -> Json:
        return self._host.http(self._url + path, method, body, timeout=120).json()["value"]
