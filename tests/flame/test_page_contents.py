"""What flame puts in its page, and what it leaves out. These need no browser."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import drawn
from support.perfdata import CALLCHAIN, PERIOD, SAMPLE_TIME, Recording, padded
from support.waits import WallRecording

DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


@pytest.fixture(scope="module")
def recording(program, new_dir):
    return drawn.record(program, new_dir())


@pytest.fixture
def contents(sonde):
    def read(*args):
        page = sonde("flame", "-o", "-", *args).stdout
        text = re.search(r'<script id="profile" type="application/json">(.*?)</script>', page, re.S)
        assert "<" not in text[1]
        return json.loads(text[1])

    return read


def column(text):
    numbers = []
    for star, digits in re.findall(r"(\*?)([g-z0-9+/]*[A-Za-f])", text):
        number = sum(DIGITS.index(digit) % 32 << 5 * n for n, digit in enumerate(reversed(digits)))
        numbers += numbers[-1:] * number if star else [number]
    return numbers


def texts(page):
    """{function: {line: text}}"""
    return {
        page["names"][source["function"]]: dict(zip(*[iter(source["text"])] * 2, strict=True))
        for source in page["code"]["sources"]
    }


def test_text_goes_in_only_when_asked_for_and_only_of_hot_functions(contents, recording):
    plain = contents("-i", recording, "--inline")
    assert plain["code"]["files"] == [str(drawn.SOURCE)] and plain["code"]["listings"]
    assert '"text"' not in json.dumps(plain)
    assert "cold" not in {plain["names"][function] for function, _, _ in plain["code"]["lines"]}

    page = contents("-i", recording, "--inline", "--source")
    assert "Too light" not in json.dumps(page)
    source = dict(enumerate(drawn.SOURCE.read_text().splitlines(), 1))
    for name, length in ("scan", 7), ("mix", 4), ("parse", 5), ("main", 6):
        first = drawn.line_of(f" {name}(")
        assert texts(page)[name] == {n: source[n] for n in range(first, first + length)}


def test_sources_are_found_under_a_prefix_and_doubted_when_newer(contents, recording):
    Path("tree").mkdir()
    shutil.copy(drawn.SOURCE, "tree")
    os.utime("tree/drawn.c", (4 * 10**9,) * 2)
    strip = f"--prefix-strip={len(drawn.SOURCE.parts) - 2}"
    moved = contents("-i", recording, "--source", "--prefix=tree", strip)["code"]["sources"]
    assert moved and all(source["hasChanged"] and source["text"] for source in moved)
    lost = contents("-i", recording, "--source", "--prefix=nowhere")["code"]["sources"]
    assert {(source["unread"], *source["text"]) for source in lost} == {
        ("No such file or directory",)
    }


def test_of_a_long_script_only_what_is_near_its_samples_goes_in(contents, here):
    Path("a.js").write_text("".join(f"line {n}\r\n" for n in range(1, 1000)) + "é" * 10**5)
    recording = Recording(PERIOD | CALLCHAIN)
    recording.event()
    entry = bytes([1, 3, 1]) + f"top\0{here}/a.js\0".encode()
    recording.record(78, padded(recording.pack("4sHHQQ", b"sond", 15, 1, 0, 0) + entry), misc=0)
    for line in 500, 1000, 2**22:
        recording.sample(1, stack=[(5 << 60) + 2 * line + 1])
    recording.save()
    text = texts(contents("--source"))["top"]
    assert list(text) == [*range(1, 6), *range(495, 506), *range(995, 1001)]
    assert text[500] == "line 500" and text[1000] == "é" * 150 + "…"


def test_waits_keep_their_exact_times(contents):
    recording = WallRecording(main=1)
    recording.run(1, 0, 10)
    recording.wait(1, 10.25, 1010, "lock")
    recording.wait(1, 1010.25, 1010.5, "pipe")
    recording.save()
    page = contents()
    tallies = {name: column(text) for name, text in page["tallies"].items() if name != "count"}
    assert page["tickNs"] == 10**6 and tallies["ticksLater"] == [0, 0, 1000]
    assert tallies["intoTick"] == [0, 250000, 0] and tallies["isSpan"] == [0, 1, 0]
    assert tallies["weight"] == [10**7, 999750000, 250000]


def test_absurd_times_give_a_bounded_timeline(contents):
    recording = Recording(PERIOD)
    recording.event()
    for time in 1000, 2000, 2**64 - 1:
        recording.sample(time, period=2**62)
    recording.features[SAMPLE_TIME] = recording.words(1000, 2000)
    recording.save()
    page = contents()
    assert 1000 < page["tickCount"] <= 2 * 10**6 and column(page["tallies"]["weight"]) == [
        2**63,
        2**62,
    ]


def test_a_comparison_has_the_new_profiles_lines(contents, recording):
    page = contents("-i", recording, "--diff", recording, "--source")
    assert page["compared"] and "scan" in texts(page) and not page["tickCount"]
