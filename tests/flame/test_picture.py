"""flame: its options, its folded reader and its picture."""

import random
import re
import shutil
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from support import PROGRAMS
from support.views import HOSTILE_FUNCTION_SHOWN, HOSTILE_THREAD_SHOWN, two_workers

SVG = "{http://www.w3.org/2000/svg}"
FOLDED = "main;parse;read_[k] 30\nmain;parse 10\nmain;draw;mix_[i] 40\n[truncated];draw 20\n"


def boxes(svg):
    """{title: attributes of its rectangle}"""
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return {group.find(f"{SVG}title").text: group.find(f"{SVG}rect").attrib for group in groups}


@pytest.fixture
def picture(sonde):
    def draw(folded, *args):
        return sonde(
            "flame", "--folded", "-", "--format", "svg", "-o", "-", *args, input=folded
        ).stdout

    return draw


@pytest.fixture(scope="module")
def recording(sonde, program, new_dir):
    workload = two_workers(program, new_dir())
    path = workload.with_name("perf.data")
    sonde("record", "-g", "-e", "cpu-clock:u,task-clock:u", "-o", path, workload, 240)
    return path


def test_the_picture_has_a_box_for_each_frame(picture):
    drawn = boxes(picture(FOLDED, "--unit", "samples"))
    assert {
        title: (round(float(box["x"])), round(float(box["width"]))) for title, box in drawn.items()
    } == {
        "all (100 samples, 100.00%)": (10, 1179),
        "[truncated] (20 samples, 20.00%)": (10, 235),
        "draw (20 samples, 20.00%)": (10, 235),
        "main (80 samples, 80.00%)": (246, 943),
        "draw (40 samples, 40.00%)": (246, 471),
        "mix (40 samples, 40.00%)": (246, 471),
        "parse (40 samples, 40.00%)": (718, 471),
        "read (30 samples, 30.00%)": (718, 353),
    }
    assert all(f">{kind}<" in picture(FOLDED) for kind in ("kernel", "inlined", "truncated"))


def test_random_stacks_add_up_at_every_prefix(picture):
    chance = random.Random(1)
    stacks = [
        (chance.choices("abc", k=chance.randint(1, 4)), chance.randint(5, 9)) for _ in range(200)
    ]
    totals = {}
    for stack, weight in stacks:
        for depth in range(len(stack) + 1):
            totals[("all", *stack[:depth])] = totals.get(("all", *stack[:depth]), 0) + weight
    svg = picture("".join(f"{';'.join(stack)} {weight}\n" for stack, weight in stacks))
    drawn = re.findall(r"<title>(\w+) \((\d+) ", svg)
    assert sorted(drawn) == sorted((path[-1], str(total)) for path, total in totals.items())


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + FOLDED.replace("\n", "\r\n"),
        FOLDED.replace("\n", "\r"),
        FOLDED.replace(" ", "\t").rstrip(),
        "# made by hand\n\n" + FOLDED.replace(";", " ; ").replace("\n", "  \n\n"),
        FOLDED.replace("0\n", "0.00\n"),
        FOLDED.replace("main;parse 10", "main;parse 4\nidle 0\nmain;parse; 6"),
    ],
)
def test_folded_files_as_people_save_them(picture, variant):
    assert boxes(picture(variant)) == boxes(picture(FOLDED))


def test_fractions_and_spaces_in_names(picture):
    assert set(boxes(picture("f (a.py:1) 0.25\nthread 2 0.5\n"))) == {
        "all (0.75 counts, 100.00%)",
        "f (a.py:1) (0.25 counts, 33.33%)",
        "thread 2 (0.5 counts, 66.67%)",
    }


@pytest.mark.parametrize(
    ("folded", "words"),
    [
        ("", "no stack with any weight"),
        ("a;b 1\na;c\n", "line 2: 'a;c' is not a weight"),
        ("a;b -1\n", "'-1' is not a weight"),
        ("a;b 1,234\n", "'1,234' is not a weight"),
        ("a 18446744073709551615\nb 1\n", "64 bits"),
        ("a;b 1 2\na;c 3 4\n", "two weights"),
        ("a\0;\0b\0 \0001\0", "not UTF-8"),
    ],
)
def test_bad_folded_files_are_refused_and_nothing_is_overwritten(sonde, folded, words):
    Path("flame.html").write_text("precious")
    assert words in sonde.fails("flame", "--folded", "-", input=folded)
    assert Path("flame.html").read_text() == "precious"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--folded", "x", "--pid", "1"], "--folded takes no"),
        (["--unit", "bytes"], "--unit is for --folded"),
        (["--source", "-o", "x.svg"], "--source is for a page"),
        (["--source", "--folded", "x"], "--source is for a page"),
        (["--prefix", "x"], "--prefix needs --source"),
        (["--source", "--prefix-strip", "1"], "--prefix-strip needs --prefix"),
        (["-F", "99"], "needs a command"),
        (["perf.data"], "give a recording with -i"),
    ],
)
def test_options_that_do_not_go_together(sonde, args, words):
    assert words in sonde.fails("flame", *args)


def test_an_input_is_never_the_output(sonde, recording):
    shutil.copy(recording, "perf.data")
    assert "would be lost" in sonde.fails("flame", "-o", "./perf.data")
    assert Path("perf.data").read_bytes() == recording.read_bytes()


def test_a_command_is_recorded_first_and_keeps_its_status(sonde, recording):
    script = f"{recording.with_name('two_workers')} 60; exit 3"
    assert sonde("flame", "-o", "x.SVG", "--", "sh", "-c", script, check=False).returncode == 3
    names = {title.rsplit(" (", 1)[0] for title in boxes(Path("x.SVG").read_text())}
    assert {"miller", "grind", "stir", HOSTILE_FUNCTION_SHOWN, HOSTILE_THREAD_SHOWN} <= names


def test_a_difference_is_told_from_noise(picture):
    Path("old").write_text("main;parse 1000\nmain;draw 1000\nmain;gone 500\n")
    new = "main;parse 3000\nmain;draw 1020\n"
    drawn = boxes(picture(new, "--diff", "old", "--unit", "samples"))
    fills = {title.split()[0]: bytes.fromhex(box["fill"][1:]) for title, box in drawn.items()}
    assert (
        fills["parse"][0] > fills["parse"][2] + 80 and abs(fills["draw"][0] - fills["draw"][2]) < 12
    )


def test_recordings_of_two_builds_are_compared_by_name(sonde, program, recording):
    other = program(PROGRAMS / "two_workers.c", "-O1", "-pthread", name="renamed")
    sonde("flame", "--diff", recording, "-o", "x.svg", "--", other, 30)
    titles = boxes(Path("x.svg").read_text())
    new, old = next(
        re.findall(r"(\d+) nano", title) for title in titles if title.startswith("crunch")
    )
    assert int(old) > 2 * int(new) > 0
