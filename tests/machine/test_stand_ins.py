"""sonde on the stand-ins of support/machines.py: what it asks of them, and what it then says."""

import os
import re
import signal
import sys
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import pytest
from support import CASES, PROGRAMS, Tool, machines, run
from support.counts import counts
from support.machines import AMD, DEBIAN, HASWELL, HYBRID, ICE_LAKE, LINUX_4_18, LINUX_5_10
from support.stack_text import record, through, user_stacks

QUICK = [ICE_LAKE, HYBRID, LINUX_4_18]
SLOW = [
    AMD,
    machines.LINUX_5_4,
    LINUX_5_10,
    machines.LINUX_5_15,
    machines.CONTAINER,
    machines.CPUS_256,
]
EVERY_MACHINE = [
    pytest.param(machine, id=machine.name, marks=[pytest.mark.machines] * (machine in SLOW))
    for machine in QUICK + SLOW
]
UPROBES = "/sys/kernel/tracing/uprobe_events"
MOUNT_TRACEFS = f'[ -e {UPROBES} ] || mount -t tracefs none /sys/kernel/tracing; exec "$@"'
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="kernel feature: it needs root")


@pytest.fixture(scope="module")
def spin(program):
    return program(PROGRAMS / "spin_for.c", "-O2", "-DHOT=hot")


@pytest.fixture
def running(spin):
    with Tool(spin).start(60_000, stdout=PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        yield process
        process.kill()


@pytest.mark.parametrize("machine", EVERY_MACHINE)
def test_the_main_commands_work(on, machine, spin, running):
    sonde = on(machine).sonde
    record(sonde, spin, 150)
    found = through(user_stacks(sonde), "hot")
    assert found
    assert {(stack[1], stack[-1]) for stack in found} == {("main", "_start")}
    assert " hot\n" in sonde("report", "--stdio").stdout
    sonde("flame", "-o", "flame.svg")
    assert ">hot<" in Path("flame.svg").read_text()

    counted = counts(sonde("stat", "-x;", spin, 10).stderr)
    cycles = [value for name, value in counted.items() if re.search(r"(^|/)cycles", name)]
    assert cycles
    assert min(cycles) > 0

    running.send_signal(signal.SIGCONT)
    with sonde.start("top", "--stdio", "-d", 0.1, "-p", running.pid, stdout=PIPE, text=True) as top:
        assert any(" hot" in line for line in top.stdout)
        running.kill()
        top.communicate()
    assert top.returncode == 0

    checked = sonde("doctor", "--skip", "whole CPUs", check=False).stdout
    assert re.search(r"(?i)pmu.*: ok", checked), checked
    assert re.search(r"(?i)stack.*: ok", checked), checked


@pytest.mark.parametrize(
    ("options", "precision"),
    [
        ([], 0),
        (["--call-graph", "dwarf"], 0),
        (["--call-graph", "fp"], 3),
        (["-e", "cycles:pp"], 2),
    ],
)
def test_copied_stacks_are_precise_only_if_asked(on, options, precision):
    server = on(ICE_LAKE)
    record(server.sonde, *options, "true")
    assert {request.attr.precise_ip for request in server.sampled} == {precision}


def test_switches_are_recorded_once_on_every_kind_of_core(on):
    laptop = on(HYBRID)
    record(laptop.sonde, "--switch-events", "true")
    asked = Counter(request.cpu for request in laptop.opened if request.attr.context_switch)
    assert asked == dict.fromkeys(range(HYBRID.cpus), 1)


def test_the_depth_of_branch_records_is_stored(on, perf):
    record(on(HASWELL).sonde, "true")
    assert "cpu pmu capabilities: branches=16" in perf("report", "--header-only").stdout
    record(on(HYBRID).sonde, "true")
    assert "cpu_atom pmu capabilities: branches=32" in perf("report", "--header-only").stdout


@pytest.mark.parametrize("stacks", ["auto", "dwarf,65528"])
def test_interrupted_registers_fit_beside_the_stack(on, stacks):
    debian = on(DEBIAN.but(paranoid=2))
    record(debian.sonde, "-I", "--call-graph", stacks, "true")
    attr = debian.sampled[0].attr
    registers = attr.sample_regs_user.bit_count() + attr.sample_regs_intr.bit_count()
    deepest_chain = 1 + 127 + 8
    assert 60_000 < attr.sample_stack_user < 2**16 - 8 * (registers + deepest_chain + 12)


def test_build_ids_come_from_the_files_and_not_from_the_kernel(on, spin):
    debian = on(DEBIAN.but(paranoid=2))
    record(debian.sonde, spin, 30)
    assert not any(request.attr.build_id for request in debian.requests)
    identity = re.search(r"Build ID: (\w+)", run("readelf", "-n", spin).stdout)[1]
    assert identity in debian.sonde("script", "--show-mmap-events").stdout


def test_an_older_kernel_keeps_the_modifiers(on):
    old = on(machines.LINUX_5_15)
    record(old.sonde, "-e", "cycles:PH", "true")
    assert {(each.attr.precise_ip, each.attr.exclude_guest) for each in old.sampled} == {(3, 1)}


@pytest.mark.parametrize(
    ("option", "since"), [("--all-cgroups", "5.7"), ("--code-page-size", "5.11")]
)
def test_an_option_that_needs_a_newer_kernel_names_it(on, option, since):
    message = on(machines.LINUX_5_4).sonde.fails("record", "-o", "perf.data", option, "true")
    assert f"came in Linux {since}" in message


def test_a_breakpoint_by_name_before_linux_5_13(on, program):
    watched = program(CASES / "watch-global/main.c", "-O2")
    said = on(LINUX_5_10).sonde("stat", "-x;", "-e", "mem:balance:w:u", watched).stderr
    assert list(counts(said).values()) == [42]
    assert "stays at its address" in said


@needs_root
def test_a_probe_for_one_run_on_linux_4_18(on, sonde, program):
    watched = program(CASES / "watch-global/main.c", "-O2", name="watched-on-old")
    old = on(LINUX_4_18).sonde.under("unshare", "--mount", "sh", "-ec", MOUNT_TRACEFS, "sh")
    said = old("stat", "-x;", "-e", f"uprobe:{watched}:func1", watched).stderr
    assert list(counts(said).values()) == [10]
    listed = run("unshare", "--mount", "sh", "-ec", MOUNT_TRACEFS, "sh", "cat", UPROBES).stdout
    assert str(watched) not in listed


def test_a_commands_status_comes_without_a_pidfd(on):
    result = on(LINUX_4_18).sonde("stat", "-I", 10_000, "sh", "-c", "exit 7", check=False)
    assert result.returncode == 7


def test_advice_that_can_work(on):
    def refusal(machine, *options):
        return on(machine).sonde.unprivileged().fails("stat", "-e", *options, "true")

    debians = refusal(DEBIAN, "task-clock:u")
    assert "kernel.perf_event_paranoid=2" in debians
    assert "PERFMON" not in debians
    dockers = refusal(machines.SECCOMP, "task-clock")
    assert "seccomp" in dockers
    assert "paranoid" not in dockers
    assert "PERFMON" not in refusal(machines.LINUX_5_4, "task-clock:k")


def test_topdown_for_an_ordinary_user(on):
    server = on(ICE_LAKE)
    said = server.sonde.unprivileged()("stat", "-x;", "--topdown", "true").stderr
    assert "not permitted" not in said
    assert "retiring" in said.lower()
    shares = [each for each in server.opened if each.attr.config in machines.SHARES_OF_SLOTS]
    assert len({each.attr.config for each in shares if each.pid}) == 4


def test_small_rings_say_how_much_of_a_stack_they_copy(sonde, program):
    deep = program(CASES / "deep-stack/main.c", "-O2")
    start = "import os, signal, sys; signal.setitimer(2, 0.1); os.execv(sys.argv[1], sys.argv[1:])"
    said = record(
        sonde.unprivileged(),
        "-m",
        "256K",
        sys.executable,
        "-S",
        "-c",
        start,
        deep,
        200,
        check=False,
    ).stderr
    assert "which is 16 KB" in said
    assert "ulimit -l" in said
    assert "default stacks" not in said


@needs_root
@pytest.mark.machines
def test_root_has_whole_stacks_on_more_than_256_cpus(on):
    large = on(ICE_LAKE.but(cpus=260))
    record(large.sonde, "true")
    assert {request.attr.sample_stack_user for request in large.sampled} == {65528}
    assert len(large.sampled) == 260


@pytest.mark.parametrize("text", ["{0}", "cpu_core/{0}/,cpu_atom/{0}/"])
def test_a_vendors_event_has_each_kind_of_cores_own_code(on, program, text):
    library = program(PROGRAMS / "hybrid_pfm.c", "-shared", "-fPIC", name="libpfm.so.4")
    laptop = on(HYBRID)
    sonde = laptop.sonde.under("env", f"LD_LIBRARY_PATH={library.parent}")
    sonde("stat", "-e", text.format("br_inst_retired.near_call"), "true")
    codes = {request.pmu: request.attr.config for request in laptop.opened}
    assert codes == {"cpu_core": 0x2C4, "cpu_atom": 0xF9C4}
