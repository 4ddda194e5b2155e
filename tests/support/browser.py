"""A real browser, and the flame page in it. SONDE_BROWSER=firefox takes that in Chromium's place."""

import os
import re
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.select import Select

from support import wait_until

IS_FIREFOX = os.environ.get("SONDE_BROWSER") == "firefox"
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-smooth-scrolling --screen-info={1100x750} "
    # These spare it a new process for each page, and the drawing of its own controls.
    "--disable-site-isolation-trials --process-per-site --disable-extensions --kiosk "
    "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,PaintHolding,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI,Translate,OptimizationHints"
)
FIREFOX_PREFERENCES = {"network.dns.disabled": True, "general.smoothScroll": False}

# The middle of the widest box of a function, or of one below a given caller, in the window.
FIND_FRAME = """
const [name, parent] = arguments, { graph, profile } = page;
const places = graph.layout.rows.flatMap((boxes, row) => boxes.map((box) => ({ box, row })))
    .filter(({ box: { frame } }) => profile.nameOf(frame.id) === name &&
        (!parent || (frame.parent && profile.nameOf(frame.parent.id) === parent)));
const { box, row } = places.sort((a, b) => b.box.width - a.box.width)[0];
const { left, top } = graph.canvas.getBoundingClientRect();
return [left + 8 + (box.x + box.width / 2) * graph.width, top + graph.topOf(row) + 3];
"""
READ_PIXEL = """
const [x, y] = arguments, canvas = document.elementFromPoint(x, y), { left, top } = canvas.getBoundingClientRect();
const copy = new OffscreenCanvas(1, 1).getContext("2d");
copy.drawImage(canvas, -Math.floor(x - left), -Math.floor(y - top));
return [...copy.getImageData(0, 0, 1, 1).data];
"""
# Whether all of an element is in the window, uncut, with nothing over its middle.
IS_IN_SIGHT = """
const it = document.querySelector(arguments[0]), { left, top, right, bottom } = it.getBoundingClientRect();
const corners = [[left + 3, top + 3], [right - 3, bottom - 3]];
return right > left && it.scrollWidth <= Math.ceil(right - left) &&
    corners.every((corner) => it.contains(document.elementFromPoint(...corner)));
"""


def start_browser():
    if IS_FIREFOX:
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        for flag in ("--headless", "--width=1300", "--height=900"):
            options.add_argument(flag)
        for name, value in FIREFOX_PREFERENCES.items():
            options.set_preference(name, value)
        service = FirefoxService(shutil.which("geckodriver"), log_path=os.devnull)
        return webdriver.Firefox(service=service, options=options)
    options = webdriver.ChromeOptions()
    for flag in CHROMIUM_FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=ChromiumService(shutil.which("chromedriver")), options=options)


def fetched(driver):
    """The addresses that Chromium has asked for since the last call, without their fragments."""
    events = "".join(entry["message"] for entry in driver.get_log("performance"))
    urls = set(re.findall(r'"url":"([^"#]+)', events))
    return {url for url in urls if not url.startswith(("data:", "chrome:", "about:"))}


class Page:
    """Input is the browser's own, as from a mouse and a keyboard. Scripts only look."""

    def __init__(self, driver):
        self.driver = driver
        self.ask = driver.execute_script
        self.ask(
            "window.errors = []; window.addEventListener('error', (event) => window.errors.push(event.message))"
        )

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.ask("return document.querySelector(arguments[0]).textContent", selector)

    def number(self, selector, member):
        return self.ask(f"return document.querySelector('{selector}').{member}")

    def is_in_sight(self, selector):
        return self.ask(IS_IN_SIGHT, selector)

    def press(self, *keys, holding=None):
        actions = ActionChains(self.driver, duration=0)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()

    def mouse(self, *steps):
        """Each step is a point to move to, or the name of an action such as "click"."""
        actions = ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        for step in steps:
            if isinstance(step, str):
                getattr(pointer, step)()
            else:
                pointer.move_to_location(*map(int, step))
        actions.perform()

    def click(self, selector):
        self.mouse(self.middle(selector), "click")

    def double_click(self, point):
        """The driver counts clicks by the clock, which a busy machine upsets. So the second is made up."""
        self.mouse(point, "click")
        script = """const [clientX, clientY] = arguments, click = { clientX, clientY, detail: 2, bubbles: true };
            document.elementFromPoint(clientX, clientY).dispatchEvent(new MouseEvent("click", click))"""
        self.ask(script, *point)

    def drag(self, start, end):
        self.mouse(start, "pointer_down", end, "pointer_up")

    def choose(self, selector, label):
        Select(self[selector]).select_by_visible_text(label)
        self.ask("document.activeElement.blur()")

    def go(self, direction):
        """Back is -1 and Forward 1."""
        before = self.address()
        self.ask("history.go(arguments[0])", direction)
        wait_until(lambda: before != self.address() == self.ask("return page.store.address()"))

    def address(self):
        return self.ask("return location.hash")

    def middle(self, selector):
        script = "const it = document.querySelector(arguments[0]); it.scrollIntoView({ block: 'nearest' });"
        box = self.ask(script + "return it.getBoundingClientRect().toJSON()", selector)
        return box["left"] + min(box["width"] / 2, 40), box["top"] + box["height"] / 2

    def frame(self, name, parent=None):
        return self.ask(FIND_FRAME, name, parent)

    def row(self, name, table="#functions"):
        """A selector for the first row of a table that has a cell with this text."""
        position = next(n for n, cells in enumerate(self.rows(table), 1) if name in cells)
        return f"{table} tbody tr:nth-child({position})"

    def on_strip(self, strip, seconds, y):
        """The point of a time on the overview (0), the lanes (1) or the heat map (2)."""
        script = """const strip = page.strips[arguments[0]], { left, top } = strip.canvas.getBoundingClientRect();
            return [left + strip.scale.x(arguments[1] * 1e9), top + arguments[2]]"""
        return self.ask(script, strip, seconds, y)

    def color(self, point):
        return tuple(self.ask(READ_PIXEL, *point))

    def legend(self):
        """{name: colour}"""
        script = "return [...legend.children].map((it) => [it.textContent, getComputedStyle(it.firstChild).backgroundColor])"
        entries = self.ask(script.replace("legend", "document.getElementById('legend')"))
        return {name: (*map(int, re.findall(r"\d+", color)), 255) for name, color in entries}

    def status(self, point=None):
        """The name and the figures of the status line, with the pointer at `point` if given."""
        if point:
            self.mouse(point)
        return tuple(
            self.ask(
                "return [...document.querySelector('#status').children].map((it) => it.textContent)"
            )
        )

    def rows(self, table="#functions"):
        """Each row as the texts of its cells, without their small print."""
        return self.ask(
            "return [...document.querySelectorAll(arguments[0] + ' tbody tr')]"
            ".map((row) => [...row.cells].map((cell) => cell.firstChild?.textContent ?? ''))",
            table,
        )

    def shares(self):
        """{function: (self, total)}"""
        return {row[-1]: tuple(row[-3:-1]) for row in self.rows()}

    def graph(self):
        """The names in each row, from the top."""
        return self.ask(
            "return page.graph.layout.rows.map((boxes) => boxes.map(({ frame }) => page.profile.nameOf(frame.id)))"
        )

    def samples(self):
        return int(re.search(r"([\d,]+) samples", self.text("#summary"))[1].replace(",", ""))

    def everything(self):
        """What is shown, for telling whether two ways lead to one view."""
        controls = self.ask("""return [...document.querySelectorAll("input, select, button, output, #summary")]
            .filter((it) => it.offsetParent).map((it) => [it.value, it.textContent, it.getAttribute("aria-pressed")])""")
        return controls, self.graph(), self.rows(), self.rows("#details:not([hidden])")

    def pasted(self):
        self.press("/")
        self.press("v", holding=Keys.CONTROL)
        text = self["#search"].get_property("value")
        self.press(Keys.ESCAPE)
        return text
