# SPDX-License-Identifier: GPL-2.0-only
"""Reads and operates an exported HTML page in a browser, as a person would."""

import json

from blipbench import browser

# Selenium's codes for keys that are no characters.
ENTER, TAB, ESCAPE, BACKSPACE, SHIFT = "\ue007", "\ue004", "\ue00c", "\ue003", "\ue008"
LEFT, UP, RIGHT, DOWN, HOME, END = "\ue012", "\ue013", "\ue014", "\ue015", "\ue011", "\ue010"
PAGE_DOWN = "\ue00f"

IN_SIGHT = """const inSight = (selector) => [...document.querySelectorAll(selector)]
                  .filter((element) => element.getClientRects().length);"""


class Page:
    def __init__(self, driver):
        self.driver = driver
        self._opened = set()

    def open(self, path, view="", width=1400, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self._opened.add(path.as_uri())
        browser.show(self.driver, path, view)
        return self

    def script(self, source, *args):
        return self.driver.execute_script(IN_SIGHT + source, *args)

    def texts(self, selector):
        """Of each element in sight, with one space between its pieces."""
        return self.script("""return inSight(arguments[0]).map((element) =>
            element.innerText.replace(/\\s+/g, " ").trim())""", selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def rows(self, table):
        return self.script("""return inSight(`[aria-label="${arguments[0]}"] .rows .row`)
            .map((row) => [...row.children].map((cell) =>
                (cell.querySelector(".name") ?? cell).textContent))""", table)

    def _actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.driver, duration=0)

    def press(self, *keys, shift=False):
        actions = self._actions()
        if shift:
            actions.key_down(SHIFT).send_keys(*keys).key_up(SHIFT).perform()
        else:
            actions.send_keys(*keys).perform()
        return self

    def click(self, selector, text=""):
        self.script("""return inSight(arguments[0]).find((element) =>
            element.textContent.includes(arguments[1]))""", selector, text).click()
        return self

    def point(self, selector, across=0.5, down=None):
        """A point of an element: a fraction of its width, and pixels from its top or its bottom."""
        box = self.script("return inSight(arguments[0])[0].getBoundingClientRect()", selector)
        y = box["height"] / 2 if down is None else down % box["height"]
        return round(box["left"] + across * box["width"]), round(box["top"] + y)

    def mouse(self, *points, pressed=False):
        """Moves through the points, with the button down from the first to the last."""
        actions = self._actions()
        pointer = actions.w3c_actions.pointer_action
        for number, point in enumerate(points):
            pointer.move_to_location(*point)
            if pressed and not number:
                pointer.pointer_down()
        if pressed:
            pointer.pointer_up()
        actions.perform()
        return self

    def pixel(self, selector, point):
        """The red, green, blue and opacity that a canvas has at a point of the window."""
        return self.script("""const canvas = inSight(arguments[0])[0], [x, y] = arguments[1];
            const {left, top} = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data]
            """, selector, point)

    def errors(self):
        """Exceptions and violations of the page's policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"]

    def requests(self):
        """All that the pages have asked for besides themselves, since the last call."""
        events = (json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance"))
        urls = {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"}
        return urls - self._opened - {"data:,"}
