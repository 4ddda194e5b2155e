"""A debuginfod server that never answers, and build ids that are longer than a record's."""

import os
import shutil
import socket
from pathlib import Path
from subprocess import PIPE

import pytest
from support import PROGRAMS, Tool, run
from support.binaries import BASE, build_id, file_offsets, names, symbols
from support.perfdata import Recording


class MuteServer:
    def __init__(self, listener):
        self.listener = listener
        self.environment = os.environ | {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{listener.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": os.path.abspath("fetched"),
            "DEBUGINFOD_TIMEOUT": "1",
            "no_proxy": "*",
        }

    def calls(self):
        self.listener.setblocking(False)
        count = 0
        try:
            while True:
                self.listener.accept()[0].close()
                count += 1
        except BlockingIOError:
            return count


@pytest.fixture
def mute():
    with socket.create_server(("127.0.0.1", 0), backlog=64) as listener:
        yield MuteServer(listener)


@pytest.fixture
def stripped(program):
    return program(PROGRAMS / "spin_for.c", "-O2", "-DHOT=hot", "-s")


def test_a_mute_server_is_waited_for_once(sonde, mute):
    recording = Recording()
    recording.event()
    for number in range(1, 7):
        recording.mmap(7, number << 20, 4096, f"/gone/{number}", build_id=f"{number:02}" * 20)
        recording.sample(2, number << 20)
    recording.save()
    said = sonde("report", "--stdio", env=mute.environment).stderr
    assert said.count("debuginfod does not answer") == 1
    assert "fetching files for" in said
    assert 1 <= mute.calls() <= 3


def test_top_never_asks(sonde, mute, stripped):
    with Tool(stripped).start(60_000, stdout=PIPE) as running:
        running.stdout.readline()
        options = ["--stdio", "-d", 0.1, "-p", running.pid]
        with sonde.start("top", *options, stdout=PIPE, text=True, env=mute.environment) as top:
            assert any("[.]" in line and "spin_for" in line for line in top.stdout)
            running.kill()
            top.communicate()
    assert mute.calls() == 0


@pytest.mark.parametrize("flags, is_removed", [("-g", True), ("-g0", False)])
def test_a_recording_with_its_names_needs_no_server(sonde, mute, program, flags, is_removed):
    """Much of its time is in the vDSO, which is stripped."""
    built = program(PROGRAMS / "read_clock.c", "-O2", flags, "-fno-plt")
    sonde("record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", shutil.copy(built, "./built"))
    if is_removed:
        os.remove("built")
    report = sonde("report", "--stdio", env=mute.environment).stdout
    assert " main\n" in report and "[vdso]" in report
    assert mute.calls() == 0
    if not is_removed:
        sonde("report", "--stdio", "--sort", "srcline", env=mute.environment)
        assert mute.calls()


def test_a_function_that_was_stripped_is_named_later(sonde, mute, program):
    built = program(PROGRAMS / "spin_for.c", "-O2", "-DHOT=hot")
    run("strip", "-o", "app", built)
    sonde("record", "-N", "-o", "perf.data", "./app", 100)
    report = sonde("report", "--stdio", env=mute.environment).stdout
    assert "] app+0x" in report and " hot\n" not in report
    assert mute.calls()

    sonde("buildid-cache", "--add", built)
    assert "] hot\n" in sonde("report", "--stdio").stdout
    assert " hot+0x" in sonde("script").stdout


def test_a_long_build_id_is_asked_for_in_full(sonde, program):
    identity = bytes(range(32)).hex()
    built = program(PROGRAMS / "spin_for.c", "-O2", "-DHOT=hot", f"-Wl,--build-id=0x{identity}")
    debug_file = Path(f"root/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    debug_file.parent.mkdir(parents=True)
    shutil.copy(built, debug_file)
    run("strip", "-o", "root/app", built)

    recording = Recording()
    recording.event()
    recording.mmap(7, BASE, 1 << 20, "/app", build_id=build_id(built)[:40])
    recording.sample(2, BASE + file_offsets(built, [symbols(built)["hot"][0]])[0])
    recording.save()
    assert names(sonde, "--symfs", "root") == ["hot"]
