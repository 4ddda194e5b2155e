"""What the views make of a heap profile."""

import gzip
import json
from pathlib import Path

import pytest
from support import TESTS
from support.heap import build_known_heap, figures, record
from support.protobuf import message, packed


@pytest.fixture(scope="module")
def known(program):
    return build_known_heap(program)


def lines_of(sonde, event, *flags):
    told = sonde("export", "--format", "jsonl", "--event", event, *flags).stdout
    return [json.loads(line) for line in told.splitlines()]


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09}"


def test_live_is_the_default_and_says_what_it_is(sonde, known):
    record(sonde, known, "phases")
    report = sonde("report", "--stdio").stdout
    assert report.count("# Samples:") == 1 and "'heap-live'" in report
    assert "1.02kB in 2, exactly" in report
    assert sonde("export").stdout.count("\n") == 1
    assert {line["estimated"] for line in lines_of(sonde, "heap-peak")} == {False}

    record(sonde, known, "leak", 1000, how="--heap")
    assert "as estimated by sampling" in sonde("report", "--stdio").stdout
    assert json.loads(sonde("report", "--json").stdout)["events"][0]["estimated"]
    assert "estimated" in sonde("export").stderr
    assert "estimated" in sonde("diff", "perf.data.old", "perf.data").stdout


def test_a_span_of_time(sonde, known):
    record(sonde, known, "phases")
    first, early_leak, spike, late_leak = (
        line["time"] for line in lines_of(sonde, "heap-allocated")
    )
    between = seconds((early_leak + spike) // 2)
    early = {"freed_later": (9_000_000, 1), "leak": (1000, 1)}
    assert figures(sonde, "live", "--time", f",{between}") == early
    assert figures(sonde, "peak", "--time", f",{between}") == early
    assert figures(sonde, "peak", "--time", f"{seconds(early_leak + 1)},{between}") == early
    assert figures(sonde, "live", "--time", f"{between},") == {"leak": (20, 1)}
    assert figures(sonde, "peak", "--time", f"{seconds(late_leak)},") == {"leak": (1020, 2)}
    assert figures(sonde, "allocated", "--time", f",{seconds(first)}") == {
        "freed_later": (9_000_000, 1)
    }


@pytest.mark.parametrize(
    "flags, shown, in_use",
    [
        ([], "inuse_space", [2, 1020]),
        (["--event", "heap-allocated"], "alloc_space", [2, 1020]),
        (["--event", "heap-peak", "--weight", "samples"], "inuse_objects", [3, 29_001_000]),
    ],
)
def test_pprof_has_its_four_columns(sonde, known, flags, shown, in_use):
    record(sonde, known, "phases")
    sonde("export", "--format", "pprof", "-o", "heap.gz", *flags)
    profile = message(gzip.decompress(Path("heap.gz").read_bytes()))
    strings = [string.decode() for string in profile[6]]
    assert [(strings[kind[1][0]], strings[kind[2][0]]) for kind in map(message, profile[1])] == [
        ("alloc_objects", "count"),
        ("alloc_space", "bytes"),
        ("inuse_objects", "count"),
        ("inuse_space", "bytes"),
    ]
    values = [packed(message(sample)[2][0]) for sample in profile[2]]
    assert [sum(column) for column in zip(*values, strict=True)] == [4, 29_001_020, *in_use]
    assert strings[profile[14][0]] == shown and "exact" in strings[profile[13][0]]


def test_diff_finds_one_more_block_in_exact_profiles(sonde, known):
    record(sonde, known, "leak", 2)
    record(sonde, known, "leak", 3)
    rows = json.loads(sonde("diff", "--json", "perf.data.old", "perf.data").stdout)
    leak = next(row for row in rows if row["symbol"] == "leak")
    assert (leak["old"], leak["new"], leak["significant"]) == (2000, 3000, True)
    assert "grew by 1.00kB" in sonde.fails("diff", "--fail-above", 10, "perf.data.old", "perf.data")


def test_through_a_pipe_and_in_perf(sonde, perf, known):
    piped = sonde("record", "--heap=all", "-o", "-", known, "phases", text=False).stdout
    told = sonde("export", "-i", "-", "--event", "heap-peak", input=piped, text=False).stdout
    assert sum(int(line.split()[-1]) for line in told.splitlines()) == 29_001_000
    record(sonde, known, "phases")
    assert "Event count (approx.): 29001020" in perf("report", "--stdio").stdout


def test_a_heap_that_was_all_freed_says_so(sonde, known):
    record(sonde, known, "sizes", how="--heap=1M")
    assert "every block that was seen was freed" in sonde("report", "--stdio", check=False).stderr


def test_another_recording_has_no_heap(sonde, leaf_recording):
    assert "record --heap" in sonde.fails("report", "-i", leaf_recording, "--event", "heap-live")


@pytest.mark.parametrize(
    "flags",
    [
        "--heap=0",
        "--heap=1G",
        "--heap=some",
        "--heap -e cpu-clock",
        "--heap --wall",
        "--heap --overwrite",
        "--heap --call-graph dwarf",
        "--heap -a",
        "--heap -d",
    ],
)
def test_refusals(sonde, flags):
    assert "--heap" in sonde.fails("record", "--dry-run", *flags.split(), "true")


def test_the_first_version_of_the_format(sonde):
    flags = ["-f", "-i", TESTS / "fixtures/heap-v1.data"]
    assert figures(sonde, "live", *flags, "--comms", "known_heap") == {"leak": (1020, 2)}
    assert figures(sonde, "peak", *flags)["spike"] == (20_000_000, 1)
    assert "1 process (static_heap) was not observed" in sonde("report", "--stdio", *flags).stderr


def test_compare(sonde, known):
    commands = [f"{known} story 10", f"{known} story 12"]
    flags = ["--heap=all", "--event", "heap-peak", "--fail-above"]
    result = sonde("compare", *flags, 10, "--json", "-o", "change.html", *commands, check=False)
    spike = next(row for row in json.loads(result.stdout) if row["symbol"] == "spike")
    assert (spike["old"], spike["new"], spike["estimated"]) == (250_000, 300_000, False)
    assert result.returncode == 1 and "spike grew by 50.0kB" in result.stderr
    assert "spike" in Path("change.html").read_text()
    assert "+2.00kB" in sonde("compare", "--heap=all", "--fail-above", 30, *commands).stdout
    assert "--runs" in sonde.fails("compare", "--heap", "--runs", 5, *commands)
