"""report --summary."""

import json
import shlex
from pathlib import Path

import pytest
from support import PROGRAMS, TESTS
from support.perfdata import CALLCHAIN, KERNEL, PERIOD, Recording
from support.waits import REASONS, WallRecording, needs_wakers

TEXT = 0xFFFFFFFF81000000


def summary(sonde, *options):
    return json.loads(sonde("report", "--summary", "--json", *options).stdout)


def parts(found):
    return {part["part"]: part["weight"] / 1e6 for part in found["parts"]}


def follow_advice(sonde, found):
    """Run each command that reads the recording."""
    for step in found["next"]:
        words = shlex.split(step["command"])[1:]
        if "COMMAND" not in words:
            sonde(*words)


def held_up(reason="disk", waker="interrupt", status=0):
    """Beside an idle thread, the main one works, and then waits for a third that waits too."""
    recording = WallRecording(main=1)
    recording.start(0, 2, 1)
    recording.start(0, 3, 1)
    recording.run(1, 0, 200)
    recording.wait(2, 0, 900, reason, waker, on="/data/\x1b[2J")
    recording.run(2, 900, 950)
    recording.wait(1, 200, 1000, "lock", "thread", 2, runnable=50)
    recording.wait(3, 0, 1000, "poll")
    if status is not None:
        recording.record(
            78, recording.pack("4sHHQQII", b"sond", 11, 1, 0, recording.ns(1000), status, 0), misc=0
        )
    return recording


def test_a_commands_summary_is_of_its_critical_path(sonde):
    held_up(status=3).save("my run")
    found = summary(sonde, "-i", "my run")
    assert (found["basis"], found["elapsed_ns"], found["cpu_ns"]) == ("critical_path", 1e9, 250e6)
    assert parts(found) == {"disk": 700, "user": 250, "cpu": 50}
    assert found["stacks"][0]["waits_on"] == "/data/\x1b[2J" and found["threads"] == 3
    assert (found["trust"]["status"], found["trust"]["unknown_percent"]) == (3, 0)
    assert found["next"][0]["command"].endswith("--critical-path -i 'my run'")
    text = sonde("report", "--summary", "-i", "my run").stdout
    assert "70.0%   700ms  waiting for storage" in text and "status 3" in text
    assert "\x1b" not in text


def test_all_threads_count_where_there_is_no_path(sonde):
    whole = {"poll": 1000, "disk": 900, "lock": 750, "user": 250, "cpu": 50}
    for recording in held_up(status=None), held_up(waker="unknown"):
        recording.save()
        found = summary(sonde)
        assert (found["basis"], parts(found)) == ("threads", whole)
        assert found["stacks"][0]["part"] == "user"
    assert summary(sonde, "--critical-path")["trust"]["unknown_percent"] == 70
    assert parts(summary(sonde, "--tid", 3)) == {"poll": 1000}


@pytest.mark.parametrize("reason", [each for each in REASONS if each != "running"])
def test_the_next_command_works(sonde, reason):
    held_up(reason).save()
    found = summary(sonde)
    assert found["parts"][0]["part"] == reason and "--critical-path" in found["next"][0]["command"]
    follow_advice(sonde, found)


def test_it_fits_on_one_screen(sonde):
    recording = WallRecording(main=1)
    for tid, reason in enumerate(REASONS, 1):
        recording.run(tid, 0, 100)
        recording.wait(tid, 100, 300 + tid, reason, on="é" * 200)
    recording.lost(5)
    recording.save()
    lines = sonde("report", "--summary").stdout.splitlines()
    assert len(lines) <= 23 and max(len(line) for line in lines if "sonde" not in line) <= 100
    assert any("5 lost" in line for line in lines)


def test_a_flat_profile_is_told_by_its_heavy_callers(sonde):
    names = ["_text", "root", "first", "second", *(f"leaf{i}" for i in range(100)), "_etext"]
    at = {name: TEXT + 0x100 * i for i, name in enumerate(names)}
    Path("kallsyms").write_text("".join(f"{at[name]:x} T {name}\n" for name in names))
    recording = Recording(PERIOD | CALLCHAIN)
    recording.event(config=2, name="page-faults")
    recording.mmap(-1, TEXT, 0x10000, "[kernel.kallsyms]_text", TEXT, mode=KERNEL)
    for i in range(100):
        stack = [at[name] + 8 for name in (f"leaf{i}", "first" if i < 70 else "second", "root")]
        recording.sample(10 + i, mode=KERNEL, stack=stack)
    recording.save()
    found = summary(sonde, "--kallsyms", "kallsyms")
    assert [(each["stack"], each["percent"], each["with_callees"]) for each in found["stacks"]] == [
        (["first"], 70, True),
        (["second"], 30, True),
    ]


def test_a_run_that_mostly_waited_is_sent_to_wall(sonde):
    sonde.unprivileged()("record", "-o", "perf.data", "sleep", 0.3)
    found = summary(sonde, "-f")
    assert found["basis"] == "cpu" and found["elapsed_ns"] > 0.29e9
    assert [step["command"] for step in found["next"]] == ["sonde record --wall COMMAND"]


@needs_wakers
def test_the_cause_is_named_beside_idle_threads(sonde, program):
    binary = program(PROGRAMS / "kept_waiting.c", "-O2", "-pthread")
    sonde("record", "--wall", "-o", "perf.data", binary)
    found = summary(sonde)
    functions = {name for each in found["stacks"] for name in each["stack"]}
    assert functions >= {"compute_under_lock", "nap"} and not functions & {"idle", "stand_by"}
    assert 0.89e9 < found["total"] < 1.01 * found["elapsed_ns"]  # Other threads may end later.
    follow_advice(sonde, found)


@pytest.mark.parametrize("name", ["calls", "heap", "waits", "syscall-copies"])
def test_any_recording_has_a_summary(sonde, name):
    words = "-f", "-i", TESTS / f"fixtures/{name}-v1.data"
    found = summary(sonde, *words)
    assert sum(part["weight"] for part in found["parts"]) == found["total"] > 0
    assert "Trust: " in sonde("report", "--summary", *words).stdout


def test_refusals(sonde):
    held_up().save()
    assert "--summary takes" in sonde.fails("report", "--summary", "--sort", "comm")
    assert "no samples" in sonde.fails("report", "--summary", "--comms", "nobody")
