"""report --tasks, --mmaps and --ignore-callees, and data convert."""

import json
import re
from pathlib import Path

import pytest
from support import perfdata, run
from support.perfdata import CALLCHAIN, CPU, PERIOD, Recording


@pytest.fixture
def family():
    recording = Recording()
    recording.event(name="cpu-clock")
    recording.comm(10, "shell", time=1)
    recording.mmap(10, 0x1000, 0x5000, "/bin/shell", 0x2000, build_id="", time=2)
    recording.mmap(10, 0x2000, 0x1000, "/lib/over", build_id="", time=3)
    recording.fork(11, 10, time=4)
    recording.fork(11, 11, tid=13, time=5)
    recording.comm(11, "worker", tid=13, time=6)
    recording.fork(12, 10, time=7)
    recording.mmap(12, 0x9000, 0x1000, "/lib/late", build_id="", time=8)
    recording.exit(12, 10, time=9)
    return recording


@pytest.mark.parametrize("flag", ["--tasks", "--mmaps"])
def test_tasks_and_mappings_are_perfs(sonde, perf, family, flag):
    ours = sonde("report", "-i", family.save(), flag).stdout
    assert "        11       13       11 |  worker\n" in ours
    assert ours == perf("report", "-i", "perf.data", flag).stdout


def test_a_number_can_be_used_again(sonde, family):
    family.fork(12, 11, time=10)
    family.comm(12, "new\033", is_exec=True, time=11)
    shown = sonde("report", "-i", family.save(), "--tasks").stdout
    assert re.search(r"12 +11 \|  new\\x1b\n +12 +12 +10 \| shell", shown)
    assert "whole recording" in sonde.fails("report", "--tasks", "--pid", "12")


@pytest.fixture
def recursive(program):
    """main calls outer, which calls itself and leaf."""
    Path("r.c").write_text("void leaf(){} void outer(){} void other(){} int main(){}")
    app = program(Path("r.c").resolve(), "-no-pie")
    at = {
        s[2]: int(s[0], 16) + 2 for s in map(str.split, run("nm", app).stdout.splitlines()) if s[2:]
    }
    recording = Recording(CALLCHAIN | PERIOD | CPU)
    recording.event(name="cpu-clock")
    for feature in range(perfdata.HOSTNAME, perfdata.NRCPUS):
        recording.features[feature] = recording.string(
            "x86_64" if feature == perfdata.ARCH else 'a"b'
        )
    recording.features[perfdata.NRCPUS] = recording.pack("II", 2, 2)
    recording.features[8] = recording.features[9] = recording.string("cpu")
    recording.features[11] = recording.pack("I", 1) + recording.string("perf")
    recording.comm(7, "app")
    recording.mmap(7, 0x401000, 0x1000, str(app), 0x1000, build_id="")
    stacks = ["leaf outer outer main", "leaf outer other main", "outer main", "leaf main"]
    for n, stack in enumerate(stacks):
        recording.sample(n + 2, stack=[at[name] for name in stack.split()], period=10 * (n + 1))
    return recording.save()


def test_ignored_callees_go_to_the_outermost_match(sonde, perf, recursive):
    words = ["report", "-i", recursive, "--stdio", "--ignore-callees=^out", "--sort=sym"]
    folded = [*words, "--no-children", "-g", "folded,0,callee,period"]

    def lines(result):
        return [" ".join(s.split()) for s in result.stdout.splitlines() if s and s[0] != "#"]

    ours = lines(sonde(*folded))
    assert ours[:3] == ["60.00% [.] outer", "40 outer;main", "20 outer;other;main"]
    assert ours == lines(perf(*folded))
    assert "40.00% 40.00% [.] leaf" in lines(sonde(*words, "-g", "none"))
    assert "--ignore-callees:" in sonde.fails("report", "--ignore-callees=(")


def test_the_json_is_perfs_to_the_byte(sonde, perf, recursive):
    perf("data", "convert", "-i", recursive, "--to-json", "theirs.json")
    sonde("data", "convert", "-i", recursive, "--to-json", "ours.json")
    assert Path("ours.json").read_text() == Path("theirs.json").read_text()
    assert "--force" in sonde.fails("data", "convert", "-i", recursive, "--to-json", "ours.json")
    sonde("data", "-f", "convert", "-i", recursive, "--to-json", "ours.json")
    assert sonde.fails("data", "convert", "-f", "-i", recursive, "--to-json", recursive)
    assert "CTF" in sonde.fails("data", "convert", "--to-ctf", "x")


def test_the_json_of_a_real_recording_has_whole_stacks(sonde, leaf_recording):
    converted = json.loads(sonde("data", "convert", "-i", leaf_recording, "--to-json", "-").stdout)
    stacks = [[frame.get("symbol") for frame in s["callchain"]] for s in converted["samples"]]
    assert len(stacks) == len(sonde("script", "-i", leaf_recording, "-F", "tid").stdout.split())
    assert any("main" in stack[1:] for stack in stacks)
    assert converted["headers"]["real-time"] > converted["headers"]["clock-time"]
