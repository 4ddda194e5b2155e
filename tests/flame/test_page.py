"""flame's page in a real browser. One file, so that one browser serves all."""

import itertools
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys
from support import drawn, heap, wait_until
from support.browser import IS_FIREFOX, Page, fetched, start_browser
from support.drawn import FUNCTION_NAME, LIBRARY_NAME, MAIN, OTHER, THREAD_NAME, line_of
from support.perfdata import CALLCHAIN, PERIOD, Recording, padded
from support.views import HOSTILE_THREAD_SHOWN, two_workers
from support.waits import WallRecording

pytestmark = pytest.mark.browser

FOLDED = "main;parse;read_[k] 30\nmain;parse 10\nmain;draw;mix_[i] 40\n[truncated];draw 20\n"
OVERVIEW, LANES, HEAT_MAP = range(3)
FIRST_LANE, SECOND_LANE = 10, 25  # Pixels down.
TAB = "#tab-rows"


@pytest.fixture(scope="module")
def browser():
    driver = start_browser()
    yield driver
    driver.quit()


@pytest.fixture
def visit(browser):
    """visit(path, address) opens a page, which may then throw no error and fetch nothing."""
    visited, serial = set(), itertools.count()

    def check():
        assert not visited or browser.execute_script("return window.errors") == []
        browser.switch_to.default_content()

    def open_page(path, address="", width=None):
        check()
        # Without a query of its own, a second address of one page would not load it afresh.
        url = f"{Path(path).resolve().as_uri()}?{Path.cwd().name}{next(serial)}"
        visited.add(url)
        if width:  # A browser's own window cannot be so narrow.
            frame = (
                f"<iframe src='{url}{address}' style='border: 0; width: {width}px; height: 700px'>"
            )
            Path("frame.html").write_text(
                f"<!DOCTYPE html><body style='margin: 0'>{frame}</iframe>"
            )
            visited.add(url := Path("frame.html").resolve().as_uri())
        browser.get(url + address)
        if width:
            browser.switch_to.frame(0)
        return Page(browser)

    yield open_page
    check()
    ActionChains(browser).reset_actions()
    if not IS_FIREFOX:
        assert browser.get_log("browser") == []
        assert visited <= (urls := fetched(browser))
        assert all(re.fullmatch(r"file:///\S+\.html(\?\w+)?", url) for url in urls)


@pytest.fixture
def page(sonde, visit):
    """page(*args) opens what flame makes of them."""

    def show(*args, address="", width=None, **options):
        sonde("flame", *args, **options)
        return visit("flame.html", address, width)

    return show


@pytest.fixture
def folded(page):
    return lambda text, *args, **options: page(
        "--folded", "-", "--unit", "samples", *args, input=text, **options
    )


@pytest.fixture(scope="module")
def recording(sonde, program, new_dir):
    path = drawn.record(program, new_dir())
    sonde("flame", "-i", path, "--source", "-o", path.with_name("flame.html"))
    return path


@pytest.fixture
def app(visit, recording):
    """app(address) opens the page of the recording that support/drawn.py describes."""
    return lambda *args, **options: visit(recording.with_name("flame.html"), *args, **options)


@pytest.fixture
def waits():
    """Thread 1 runs, waits for a lock that 2 holds, and then for a pipe. Thread 3 only sleeps."""
    recording = WallRecording(main=1)
    recording.start(0, 2, 1)
    recording.start(0, 3, 1)
    recording.run(1, 0, 10)
    recording.run(2, 0, 910)
    recording.wait(1, 10, 1010, "lock", "thread", by=2, runnable=100)
    recording.wait(3, 0, 1300, "sleep", "timer")
    recording.wait(1, 1010, 1400, "pipe")
    recording.save()


def reported(sonde, *options, key="symbol", event="cpu-clock"):
    """report's {row: (self, total)}, as the page writes them, and its event's totals."""
    shown = sonde("report", "--json", "-g", "none", "--sort", key, "--event", event, *options)
    [whole] = json.loads(shown.stdout)["events"]
    period = sum(row["self"]["period"] for row in whole["rows"])
    shares = {
        row[key]: tuple(
            f"{100 * row[part]['period'] / period:.2f}%" for part in ("self", "children")
        )
        for row in whole["rows"]
    }
    return shares, sum(row["self"]["samples"] for row in whole["rows"])


def chosen_time(shown, start=drawn.START):
    """The page's range, as --time takes it."""
    begin, end = re.search(r"range=([\d.]+)-([\d.]+)", shown.address()).groups()
    first, last = start + round(float(begin) * 1e9), start + round(float(end) * 1e9) - 1
    return "--time={}.{:09},{}.{:09}".format(*divmod(first, 10**9), *divmod(last, 10**9))


def test_zoom_search_and_inversion(folded):
    shown = folded(FOLDED)
    assert shown.status(shown.frame("parse")) == ("parse", "40.00% · 40 samples")
    shown.mouse("click")
    assert shown.graph() == [["read"], ["parse"], ["main"], ["all"]]
    assert (
        shown.status(shown.frame("read"))[1] == "30.00% · 30 samples · 75.00% of the zoomed frame"
    )
    assert "75.00% of the zoomed frame" in shown["#tooltip"].text
    shown.press(Keys.BACKSPACE)
    assert shown.graph()[1] == ["draw", "parse"]
    shown.press(Keys.ESCAPE, "/", "DRAW ")
    assert shown.text("#matched") == "60.00% matched"
    assert shown.rows() == [["20.00%", "60.00%", "draw"]]
    shown.click(shown.row("draw"))
    assert shown.text("#matched") == "60.00% matched"
    shown.press(Keys.ESCAPE, "/", "^(main|mix)$")
    assert shown.text("#matched") == "80.00% matched"
    shown.press(Keys.ESCAPE, "i", Keys.DOWN)
    assert shown.graph()[:2] == [["all"], ["draw", "mix", "parse", "read"]]
    assert shown.status() == ("mix", "40.00% · 40 samples")
    shown.press(Keys.RIGHT, Keys.ENTER)
    assert shown.graph() == [["all"], ["parse"], ["main"]]
    shown.press(Keys.ESCAPE, "h")
    assert shown.graph()[1] == ["mix", "read", "draw", "parse"]


def test_a_double_click_zooms_once(folded):
    # The first click moves the rows, so that the second lands on another frame.
    shown = folded("".join(f"{';'.join(f'{side}{n}' for n in range(90))} 1\n" for side in "ab"))
    shown.double_click(shown.frame("a25"))
    assert shown.text("#picked") == "a25"


def test_the_tooltip_follows_a_scroll(folded):
    shown = folded(";".join(f"f{n}" for n in range(200)) + " 1\n")
    assert shown.status(shown.frame("f10"))[0] == "f10"
    shown.ask("document.querySelector('#graph').scrollBy(0, -180)")
    wait_until(lambda: shown.text("#tooltip b") == "f20")


def test_table_legend_themes_and_reset(folded):
    shown = folded(
        FOLDED.replace("[truncated]", "main") + "".join(f"main;g{n} 0.001\n" for n in range(300))
    )
    assert [row[2] for row in shown.rows()[:3]] == ["mix", "read", "draw"]
    shown.click("th.total button")
    assert shown.rows()[0] == ["0.00%", "100.00%", "main"]
    assert shown.is_in_sight("#functions td:nth-child(2)")
    shown.press(Keys.TAB, Keys.TAB, Keys.END)
    wait_until(lambda: len(shown.rows()) > 100)
    shown.press(*[Keys.PAGE_UP] * 4)
    assert shown.is_in_sight("tr:focus")
    scrolled = shown.number("#functions", "scrollTop")
    shown.press("t")
    assert not shown["#functions"].is_displayed()
    shown.press("t")
    assert shown.number("#functions", "scrollTop") == scrolled > 0
    shown.click("th.name button")
    assert [row[2] for row in shown.rows()[:2]] == ["draw", "g0"]
    shown.click("#reset")
    assert shown.rows()[0][2] == "mix" and shown.address() == ""

    assert list(shown.legend()) == ["user", "kernel", "inlined"]
    light = shown["body"].value_of_css_property("background-color"), shown.color(shown.frame("mix"))
    shown.press("d")
    dark = shown["body"].value_of_css_property("background-color"), shown.color(shown.frame("mix"))
    assert light[0] != dark[0] and light[1] != dark[1] and shown.address() == ""
    shown.press("?")
    assert "Copy its name" in shown["#help"].text


def test_a_search_goes_to_deep_and_narrow_matches(folded):
    deep = ";".join(f"f{n}" for n in range(80))
    needles = "".join(f"p{n};{deep};needle {3 if n == 7 else 1}\n" for n in range(118))
    shown = folded(f"hay 880\n{needles}")
    shown.press("/", "needle")
    assert shown.text("#matched") == "12.00% matched · 1 of 118"
    point = shown.frame("needle")
    assert shown.color(point)[3] == 255 > shown.color(shown.frame("f79"))[3]
    assert shown.status(point)[1].startswith("0.30%")
    shown.press(Keys.ENTER)
    assert shown.text("#matched").endswith("2 of 118") and shown.graph()[-2] == ["p0"]
    shown.press(Keys.ENTER, Keys.ENTER, holding=Keys.SHIFT)
    assert shown.text("#matched").endswith("118 of 118")
    shown.click("#next-match")
    assert shown.graph()[-2] == ["p7"]
    shown.press(Keys.ESCAPE)
    assert len(shown.graph()[-2]) == 119
    # One that is wide enough needs only a scroll.
    shown = folded(f"hay 1\n{deep};needle 1\n", address="#search=needle")
    assert shown.status(shown.frame("needle"))[0] == "needle" and "hay" in shown.graph()[-2]


def test_figures_are_reports_under_every_filter(app, sonde, recording):
    shown = app()

    def agrees(*options, **event):
        assert (shown.shares(), shown.samples()) == reported(
            sonde, "-i", recording, *options, **event
        )

    agrees()
    assert shown.samples() == 4600 and FUNCTION_NAME in shown.shares()
    shown.choose("#thread", f"{THREAD_NAME} {MAIN}/{OTHER}")
    agrees(f"--tid={OTHER}")
    shown.mouse(shown.on_strip(LANES, 3, FIRST_LANE), "click")
    agrees(f"--tid={MAIN}")
    shown.drag(shown.on_strip(OVERVIEW, 1.95, 10), shown.on_strip(OVERVIEW, 0.7, 10))
    agrees(f"--tid={MAIN}", chosen_time(shown))
    assert 1040 < shown.samples() < 1060
    shown.mouse("context_click")
    shown.choose("#thread", "All threads")
    agrees(chosen_time(shown))
    shown.drag(shown.on_strip(LANES, 1.5, FIRST_LANE), shown.on_strip(LANES, 1.7, FIRST_LANE))
    agrees(chosen_time(shown))
    assert 390 < shown.samples() < 410
    shown.click("#clear-range")
    shown.choose("#event", "page-faults")
    agrees(event="page-faults")
    assert not shown.driver.find_elements("css selector", "img, body > b, option *")


def test_the_address_holds_the_view(app):
    shown = app()
    views = [(shown.address(), shown.everything())]
    for act in (
        lambda: shown.mouse(shown.frame(FUNCTION_NAME), "click"),
        lambda: shown.choose("#thread", f"app {MAIN}"),
        lambda: shown.drag(shown.on_strip(OVERVIEW, 0.5, 9), shown.on_strip(OVERVIEW, 3, 9)),
        lambda: shown.press("b"),
        lambda: shown.press("i"),
        lambda: shown.choose("#event", "page-faults"),
        lambda: shown.press("/", "emit|<&#%+"),
    ):
        shown.mouse((1, 1))
        act()
        views.append((shown.address(), shown.everything()))
    assert len({address for address, _ in views}) == len(views)
    for view in reversed(views[:-1]):
        shown.go(-1)
        assert (shown.address(), shown.everything()) == view
    shown.go(len(views) - 1)
    assert shown.everything() == views[-1][1]
    for address, everything in views[3], views[-1]:
        assert app(address).everything() == everything
    nonsense = "#event=no&thread=9&range=7-x&zoom=no/such&view=%&join=no&hide-binary=/&match=-1&old=1&wait=off"
    assert app(nonsense).everything() == views[0][1]


def test_a_zoom_outlives_a_change_of_thread_and_emptiness_is_explained(app):
    shown = app("#zoom=app/main/emit")
    shown.choose("#thread", f"{THREAD_NAME} {MAIN}/{OTHER}")
    shown.choose("#thread", f"app {MAIN}")
    assert shown.graph() == [[FUNCTION_NAME], ["emit"], ["main"], ["app"], ["all"]]
    shown = app(f"#thread={MAIN}&range=0.8-0.9")
    assert shown["#empty"].text.startswith(
        f"There are no samples of cpu-clock in app {MAIN}, in 800 ms – 900 ms."
    )
    shown.press(Keys.UP, Keys.ENTER, "w", "/", "scan", Keys.ENTER, Keys.ESCAPE, "0")
    assert shown.samples() == 4600 and not shown["#empty"].is_displayed()


def test_callers_and_callees(app):
    shown = app()
    shown.click(shown.row("walk"))
    assert shown.rows(TAB) == [
        ["11.59%", "walk"],
        ["17.39%", "parse"],
        ["↑ Callers"],
        ["↓ Callees"],
        ["17.39%", "scan"],
        ["11.59%", "walk"],
    ]
    shown.click(shown.row("scan", TAB))
    assert [row[-1] for row in shown.rows(TAB)] == [
        "walk",
        "emit",
        "parse",
        "↑ Callers",
        "↓ Callees: none",
    ]
    shown.double_click(shown.middle(shown.row("emit")))
    assert shown.text("#chips") == "Callers and callees of emit"
    assert shown.graph() == [[FUNCTION_NAME, "scan"], ["emit"], [THREAD_NAME, "main"], ["app"]]
    shown.press("/", "scan")
    assert shown.text("#matched") == "21.74% matched"
    shown.press(Keys.ESCAPE, "/", "parse")
    assert shown.text("#matched") == "No match among these callers and callees"
    shown.press(Keys.ESCAPE)
    shown.mouse(shown.frame("main"), "click")
    assert shown.graph() == [[FUNCTION_NAME], ["emit"], ["main"], ["app"]]
    shown.press(Keys.ESCAPE, Keys.ESCAPE)
    shown.click("#join")
    assert shown.graph()[-2:] == [["main"], ["app"]]


def test_hiding_and_copying(app):
    shown = app()
    before = shown.shares()
    shown.mouse(shown.frame("parse"), "click")
    shown.click(shown.row("emit"))
    shown.press("c")
    assert shown.pasted() == "emit"
    shown.press(Keys.ESCAPE)
    shown.mouse(shown.frame("walk"))
    shown.press("c")
    assert shown.pasted() == "walk"

    shown.mouse(shown.frame("scan"))
    shown.press("x")
    assert "scan" not in shown.shares() and shown.shares()["walk"] == ("17.39%", "17.39%")
    shown.click(shown.row(FUNCTION_NAME))
    shown.click("#hide-binary")
    assert shown.text("#chips") == f"Hidden: scanHidden: {LIBRARY_NAME}"
    assert shown.shares()["emit"] == (before["emit"][1],) * 2
    shown = app(shown.address() + "&function=parse&tab=source")
    assert ["52.17%", "52.17%", str(line_of("long tokens"))] in [row[:3] for row in shown.rows(TAB)]
    shown.click("#chips :last-child")
    shown.press(Keys.TAB, holding=Keys.SHIFT)
    shown.press(Keys.ENTER)
    assert shown.shares() == before


def test_folding_recursion_changes_no_function_and_invents_no_call(folded):
    shown = folded("main;a;a;a;b 1\nmain;a;c;a;c;a;c;b 2\nmain;a;d;a 4\n")
    shown.press("r")
    assert shown.graph() == [["b", "a"], ["b", "c", "d"], ["a"], ["main"], ["all"]]

    chance = random.Random(3)
    stacks = [chance.choices("abcde", k=chance.randint(1, 14)) for _ in range(60)]
    shown = folded("".join(f"s{n};{';'.join(stack)} 1\n" for n, stack in enumerate(stacks)))
    before, depth = shown.shares(), sum(map(len, shown.graph()))
    shown.click("#fold")
    assert shown.shares() == before and sum(map(len, shown.graph())) < 0.8 * depth
    paths = shown.ask(
        "return page.graph.layout.rows.flat().map(({ frame }) => frame.path.map((id) => page.profile.names[id]))"
    )
    for root, *path in filter(None, paths):
        assert set(itertools.pairwise(path)) <= set(itertools.pairwise(stacks[int(root[1:])]))


def test_source_and_instructions(app, sonde, recording):
    shown = app("#range=0.25-1.75")
    options = "-i", recording, chosen_time(shown)
    lines, _ = reported(sonde, *options, "--inline", key="srcline")
    shown.mouse(shown.frame("walk"))
    shown.press("s")
    rows = [row for row in shown.rows(TAB)[1:] if len(row) == 4]
    source = drawn.SOURCE.read_text().splitlines()
    assert [row[3] for row in rows] == source[line_of("long walk") - 1 : line_of("long parse") - 2]
    weighed = {f"drawn.c:{number}": total for _, total, number, _ in rows if total}
    assert len(weighed) == 2 and weighed == {line: lines[line][1] for line in weighed}

    shown.click(shown.row("scan"))
    loop = shown.row(source[line_of("while (count--)") - 1], TAB)
    share = shown.text(f"{loop} td")
    shown.click(loop)
    assert shown["#tab-instructions"].get_attribute("aria-pressed") == "true"
    marked = shown.ask(
        "return [...document.querySelectorAll('.marked .share')].map((it) => it.textContent)"
    )
    assert sum(float(each[:-1]) for each in marked) == pytest.approx(float(share[:-1]), abs=0.03)
    rows = [row for row in shown.rows(TAB) if row[1].startswith("+0x")]
    offsets, _ = reported(sonde, *options, key="symoff")
    assert {f"[.] scan{offset}": share for share, offset, _ in rows} == {
        name: shares[0] for name, shares in offsets.items() if " scan+" in name
    }
    assert all(text for *_, text in rows) and not shown.driver.find_elements("tag name", "img")
    shown.click(f"{TAB} tr:last-child")
    assert shown.text(".marked .number") == str(line_of("return sum") + 1)


def test_lines_without_text_and_of_inlined_code(page, sonde, recording):
    shown = page("-i", recording, "--inline", address="#function=mix&tab=source")
    lines, _ = reported(sonde, "-i", recording, "--inline", key="srcline")
    number = line_of("return value")
    share = lines[f"drawn.c:{number}"][0]
    assert shown.rows(TAB)[1:] == [
        ["For the text, make the page with --source."],
        [str(drawn.SOURCE)],
        [share, share, str(number), ""],
    ]
    shown.click("#tab-instructions")
    heading, *instructions = shown.rows(TAB)[2:]
    assert heading == ["In scan"] and {row[2] for row in instructions} == {""}
    assert sum(float(row[0][:-1]) for row in instructions) == pytest.approx(
        float(share[:-1]), abs=0.03
    )
    shown.click(shown.row("cold"))
    shown.click("#tab-source")
    assert shown.rows(TAB)[0][0].startswith("No lines are known")


def test_the_languages_have_colours_and_source(page, here):
    script = (
        "def idle():\n    pass\n\ndef work():\n    a = 1\n    b = '<b>'\n    return a\n\nwork()\n"
    )
    (here / "a.py").write_text(script)
    functions = [(1, 4, "work", "a.py"), (2, 1, "A.run", "A.java"), (4, 1, "each", "a.rb")]
    functions += [(3, line, "(anonymous)", "a.js") for line in (3, 9)]
    recording = Recording(PERIOD | CALLCHAIN)
    recording.event(name="cpu-clock")
    table = b"".join(
        bytes([number, language, line]) + f"{name}\0{here / file}\0".encode()
        for number, (language, line, name, file) in enumerate(functions, 1)
    )
    recording.record(
        78, padded(recording.pack("4sHHQ", b"sond", 15, 1, 0) + bytes(8) + table), misc=0
    )
    for number, line, period in (
        (0, 5, 30),
        (0, 6, 10),
        (1, 2, 20),
        (2, 2, 20),
        (3, 3, 12),
        (4, 9, 8),
    ):
        recording.sample(1, stack=[(5 << 60) + (number << 24) + 2 * line + 1], period=period)
    recording.save()

    shown = page("--source", address="#function=work&tab=source")
    assert shown.rows(TAB)[2:] == [
        ["", "", "4", "def work():"],
        ["30.00%", "30.00%", "5", "    a = 1"],
        ["10.00%", "10.00%", "6", "    b = '<b>'"],
        ["", "", "7", "    return a"],
    ]
    assert [row[0] for row in shown.rows() if row[2] == "(anonymous)"] == ["12.00%", "8.00%"]
    legend = shown.legend()
    for language, name in (
        ("Python", "work"),
        ("Java", "A.run"),
        ("Ruby", "each"),
        ("JavaScript", "(anonymous)"),
    ):
        color = shown.color(shown.frame(name))
        assert language == min(
            legend, key=lambda key: sum(abs(a - b) for a, b in zip(legend[key], color, strict=True))
        )
    shown.click(shown.row("each"))
    assert "It could not be read: No such file" in shown.text(TAB)


def test_the_tiers_of_a_javascript_function_are_one_row(folded):
    tiers = "JS:~", "JS:^", "JS:+", "JS:*", "JS:*'", "LazyCompile:*", "InterpretedFunction:"
    shown = folded("".join(f"JS:~ a.js:1:1;{tier}f a.js:2:9 1\n" for tier in tiers))
    assert shown.graph() == [["f a.js:2:9"], ["(anonymous) a.js:1:1"], ["all"]]


def test_calls_in_time_order(app, sonde, recording):
    shown = app(f"#range=1-2&thread={MAIN}")
    shown.press("w")
    assert shown.graph()[:4] == [
        ["app", "app"],
        ["main", "main"],
        ["parse", "emit"],
        ["scan", "walk", FUNCTION_NAME],
    ]
    assert shown.status(shown.frame("walk"))[1].startswith(
        "22.22% · 200 ms in 200 samples · 1.6 s – 1.799"
    )
    shown.mouse("click")
    assert (shown.shares(), 200) == reported(
        sonde, "-i", recording, chosen_time(shown), f"--tid={MAIN}"
    )
    shown.press(Keys.BACKSPACE)
    assert "emit" in shown.shares()
    shown.choose("#thread", "All threads")
    shown.click("#clear-range")
    assert shown.graph()[-4:] == [[], [THREAD_NAME], ["emit"], ["scan"]]
    shown.press("/", "emit", Keys.ENTER, Keys.ENTER, Keys.DOWN)
    assert shown.text("#matched") == "30.41% matched · 2 of 5"
    assert shown.status()[1].endswith(f"in {THREAD_NAME} {MAIN}/{OTHER}")


def test_the_heat_map_shows_a_periodic_stall(app):
    shown = app()
    shown.press("m")
    stalled, busy = (
        [shown.on_strip(HEAT_MAP, second + 0.5, y) for second in (0, 2, 3)] for y in (22, 100)
    )
    assert [shown.color(point)[3] for point in stalled] == [0] * 3
    assert len({shown.color(point) for point in busy}) == 1
    assert shown.color(shown.on_strip(HEAT_MAP, 1.5, 100))[3] > shown.color(busy[0])[3] > 0
    assert shown.status(stalled[1]) == ("2.84 s – 2.86 s", "0 ns")
    shown.drag(stalled[0], busy[1])
    assert shown.text("#clear-range") == "840 ms – 2.34 s"


def test_the_timeline_by_keyboard(app):
    shown = app()
    shown["#overview"].send_keys(Keys.RIGHT, Keys.RIGHT)
    assert shown.text("#clear-range") == "200 ms – 400 ms"
    shown.press(Keys.RIGHT, holding=Keys.SHIFT)
    assert shown.text("#clear-range") == "200 ms – 600 ms"
    shown.press(Keys.ESCAPE, Keys.TAB, Keys.DOWN, Keys.DOWN)
    assert shown.address() == f"#thread={OTHER}" and shown.samples() == 1000


def test_waits_have_lanes_and_reasons_and_are_cut_exactly(page, sonde, waits):
    shown = page()
    legend = shown.legend()
    assert list(legend) == [
        "user",
        "waiting: cpu",
        "waiting: lock",
        "waiting: pipe",
        "waiting: sleep",
    ]
    for seconds, y, name in (
        (0.5, FIRST_LANE, "user"),
        (0.5, SECOND_LANE, "waiting: lock"),
        (0.96, SECOND_LANE, "waiting: cpu"),
        (1.2, SECOND_LANE, "waiting: pipe"),
    ):
        assert shown.color(shown.on_strip(LANES, seconds, y)) == legend[name]
    assert shown.status(shown.on_strip(LANES, 0.5, SECOND_LANE))[1].endswith("waiting: lock 100%")
    for reason, length in ("lock", "900 ms"), ("cpu", "100 ms"), ("pipe", "390 ms"):
        shown.choose("#wait", f"Waiting: {reason}")
        assert f"· {length} in 1 sample " in shown.text("#summary")
        assert shown.legend() == {f"waiting: {reason}": shown.color(shown.frame("[unknown]"))}
    shown.choose("#wait", "Off CPU")
    assert shown.color(shown.frame("[unknown]", "t3")) == legend["waiting: sleep"]

    shown.drag(shown.on_strip(OVERVIEW, 0.3, 9), shown.on_strip(OVERVIEW, 1.1, 9))
    shown.press(Keys.UP)
    shares, samples = reported(
        sonde, "--off-cpu", chosen_time(shown, 10**9), key="comm", event="wall-clock"
    )
    assert shares == {"t1": ("50.00%",) * 2, "t3": ("50.00%",) * 2} and shown.samples() == samples
    assert re.fullmatch(
        r"50.00% · (.* ms) in 3 samples · \1 off the CPU, most for: lock", shown.status()[1]
    )
    shown = page(address="#thread=3&range=1-1.2")
    assert "· 200 ms in 1 sample " in shown.text("#summary")
    assert shown.status(shown.on_strip(LANES, 1.1, FIRST_LANE))[0] == "t1 1"  # t2 has ended.


def test_wakers_and_the_critical_path(page, waits):
    shown = page("--wakers", address="#wait=lock")
    assert shown.graph() == [["[woken by t2]"], ["[unknown]"], ["t1"], ["all"]]
    shown = page("--critical-path", address="#view=time")
    assert "· 1.4 s in " in shown.text("#summary")
    assert shown.graph()[0][0] == "t2" and "t3" not in sum(shown.graph(), [])
    assert shown.status(shown.frame("t2"))[1].startswith("64.29% · 900 ms")


def test_a_real_run_has_its_waits_at_the_functions_that_waited(page, sonde, program, here):
    sonde("record", "--wall", "-o", "perf.data", two_workers(program, here), 40)
    shown = page("--no-inline", address="#wait=off&join=main&search=^main$")
    shares, samples = reported(sonde, "--off-cpu", "--no-inline", event="wall-clock")
    assert shown.samples() == samples and "schedule" not in sum(shown.graph(), [])
    assert shown.shares() == {"main": shares["main"]}
    assert HOSTILE_THREAD_SHOWN.replace(r"\x1b", "\x1b") in shown.text("#thread")


def test_a_comparison(folded):
    Path("old").write_text("main;parse 1000\nmain;draw 1000\nmain;gone 2000\n")
    shown = folded("main;parse 4000\nmain;draw 1020\n", "--diff", "old")
    assert [(row[0], row[3]) for row in shown.rows()[:3]] == [
        ("+3,000 samples", "parse"),
        ("−2,000 samples", "gone"),
        ("+20 samples", "draw"),
    ]
    kinds = [shown[f"tbody tr:nth-child({n}) td"].get_attribute("class") for n in (1, 2, 3)]
    assert kinds == ["worse", "better", "noise"]
    shown.press(Keys.UP, Keys.UP)
    assert shown.status() == (
        "parse",
        "79.68% · 4,000 samples · was 1,000 samples · +3,000 samples, 4.00×",
    )
    shown.press("/", "gone")
    assert shown.text("#matched") == "Only in the old profile: 50.00% of it"
    shown.click("#by-old")
    assert shown.text("#matched") == "50.00% matched" and shown.shares() == {
        "gone": ("50.00%",) * 2
    }
    assert shown.status(shown.frame("gone"))[1].startswith("50.00% · 2,000 samples before")


def test_a_narrow_window_by_keyboard(page):
    recording = WallRecording(main=1)
    recording.comm(1, "W" * 80)
    recording.wait(1, 0, 1234, "throttled")
    recording.save()
    shown = page(width=400)
    assert shown.ask("return document.documentElement.scrollWidth") <= 400
    shown["#graph"].send_keys(Keys.UP)
    assert shown.status() == (
        "W" * 80,
        "100.00% · 1.234 s in 1 sample · 1.234 s off the CPU, most for: throttled",
    )
    for selector in "#summary", "#legend", "#status .figures", "#reset", "#search":
        assert shown.is_in_sight(selector), selector
    assert shown["#cursor"].value_of_css_property("outline-style") == "solid"
    shown.press(Keys.UP, Keys.ENTER)
    shown["#functions tbody tr"].send_keys(Keys.DOWN)
    assert shown.is_in_sight("tr:focus") and shown["#details"].is_displayed()
    assert shown.ask("return document.documentElement.scrollWidth") <= 400


def test_a_hundred_thousand_stacks_draw_only_what_is_wide_enough(folded):
    chance = random.Random(2)
    names = [f"f{n}" for n in range(50000)]
    shown = folded(
        "".join(f"main;p{n % 7};{';'.join(chance.choices(names, k=3))} 1\n" for n in range(100000)),
        address="#search=p3",
    )
    assert shown.samples() == 100000 and shown.text("#matched") == "14.29% matched"
    assert Counter(map(len, shown.graph())) == {1: 2, 7: 1}


def test_a_heap_has_its_size_over_time_and_a_range_shows_what_leaked(sonde, page, program):
    heap.record(sonde, heap.build_known_heap(program), "phases")
    told = sonde("export", "--format", "jsonl", "--event", "heap-allocated").stdout
    first, leak, spike, _ = (json.loads(line)["time"] for line in told.splitlines())
    asleep = ((leak + spike) / 2 - first) / 1e9
    shown = page()
    assert "heap-live · 1.02 kB in 2 blocks" in shown.text("#summary")
    assert "9.001 MB · 29 MB at the peak" in shown.status(shown.on_strip(OVERVIEW, asleep, 20))[1]
    shown.drag(shown.on_strip(OVERVIEW, asleep, 20), shown.on_strip(OVERVIEW, -asleep / 100, 20))
    assert "1 kB in 1 block · allocated in this range and never freed" in shown.text("#summary")
