# SPDX-License-Identifier: GPL-2.0-only
"""Headless Chromium, for the benchmark and the tests of the HTML page."""

import contextlib
import importlib
import importlib.util
import shutil
from pathlib import Path
from typing import Any, Iterator

# It shows only files that blip has just written, maybe as root, and can resolve no host name.
ARGUMENTS = ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
             "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--disable-background-networking", "--disable-component-update",
             "--disable-smooth-scrolling", "--window-size=1400,1000")
SHOWN = """new PerformanceObserver((marks) => arguments[0](marks.getEntries()[0].startTime))
               .observe({type: "mark", buffered: true})"""
TIMEOUT_S = 120


def missing() -> str:
    """Names the Debian package that is not installed, if there is one."""
    found = {"chromium": shutil.which("chromium"), "chromium-driver": shutil.which("chromedriver"),
             "python3-selenium": importlib.util.find_spec("selenium")}
    return next((package for package, path in found.items() if not path), "")


@contextlib.contextmanager
def chromium(**logs: str) -> Iterator[Any]:
    """A Selenium driver that keeps those logs."""
    webdriver = importlib.import_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.arguments.extend(ARGUMENTS)
    options.set_capability("goog:loggingPrefs", logs)
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        driver.set_script_timeout(TIMEOUT_S)
        yield driver


def show(driver: Any, page: Path, view: str = "") -> float:
    """Opens a page afresh. Returns the milliseconds until its first picture."""
    driver.get("about:blank")
    driver.get(f"{page.as_uri()}#{view}")
    return float(driver.execute_async_script(SHOWN))
