"""export --format perfetto."""

import random
import re
from pathlib import Path

import pytest
from support import PROGRAMS, TESTS
from support.perfdata import Recording
from support.perfetto import Trace
from support.waits import WallRecording, needs_wakers, rows

CALLS = ["-f", "-i", TESTS / "fixtures/calls-v1.data"]


def export(sonde, *options):
    sonde("export", "--format", "perfetto", "-o", "out", *options)
    return Trace(Path("out").read_bytes())


def in_ms(each):
    start, end = ((time - WallRecording.ns(0)) / 1e6 for time in (each.start, each.end))
    return each.tid, each.name, start, end


@pytest.fixture
def handed_on():
    recording = WallRecording(main=1)
    recording.start(0, 2, 1)
    recording.run(1, 0, 20)
    recording.wait(2, 0, 50, "sleep", "timer")
    recording.run(2, 50, 80)
    recording.wait(1, 20, 90, "lock", "thread", 2, runnable=10, on="big\x1block")
    recording.wait(2, 80, 120, "pipe", "unobserved", 9, runnable=5)
    recording.save()


def test_waits_with_their_wakers(sonde, handed_on):
    trace = export(sonde)
    assert (trace.event, trace.processes) == ("wall-clock", {1: "t1", 2: "t2", 9: ":9"})
    assert [sample.tid for sample in trace.samples] == [1, 1, 2, 2, 2]
    assert {in_ms(each) for each in trace.slices} == {
        (2, "sleep", 0, 50),
        (1, "lock", 20, 80),
        (2, "wake", 80, 80),
        (1, "cpu", 80, 90),
        (2, "pipe", 80, 115),
        (9, "wake", 115, 115),
        (2, "cpu", 115, 120),
    }
    assert [(a.comm, b.comm, b.name) for a, b in trace.flows] == [
        ("t2", "t1", "cpu"),
        ("t9", "t2", "cpu"),
    ]
    notes = {each.name: each.notes for each in trace.slices}
    assert (notes["lock"]["waits_on"], notes["lock"]["waker"]) == (r"big\x1block", "t2")
    assert notes["sleep"]["waker"] == "[timer]"


def test_a_wait_that_is_cut_has_no_wake_up(sonde, handed_on):
    trace = export(sonde, "--tid", 1, "--time", "1.03,1.06")
    assert [in_ms(each) for each in trace.slices] == [(1, "lock", 30, 60)]


def test_the_waits_of_a_damaged_recording_still_nest(sonde):
    chance, recording = random.Random(1), WallRecording(main=1)
    for end in range(100, 5000, 10):
        length = chance.randrange(1, 100)
        tid, waker = chance.randrange(1, 4), chance.randrange(1, 4)
        recording.wait(tid, end - length, end, "net", "thread", waker, chance.randrange(length))
    recording.save()
    assert len(export(sonde).flows) > 100


def test_slow_calls(sonde):
    def calls(*options):
        found = (each for each in export(sonde, *CALLS, *options).slices if each.lane)
        return {int(re.search(r"id=(\d+)", each.notes["call"])[1]): each for each in found}

    found = calls()
    assert set(found) == {50, 150, 250} and {each.name for each in found.values()} == {"handle"}
    lengths = sorted(each.end - each.start for each in found.values())
    assert lengths == sorted(
        row["period"] for row in rows(sonde, CALLS[-1], "--event", "call-time")
    )
    assert len(calls("--slower-than", f"{lengths[0]}ns")) == 2


def test_other_events_are_instants(sonde):
    recording = Recording()
    recording.event(config=0, name="cpu-clock")
    recording.event(config=2, name="page-faults")
    recording.sample(10)
    recording.sample(20, event=2)
    recording.save()
    trace = export(sonde)
    assert [sample.time for sample in trace.samples] == [10]
    assert [(each.name, each.start) for each in trace.slices] == [("page-faults", 20)]
    assert [sample.time for sample in export(sonde, "-e", "page-faults").samples] == [20]


@needs_wakers
def test_a_real_run_agrees_with_jsonl(sonde, program):
    sonde("record", "--wall", "-o", "perf.data", program(PROGRAMS / "wait_reasons.c", "-O2"), 10)
    trace, found = export(sonde, "--no-inline"), rows(sonde, "perf.data")
    assert [(each.time, each.tid, each.stack) for each in trace.samples] == [
        (row["time"], row["tid"], row["stack"]) for row in found if row["wait"] == "running"
    ]
    assert sorted(
        (each.end, each.tid, each.name, each.end - each.start, each.notes["stack"].split("\n"))
        for each in trace.slices
        if each.name != "wake"
    ) == sorted(
        (row["time"], row["tid"], row["wait"], row["period"], row["stack"])
        for row in found
        if row["wait"] != "running"
    )
    assert any(
        "end_by_sending" in waker.notes.get("stack", "") and "for_net" in woken.notes["stack"]
        for waker, woken in trace.flows
    )


def test_refusals(sonde, handed_on):
    for options, complaint in [
        (["-i", "perf.data", "-i", "perf.data"], "one recording"),
        (["--wakers"], "do not apply"),
        (["--tid", 77], "no samples"),
    ]:
        assert complaint in sonde.fails("export", "--format", "perfetto", "-o", "out", *options)
        assert not Path("out").exists()
