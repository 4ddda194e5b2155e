"""Times the flame page of a million samples under 100,000 distinct stacks, in Chromium."""

import os
import re
import statistics
from pathlib import Path

from measure import SONDE, enter_directory, output_of, run_once
from recordings import WORKLOADS, program
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

SAMPLES, STACKS, RUNS = 1_000_000, 100_000, 5

# Each is given to the page as a user's event would be, and ends with the frame that shows it.
PRELUDE = """
const done = arguments[0], start = performance.now(), canvas = document.getElementById("flames");
const key = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const mouse = (type, across, up) => {
    const { left, bottom, width } = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent(type, { clientX: left + across * width, clientY: bottom - up }));
};
const third = page.profile.durationNs / 3;
"""
CODA = "; requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"
ACTIONS = {
    "Move the pointer": "mouse('mousemove', Math.random(), 100 + 200 * Math.random())",
    "Scroll": "canvas.closest('#graph').scrollBy(0, -50)",
    "Click a frame": "mouse('click', 0.2, 240)",
    "Open its source": "key('s')",
    "Undo the zoom": "key('Escape')",
    "Search": "page.set({ search: 'step_17' })",
    "Step to a match": "key('n')",
    "Reset": "key('0')",
    "Choose a range": "page.set({ range: { from: third, to: 2 * third } })",
    "Clear it": "key('Escape')",
    "Invert": "key('i')",
    "Time order": "key('w')",
    "Heat map": "key('m')",
    "Fold recursion": "key('w'); key('r')",
}


def make_page() -> Path:
    if not Path("page.data").exists():
        flags = "-O0", "-pthread"
        workload = program(WORKLOADS / "many_stacks.c", *flags), STACKS, SAMPLES
        options = "-e page-faults:u -c 1 --call-graph fp -m 128M -o page.data"
        output_of(SONDE, "record", *options.split(), *workload)
    cost = run_once(f"{SONDE} flame -i page.data --source -o page.html", 120)
    page = Path("page.html").resolve()
    stacks = re.findall(r"\d+ distinct stacks", Path("stderr").read_text())[0]
    print(f"sonde flame: {cost.seconds:.1f} s and {cost.peak_kb >> 10} MB,", end=" ")
    print(f"for a page of {page.stat().st_size / 1e6:.1f} MB with {stacks}")
    return page


def browser_cpu_ms(driver: webdriver.Chrome) -> float:
    """Of the page's thread, which a busy machine changes less than it does the elapsed time."""
    metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * float(next(each["value"] for each in metrics if each["name"] == "ThreadTime"))


def time_page(driver: webdriver.Chrome, page: Path) -> dict[str, tuple[float, float]]:
    """The elapsed and the CPU time of each action, in milliseconds."""
    driver.execute_cdp_cmd("Performance.enable", {})
    driver.get(page.as_uri())
    since_navigation = "const done = arguments[0], start = 0"
    costs = {"Open": (driver.execute_async_script(since_navigation + CODA), browser_cpu_ms(driver))}
    for name, action in ACTIONS.items():
        before = browser_cpu_ms(driver)
        elapsed = driver.execute_async_script(PRELUDE + action + CODA)
        costs[name] = elapsed, browser_cpu_ms(driver) - before
    return costs


def start_chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    flags = "--headless --disable-gpu --disable-background-networking --window-size=1600,1000"
    options.arguments.extend(flags.split() + ["--no-sandbox"] * (os.geteuid() == 0))
    return webdriver.Chrome(service=Service("chromedriver"), options=options)


def main() -> None:
    enter_directory()
    page, runs = make_page(), []
    for _ in range(RUNS):
        with start_chromium() as driver:
            runs.append(time_page(driver, page))
    print(f"{'Median of ' + str(RUNS):20}{'elapsed':>10}{'CPU':>10}")
    for name in runs[0]:
        elapsed, cpu = (statistics.median(run[name][part] for run in runs) for part in (0, 1))
        print(f"{name:20}{elapsed:7.0f} ms{cpu:7.0f} ms")


if __name__ == "__main__":
    main()
