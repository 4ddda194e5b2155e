"""--critical-path, on recordings whose paths are known."""

import random
import shutil
from collections import Counter

import pytest
from support import TESTS
from support.waits import WallRecording, rows


def path(sonde, *options):
    """The milliseconds of each thread and reason, or label."""
    found = Counter()
    for row in rows(sonde, "perf.data", "--critical-path", *options):
        label = row["stack"][0] if row["stack"] == ["[lost]"] else None
        found[row["tid"], label or row["wait"]] += row["period"] / 1e6
    return found


def handed_on():
    recording = WallRecording(main=1)
    recording.start(0, 2, 1)
    recording.start(0, 3, 1)
    recording.start(0, 4, 1)
    recording.run(1, 0, 200)
    recording.run(2, 0, 300)
    recording.run(3, 0, 350)
    recording.wait(3, 350, 450, "sleep", "timer")
    recording.wait(2, 300, 460, "pipe", "thread", 3, runnable=10)
    recording.run(2, 460, 600)
    recording.wait(1, 200, 620, "lock", "thread", 2, runnable=20, on="big_lock")
    recording.run(1, 620, 700)
    recording.run(4, 0, 900)
    return recording


HANDED_ON = {
    (1, "running"): 280,
    (1, "cpu"): 20,
    (2, "running"): 240,
    (2, "cpu"): 10,
    (3, "running"): 50,
    (3, "sleep"): 100,
}


def test_a_wait_is_replaced_by_its_waker(sonde):
    handed_on().save()
    assert path(sonde) == HANDED_ON
    assert sonde("report", "--critical-path").stderr == ""


def test_wakers_says_so_where_none_is_known(sonde):
    handed_on().save()
    assert sonde("report", "--wakers").stderr == ""
    unknown = WallRecording(main=1)
    unknown.wait(1, 0, 100, "lock")
    unknown.save()
    assert "only root records them" in sonde("report", "--wakers").stderr


def test_the_first_version_of_waits(sonde):
    shutil.copy(TESTS / "fixtures/waits-v1.data", "perf.data")
    assert path(sonde) == HANDED_ON
    assert "big_lock" in sonde("report", "-f", "--sort", "waits_on").stdout


def test_tid_names_the_end_and_filters_apply_afterwards(sonde):
    handed_on().save()
    assert path(sonde, "--tid", 4) == {(4, "running"): 900}
    assert path(sonde, "--off-cpu", "--time", "1.4,1.455") == {(3, "sleep"): 50, (2, "cpu"): 5}
    assert "has no thread 9" in sonde.fails("report", "--critical-path", "--tid", 9)
    assert "takes one --tid" in sonde.fails("report", "--critical-path", "--tid", "1,2")


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("exit", {(1, "running"): 20, (2, "running"): 890}),
        ("killed", {(1, "running"): 20, (3, "running"): 590, (2, "running"): 300}),
    ],
)
def test_the_child_that_held_its_parent_up(sonde, ending, expected):
    recording = WallRecording(main=1)
    recording.run(1, 0, 10)
    recording.start(10, 2, 1)
    recording.start(10, 3, 1)
    recording.run(3, 10, 600)
    recording.wait(1, 10, 600, "child", "exit", 3)
    recording.run(2, 10, 900)
    recording.wait(1, 600, 900, "child", ending, 2)
    recording.run(1, 900, 910)
    recording.save()
    assert path(sonde) == expected


def test_it_says_what_is_unknown(sonde):
    recording = WallRecording(main=1)
    recording.wait(1, 0, 300, "net", "unobserved", 99)
    recording.run(1, 300, 400)
    recording.lost(50, pid=1, time=recording.ns(600))
    recording.run(1, 600, 1000)
    recording.save()
    assert path(sonde) == {(1, "net"): 300, (1, "running"): 500, (1, "[lost]"): 200}
    said = sonde("flame", "--critical-path", "-o", "out.svg").stderr
    assert "50.0% of the critical path is unknown: 30.0% in waits" in said and "20.0% in" in said


@pytest.mark.parametrize("seed", range(5))
def test_the_total_is_the_elapsed_time_whatever_the_wakers(sonde, seed):
    choose = random.Random(seed)
    recording = WallRecording(main=1)
    for tid in range(1, 6):
        time = 0
        while time < 1000:
            end = min(time + choose.randint(1, 80), 1000)
            if choose.random() < 0.4:
                recording.run(tid, time, end)
            else:
                waker = choose.choice(["thread", "thread", "exit", "timer"])
                runnable = choose.randint(0, end - time)
                recording.wait(tid, time, end, "lock", waker, choose.randint(1, 7), runnable)
            time = end
    recording.save()
    assert sum(path(sonde).values()) == pytest.approx(1000)


def test_it_needs_waits(sonde, leaf_recording):
    assert "--wall" in sonde.fails("report", "-i", leaf_recording, "--critical-path")
