"""What a long run keeps is dropped when nothing can refer to it."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import PROGRAMS, run, wait_until
from support.probes import needs_root, own_copy
from support.recording import (
    FAULTS,
    OUT,
    PIPES,
    build_toucher,
    leaves,
    obedient,
    order,
    running,
    touches,
)

COPY_SIZE = 8 << 20


@pytest.fixture(scope="module")
def stream(program):
    return program(PROGRAMS / "stream.c", "-O2", "-pthread")


@contextmanager
def streaming(stream):
    with subprocess.Popen([stream], **PIPES) as process:
        order(process, "threads 1")
        yield process


def large_copies(pid):
    """How many files in memory, of the size of the stream's programs, are mapped or open."""
    maps = re.findall(
        r"(\w+)-(\w+) \S+ \S+ \S+ (\d+) +/memfd:", Path(f"/proc/{pid}/maps").read_text()
    )
    inodes = {int(inode) for start, end, inode in maps if int(end, 16) - int(start, 16) > COPY_SIZE}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if os.readlink(link).startswith("/memfd:") and link.stat().st_size > COPY_SIZE:
                inodes.add(link.stat().st_ino)
        except FileNotFoundError:
            pass
    return len(inodes)


@pytest.mark.parametrize(
    "command",
    [
        ["record", *OUT, "-g", "--switch-output=1h"],
        ["top", "--stdio", "-g", "-d", 0.05],
    ],
    ids=lambda command: command[0],
)
def test_deleted_programs_are_let_go(sonde, stream, command):
    with streaming(stream) as server:
        observer = sonde.start(*command, *FAULTS, "-p", server.pid, stdout=subprocess.DEVNULL)
        with running(observer):
            wait_until(lambda: order(server, "programs 1") or large_copies(observer.pid) > 2)
            order(server, "runtimes 3")
            wait_until(lambda: large_copies(observer.pid) == 1, seconds=25)
            observer.terminate()
            assert observer.wait() in (0, -15)


@needs_root
@pytest.mark.parametrize("command", ["trace", "latency"])
def test_tracing_lets_deleted_programs_go(sonde, stream, command):
    stream = own_copy(stream)
    words = {
        "trace": ["-S", "-e", "madvise", "--call-graph", "dwarf"],
        "latency": ["-x", stream, "work", "--slower-than", "0"],
    }[command]
    with streaming(stream) as server:
        observer = sonde.start(command, *words, "-o", "out", "-p", server.pid)
        with running(observer):
            wait_until(lambda: order(server, "programs 1") or large_copies(observer.pid) > 2)
            order(server, "threads 3")
            wait_until(lambda: large_copies(observer.pid) == 1, seconds=25)
            observer.terminate()
            assert observer.wait() in (0, -15)
    assert re.search(r"^ +work\b", Path("out").read_text(), re.M)


def test_forgotten_code_keeps_its_names_build_ids_and_copies(sonde, stream):
    with running(sonde.start("record", *OUT, *FAULTS, stream, **PIPES)) as recorder:
        wait_until(lambda: order(recorder, "programs 1") or large_copies(recorder.pid) > 2)
        order(recorder, "runtimes 2")
        wait_until(lambda: large_copies(recorder.pid) == 1, seconds=25)
        wait_until(lambda: any("generated_" in name for name in leaves(sonde)))
        recorder.communicate()
    cached = re.findall(r"(\w{40}) .*/program-", sonde("buildid-cache", "--list").stdout)
    assert len(cached) >= 2
    assert all(build_id in sonde("buildid-list").stdout for build_id in cached)
    sonde("buildid-cache", "--purge-all")
    assert leaves(sonde)["work"] >= len(cached) + 2


def test_replaced_code_is_let_go(sonde, stream):
    """Every 64th function runs, all at one address. Only the last two are still in question."""
    with streaming(stream) as server, open("shown", "w") as shown:

        def has_forgotten():
            order(server, "code 6400")
            time.sleep(0.8)
            order(server, "code 64")
            time.sleep(0.4)
            return re.search(r": generated_\d{4,} \| generated_\d+\]", Path("shown").read_text())

        words = ["top", "--stdio", "-z", "-d", 0.1, *FAULTS, "-p", server.pid]
        with running(sonde.start(*words, stdout=shown)):
            wait_until(has_forgotten, seconds=40)


@pytest.mark.parametrize(
    "tables", ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"]
)
def test_samples_are_written_while_debug_information_loads(sonde, program, tables):
    """The DWARF is large and has a shared part, whose opening strace holds up for good."""
    Path("padding").write_bytes(bytes(9 << 20))
    Path("link").write_bytes(os.fsencode(Path("shared").resolve()) + b"\0" + bytes(range(20)))
    Path("shared").touch()
    changes = ["--update-section=.debug_info=padding", "--add-section=.gnu_debugaltlink=link"]
    run("objcopy", *changes, build_toucher(program, tables), "toucher")
    delay = ["-P", Path("shared").resolve(), "-e", "openat", "-e", "inject=openat:delay_enter=600s"]
    held_up = sonde.under("strace", "-f", "-o", "calls", *delay)
    with obedient("./toucher") as toucher:
        words = ["record", *OUT, *FAULTS, "--call-graph", "auto", "-p", toucher.pid]
        with held_up.start(*words, start_new_session=True) as recorder:
            try:
                wait_until(lambda: order(toucher, "main 1") or is_loading())
                order(toucher, "thread 7")
                wait_until(lambda: touches(sonde).get("thread") == 7, seconds=25)
            finally:
                os.killpg(recorder.pid, signal.SIGKILL)


def is_loading():
    return Path("calls").exists() and "openat" in Path("calls").read_text()


def test_names_that_were_loaded_on_the_side_are_stored(sonde, program):
    Path("padding").write_bytes(bytes(9 << 20))
    run("objcopy", "--update-section=.debug_info=padding", build_toucher(program), "toucher")
    with running(sonde.start("record", *OUT, "-N", *FAULTS, "./toucher", **PIPES)) as recorder:
        order(recorder, "main 5")
        wait_until(lambda: touches(sonde))
        order(recorder, "thread 7")
        recorder.communicate()
    os.unlink("toucher")
    assert touches(sonde) == {"main": 5, "thread": 7}
