"""--tree, the key cmdline, and report --processes."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from support import wait_until
from support.probes import needs_root, own_copy
from support.recording import FAULTS, OUT, PIPES, attached, build_toucher, order, running
from support.waits import WallRecording

NESTED = "sleep 0.3; sh -c 'sleep 0.25; true' inner; true"


def processes(sonde, *options):
    return json.loads(sonde("report", "--processes", "--json", *options).stdout)


def command_lines(sonde, *options):
    flat = "--sort", "cmdline", "--no-children", "-g", "none", "-q"
    return [
        line.split(None, 1)[1].strip()
        for line in sonde("report", *flat, *options).stdout.splitlines()
        if line
    ]


def test_the_tree_of_a_command(sonde):
    sonde("record", "--wall", *OUT, "sh", "-c", NESTED)
    found = processes(sonde)
    assert [(each["depth"], each["cmdline"]) for each in found] == [
        (0, f"sh -c {NESTED}"),
        (1, "sleep 0.3"),
        (1, "sh -c sleep 0.25; true inner"),
        (2, "sleep 0.25"),
    ]
    assert all(each["whole"] for each in found)
    assert found[2]["start_ns"] > found[1]["duration_ns"] > 0.3e9 > found[1]["cpu_ns"] > 0
    assert {"sleep 0.3", "sleep 0.25"} <= set(command_lines(sonde))


def test_command_lines_can_be_left_out(sonde, sonde_as_perf):
    script = "sleep 0.1$(printf 234); true"
    for tool, flags in (sonde, ["--no-cmdlines"]), (sonde_as_perf, []):
        tool("record", *flags, *OUT, "sh", "-c", script)
        assert processes(sonde)[-1]["cmdline"] == "sleep"
        assert b"0.1234" not in Path("perf.data").read_bytes()


def test_each_file_of_a_rotation_has_the_command_lines(sonde):
    sonde("record", "--wall", "--switch-output=1s", *OUT, "sleep", "1.5")
    later = sorted(Path().glob("perf.data.2*"))[1:]
    for path in later:
        assert command_lines(sonde, "-i", path)[:1] in (["sleep 1.5"], [])
    assert later


def test_times_reused_ids_and_hostile_lines(sonde):
    recording = WallRecording(main=1)
    recording.note(8, 0, 1, "make")
    for start, line in (100, "cc1 a.c"), (400, "cc1 \x1b[2Jb.c"):
        recording.start(start, 2, 1)
        recording.run(2, start, start + 10)
        recording.note(8, start + 10.5, 2, line)
        recording.run(2, start + 10, start + 200)
        recording.exit(2, time=recording.ns(start + 250))
    recording.save()
    first, second = processes(sonde)[1:]
    assert (first["cmdline"], first["duration_ns"], first["cpu_ns"]) == ("cc1 a.c", 250e6, 200e6)
    assert second["start_ns"] - first["start_ns"] == 300e6 and second["parent_pid"] == 1
    assert "\x1b" not in sonde("report", "--processes").stdout
    assert command_lines(sonde)[2] == "make" and "cc1 a.c" in command_lines(sonde)


@pytest.fixture
def family():
    """A shell whose grandchild sleeps until the test ends."""
    script = "sh -c 'sh -c \"echo \\$\\$; exec cat\"; true' middle; true"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with running(subprocess.Popen(["sh", "-c", script], **pipes)) as shell:
        cat = int(shell.stdout.readline())
        wait_until(lambda: Path(f"/proc/{cat}/comm").read_text() == "cat\n")
        yield shell, cat


def test_record_attaches_to_descendants(sonde, family):
    shell, cat = family
    for flags, count in ([], 1), (["--tree"], 3):
        with attached(sonde, "--wall", "-p", shell.pid, *flags):
            pass
        found = processes(sonde)
        assert [each["depth"] for each in found] == list(range(count))
    assert (found[2]["pid"], found[2]["cmdline"]) == (cat, "cat")


def test_stat_attaches_to_descendants(sonde, family):
    shell, cat = family
    said = sonde("stat", "-p", shell.pid, "--tree", "--per-thread", "-e", "task-clock", "true")
    assert f"cat-{cat}" in said.stderr


@needs_root
@pytest.mark.parametrize("command", ["latency", "trace", "top"])
def test_the_other_commands_attach_to_descendants(sonde, program, command):
    toucher = own_copy(build_toucher(program))
    words, sign = {
        "latency": (["-x", toucher, "touch_*", "-o", "out"], r"touch_in_main +[1-9]"),
        "trace": (["-e", "write", "-o", "out"], r'write\(.*"done'),
        "top": (["--stdio", "-d", 0.1, *FAULTS], "touch_in_main"),
    }[command]
    with running(subprocess.Popen(["sh", "-c", f"{toucher}; true"], **PIPES)) as shell:
        order(shell, "main 1")

        def has_seen(orders):
            with open("shown", "w") as shown:
                tool = sonde.start(command, *words, "--tree", "-p", shell.pid, stdout=shown)
            with running(tool):
                for _ in range(orders):
                    order(shell, "main 1")
                    time.sleep(0.04)
                tool.terminate()
                tool.wait()
            texts = (path.read_text() for path in map(Path, ("out", "shown")) if path.exists())
            return re.search(sign, "".join(texts))

        # Nothing tells when top has attached, so each try is longer than the last.
        assert any(has_seen(orders) for orders in (8, 40, 400))


def test_tree_leaves_sonde_out_and_needs_a_process(sonde):
    script = f"{sonde.path} record --tree -p $$ -o perf.data sleep 0.1; true"
    subprocess.run(["sh", "-c", script], check=True, capture_output=True)
    assert len(processes(sonde)) == 1
    assert "--tree needs -p" in sonde.fails("record", "--tree", "true")
    assert "--tree needs -p" in sonde.fails("stat", "--tree", "-t", os.getpid(), "true")
