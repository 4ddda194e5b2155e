"""record --heap where no library can be preloaded."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import run
from support.heap import (
    LIBRARIES,
    PROGRAMS,
    build_known_heap,
    check_family,
    check_mappings,
    check_operators,
    figures,
    record,
)
from support.probes import kernel_probes

needs_probes = pytest.mark.skipif(os.geteuid() != 0, reason="kernel feature: probes need root")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@pytest.fixture(scope="module")
def static(program):
    return build_known_heap(program, "-static")


@needs_probes
def test_a_static_program(sonde, static):
    assert "microseconds to each allocation" in record(sonde, static, "family").stderr
    check_family(sonde)
    record(sonde, static, "mappings")
    check_mappings(sonde)
    assert not kernel_probes(str(static))


@needs_probes
def test_an_operator_that_is_probed_may_throw(sonde, program):
    operators = program(PROGRAMS / "operators.cpp", "-O2", "-static")
    assert record(sonde, operators).stdout == "thrown, 1 handled, 0 replaced\n"
    check_operators(sonde)


@needs_probes
def test_the_kernel_samples_without_bias(sonde, static):
    """A block is taken with a chance of 0.39, so a tenth is 6 standard deviations."""
    # On a busy machine the burst can overflow the ring, which the recorder then says.
    runs = (record(sonde, static, "leak", 6000, how="--heap=2000").stderr for _ in range(10))
    assert "(estimates)" in next(told for told in runs if " 0 samples lost" in told)
    assert figures(sonde)["leak"] == pytest.approx((6_000_000, 6000), rel=0.1)


@needs_probes
def test_a_running_process(sonde, program):
    shutil.copy(f"{LIBRARIES}/libc.so.6", ".")
    command = [build_known_heap(program), "obey", "50"]
    with subprocess.Popen(command, env={"LD_LIBRARY_PATH": Path.cwd()}, **PIPES) as process:
        assert process.stdout.readline() == b"ready\n"
        # The command starts once the probes are on, and the recording ends with it.
        talk = f"printf x >/proc/{process.pid}/fd/0; head -n 1 /proc/{process.pid}/fd/1"
        flags = ["-o", "perf.data", "--heap=all", "-p", process.pid]
        told = sonde("record", *flags, "--", "sh", "-c", talk).stderr
        process.communicate(b"x")
    assert process.returncode == 0
    assert figures(sonde) == {"leak": (4242, 1)}
    assert figures(sonde, "allocated")["churn"] == (50_000, 50)
    for words in (told, sonde("report", "--stdio").stderr):
        assert "before the recording began" in words


def test_an_ordinary_user_is_told_what_to_do(sonde, static):
    user = sonde.unprivileged()
    told = user.fails("record", "-o", "perf.data", "--heap", static, "leak", 1)
    assert "is static" in told and "page-faults" in told and not Path("perf.data").exists()
    told = record(user, "sh", "-c", f"{static} leak 1; true").stderr
    assert "1 process (known_heap) was not observed" in told


def test_a_malloc_of_the_programs_own_is_not_passed_over(sonde, program):
    own = build_known_heap(program, PROGRAMS / "own_malloc.c")
    told = record(sonde.unprivileged(), own, "family", check=False)
    assert "known_heap has a malloc() of its own" in told.stderr and not told.stdout


def test_go_is_no_empty_heap(sonde):
    Path("main.go").write_text("package main\nfunc main() {}\n")
    run("go", "build", "-o", "empty", "main.go", env={**os.environ, "CGO_ENABLED": "0"})
    told = sonde.fails("record", "-o", "perf.data", "--heap", "./empty")
    assert "Go's own heap" in told and "-e page-faults" in told


def test_children_of_other_kinds_run_unchanged(sonde, program):
    Path("leak.c").write_text("void *malloc(); void *volatile p; int main() { p = malloc(4321); }")
    run("gcc", "-w", "-m32", "-o", "narrow", "leak.c")
    run("musl-gcc", "-w", "-o", "on_musl", "leak.c")
    script = "./narrow 2>&1 && ./on_musl 2>&1 && echo done"
    told = record(sonde, "sh", "-c", script)
    assert told.stdout == "done\n" and "1 process (narrow) was not observed" in told.stderr
    assert figures(sonde, "live", "--comms", "on_musl")["main"] == (4321, 1)
    assert "32-bit" in sonde.fails("record", "-o", "perf.data", "--heap", "./narrow")
