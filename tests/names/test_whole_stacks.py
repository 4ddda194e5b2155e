"""Whole stacks for programs that are not gcc's usual output on glibc."""

import functools
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import CASES, PROGRAMS, TESTS, optional_tool, run, wait_until
from support.recording import running
from support.stack_text import is_complete, names, record, record_briefly, through, user_stacks

SOURCES = PROGRAMS / "unwind"
KEEP_CALLERS = "-fno-optimize-sibling-calls"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs are for x86")


def assert_callers(stacks, symbol, *callers):
    """Every stack through `symbol` is complete, and goes on with `callers`."""
    found = through(stacks, symbol)
    assert len(found) > 5, symbol
    assert {tuple(stack[1 : len(callers) + 1]) for stack in found} == {callers}, symbol
    assert "[truncated]" not in {stack[-1] for stack in found}, symbol


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_musl_has_no_cfi(sonde, program, linking):
    binary = program(CASES / "musl/main.c", "-O2", linking, compiler=optional_tool("musl-gcc"))
    record_briefly(sonde, [], binary)
    stacks = user_stacks(sonde)
    assert_callers(stacks, "rank", "main")
    assert all(stack[-1] == "_start" and "rank" in stack for stack in through(stacks, "by_value"))
    assert through(stacks, "by_value")


@pytest.mark.parametrize(
    ("compiler", "flag"),
    [("musl-gcc", "-pie"), ("musl-gcc", "-static"), ("gcc", "-m32")],
)
def test_a_thread_in_another_c_library(sonde, program, compiler, flag):
    flags = ["-O2", KEEP_CALLERS, "-pthread", flag]
    record(sonde, program(SOURCES / "in_libc.c", *flags, compiler=optional_tool(compiler)))
    stacks = user_stacks(sonde)
    assert_callers(stacks, "format", "work")
    assert_callers(stacks, "ask_kernel", "work")


def test_assembly_without_cfi(sonde, program):
    record(sonde, program(SOURCES / "assembly.c", "-O2", "-fno-omit-frame-pointer", KEEP_CALLERS))
    stacks = user_stacks(sonde)
    for routine in ("large_frame", "top_in_register", "top_on_stack", "tail_call", "may_abort"):
        assert_callers(stacks, routine, "calls_all", "main")
    helped = {tuple(stack[1:4]) for stack in through(stacks, "helper")}
    assert helped == {(name, "calls_all", "main") for name in ("frameless", "top_in_volatile")}
    assert {tuple(stack) for stack in through(stacks, "in_fiber")} == {("in_fiber", "trampoline")}


def test_a_32_bit_program(sonde, program):
    record_briefly(sonde, [], program(CASES / "i386-process/main.c", "-O2", "-m32"))
    assert_callers(user_stacks(sonde), "shade", "render", "main")


def test_signal_handlers_of_a_32_bit_program(sonde, program):
    record(sonde, program(SOURCES / "two_handlers.c", "-O2", "-m32"))
    for handler in "plain", "informed":
        found = through(user_stacks(sonde), handler)
        assert len(found) > 5
        assert all("provoke" in stack and stack[-1] == "_start" for stack in found), found


def test_an_entry_point_written_in_c_is_a_root(sonde, program):
    source = TESTS / "fixtures/shared-names-v1.cpp"
    record_briefly(sonde, [], program(source, "-O2", "-static", "-nostdlib"))
    assert_callers(user_stacks(sonde), "mix(int)", "_start")


def test_a_fibers_start_is_a_root(sonde, program):
    record_briefly(sonde, [], program(CASES / "fiber-root/main.c", "-O2"))
    found = through(user_stacks(sonde), "next_value")
    assert {tuple(stack) for stack in found} == {("next_value", "produce")}


def test_functions_that_bolt_left_in_place(sonde, program):
    bolt = shutil.which("llvm-bolt") or optional_tool("/usr/lib/llvm-16/bin/llvm-bolt")
    flags = ["-O2", "-no-pie", "-fuse-ld=lld", "-Wl,--emit-relocs"]
    run(bolt, program(CASES / "bolt-eh-frame/main.c", *flags), "-o", "bolted", "-skip-funcs=plan")
    record_briefly(sonde, [], "./bolted")
    assert_callers(user_stacks(sonde), "score", "search", "plan", "main")


def record_attached(sonde, *command, seconds=0.2, ready=lambda pid: True):
    """The program outlives the recording, so its memory can be read throughout."""
    with running(subprocess.Popen(command, stdin=subprocess.PIPE)) as process:
        wait_until(lambda: ready(process.pid))
        # By its CPU time, so that a loaded machine gives as many samples.
        ticks = f"$(awk '{{print $14 + $15}}' /proc/{process.pid}/stat)"
        timer = f"end=$(({ticks} + {round(seconds * 100)}))"
        timer += f"; until [ {ticks} -ge $end ]; do sleep .05; done"
        return record(sonde, "-p", process.pid, "--", "sh", "-c", timer)


@pytest.fixture(scope="module")
def go_program(new_dir):
    directory = new_dir()

    @functools.cache
    def build(source, linking=""):
        binary = directory / f"{source.stem}{len(linking)}"
        environment = {**os.environ, "GOCACHE": str(directory / "cache")}
        run("go", "build", f"-ldflags={linking}", "-o", binary, source, env=environment)
        return binary

    return build


def go_stacks(sonde):
    """Without the suffix that assembly has in the symbol table."""
    return [
        [frame._replace(symbol=frame.symbol.removesuffix(".abi0")) for frame in stack]
        for stack in user_stacks(sonde)
    ]


def test_stripped_go_on_its_system_stack(sonde, go_program):
    record(sonde, go_program(CASES / "go-stacks/main.go", "-s -w"), "system")
    stacks = go_stacks(sonde)
    callers = ["runtime.systemstack", "runtime.callers", "main.whoCalls", "main.main"]
    whole = [stack for stack in stacks if is_complete(stack)]
    assert_callers(whole, "runtime.callers.func1", *callers, "runtime.main", "runtime.goexit")
    assert len(whole) > 0.9 * len(stacks)


def test_go_through_c_that_has_no_frame_pointer(sonde, go_program):
    endless = CASES.joinpath("go-stacks/main.go").read_text().replace("block < 400", "")
    Path("endless.go").write_text(endless)
    record_attached(sonde, go_program(Path("endless.go").resolve()), "cgo")
    stacks = go_stacks(sonde)
    callers = ["runtime.cgocall", "main._Cfunc_squeeze", "main.compress", "main.main"]
    in_c = [stack for stack in stacks if "squeeze" in names(stack)]
    assert_callers(in_c, "runtime.asmcgocall", *callers)


def test_go_callers_that_cannot_be_told_apart_are_left_out(sonde, go_program):
    record_attached(sonde, go_program(SOURCES / "cgo_callers.go"))
    for own, other in (("odd", "even"), ("even", "odd")):
        found = through(go_stacks(sonde), f"spin_{own}")
        assert found
        assert all(f"main.{other}" not in stack for stack in found)
        assert all(f"main.{own}" in stack or stack[-1] == "[truncated]" for stack in found)


def test_a_go_caller_is_not_recalled_where_another_way_is_as_deep(sonde, go_program):
    record_attached(sonde, go_program(SOURCES / "cgo_detours.go"))
    found = through(go_stacks(sonde), "spin_odd")
    assert {tuple(stack[-2:]) for stack in found if "main._Cfunc_spin" in stack} == {
        ("main._Cfunc_spin", "[truncated]")
    }


def test_pages_of_a_stack_that_were_never_touched(sonde, program):
    flags = ["-O2", "-pthread", "-fno-stack-clash-protection", "-fno-ipa-pure-const", KEEP_CALLERS]
    record_attached(sonde, program(SOURCES / "buffered.c", *flags), seconds=0.8)
    found = through(user_stacks(sonde), "checksum")
    assert found[-1][:3] == ["checksum", "handle_request", "work"]
    assert all(stack[2] in ("work", "[truncated]") for stack in found)


def test_a_frame_near_the_root_may_be_larger_than_the_copy(sonde, program):
    flags = ["-O2", "-pthread", "-fno-ipa-icf", KEEP_CALLERS]
    binary = program(SOURCES / "large_frames.c", *flags)
    sonde("record", "--call-graph", "auto,65528", "-o", "perf.data", binary)
    stacks = user_stacks(sonde)
    assert_callers(stacks, "below_main", "main")
    assert_callers(stacks, "below_entry", "shallow")
    assert_callers(stacks, "entry")
    # Other callers could have come to stand there by the time that they are read.
    assert {tuple(stack) for stack in through(stacks, "further_down")} == {
        ("further_down", "[truncated]")
    }


def test_frame_pointers_lead_past_such_pages_at_once(sonde, program):
    flags = ["-O2", "-pthread", "-fno-stack-clash-protection", "-fno-omit-frame-pointer"]
    record_attached(sonde, program(SOURCES / "buffered.c", *flags, KEEP_CALLERS))
    found = through(user_stacks(sonde), "checksum")
    assert {tuple(stack[:3]) for stack in found} == {("checksum", "handle_request", "work")}


def test_generated_code_in_a_memfd(sonde, program):
    process = sonde.start("record", "-o", "perf.data", program(CASES / "jit-memfd/main.c", "-O2"))
    assert process.wait() == 0
    pid = sonde("script", "-F", "pid").stdout.split()[0]
    os.remove(f"/tmp/perf-{pid}.map")
    assert_callers(user_stacks(sonde), "regex_match", "grep", "main")


def test_generated_code_that_no_file_has_told_of(sonde, program):
    record_attached(sonde, program(PROGRAMS / "jit/silent.c", "-O2", KEEP_CALLERS))
    assert_callers(user_stacks(sonde), "leaf", "[unknown]", "grep", "main")


def has_moved_text(pid):
    return re.search(r"r-xp 0+ 00:00 0 *\n", Path(f"/proc/{pid}/maps").read_text())


@pytest.mark.parametrize("attaches", [False, True])
def test_text_that_was_moved_to_other_pages(sonde, program, attaches):
    endless = CASES.joinpath("remapped-text/main.c").read_text().replace("400000", "-1")
    Path("moved.c").write_text(endless)
    binary = program(Path("moved.c").resolve(), "-O2")
    if attaches:
        record_attached(sonde, binary, ready=has_moved_text)
    else:
        record_briefly(sonde, [], binary)
    stacks = user_stacks(sonde)
    assert_callers(stacks, "lookup", "serve", "main")
    assert {stack[0].dso for stack in stacks if stack[0].symbol == "lookup"} == {str(binary)}


def test_a_jitdump_that_is_written_at_exit(sonde):
    python = optional_tool("python3.13")
    if run(python, "-X", "perf_jit", "-c", "", check=False).returncode:
        pytest.skip("optional input: python3.13 does not run")
    result = record(sonde, python, "-X", "perf_jit", CASES / "late-jitdump/main.py")
    stacks = user_stacks(sonde)
    for dump in re.findall(r"/tmp/jit-\d+.dump", sonde("script", "--show-mmap-events").stdout):
        Path(dump).unlink(missing_ok=True)
    in_step = [names(stack) for stack in stacks if "step" in " ".join(names(stack))]
    assert len(in_step) > 50
    assert all("simulate" in " ".join(stack) and stack[-1] == "_start" for stack in in_step)
    assert_closing_line_agrees(sonde, result)


def assert_closing_line_agrees(sonde, result):
    told = float(re.search(r"([\d.]+)% of stacks complete", result.stderr)[1])
    found = re.search(r"(\d+) of (\d+) stacks", sonde("script", "-v", "-F", "ip").stderr)
    cut, count = map(int, found.groups()) if found else (0, 1)
    assert told == (count - cut) * 1000 // count / 10


def are_workers_asleep(pid):
    calls = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/syscall")]
    return sum(call.startswith("202 ") for call in calls) == 3


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_threads_asleep_at_attach(sonde, program, frames):
    source = CASES.joinpath("asleep-at-attach/main.c").read_text().replace("beat < 1000", "")
    Path("server.c").write_text(source)
    binary = program(Path("server.c").resolve(), "-O2", "-pthread", frames)
    with running(subprocess.Popen([binary, "quiet"])) as server:
        wait_until(lambda: are_workers_asleep(server.pid))
        result = record(sonde, "--wall", "-p", server.pid, "--stop-after", 0.1)
    waits = through(user_stacks(sonde), "take_job")
    assert len(waits) == 3
    assert all(stack[1] == "worker" and stack[-1] != "[truncated]" for stack in waits)
    assert_closing_line_agrees(sonde, result)


def test_the_closing_line_counts_the_stacks_that_are_stored(sonde, program):
    """Waits are stored with the stacks of samples that are not, and some of either are cut."""
    deep = program(CASES / "deep-stack/main.c", "-O2")
    result = record(sonde, "--wall", "--call-graph", "auto,65528", deep, 400)
    assert "100.0%" not in result.stderr
    assert_closing_line_agrees(sonde, result)
    assert "default" not in result.stderr
    assert "65528" not in result.stderr


@pytest.mark.parametrize("options", [[], ["--wall"]])
def test_processes_shorter_than_a_period(sonde, program, options):
    binary = program(CASES / "short-processes/main.c", "-O2")
    output = record(sonde, "-F", 99, *options, binary, 300).stdout
    used = int(re.search(r"cc used (\d+) ms", output)[1])
    lines = sonde("script", "-G", "-F", "comm,period,event").stdout.splitlines()
    rows = map(str.split, lines)
    found = sum(int(row[1]) for row in rows if row[0] == "cc" and "offcpu" not in row[2])
    if not any("clock" in line for line in lines):
        assert found > 300 * 100_000  # Cycles, in place of time.
    else:
        # An exit's last part comes after the counters close, and a host may steal time.
        assert used / 4 < found / 1e6 < used * 4


@pytest.mark.parametrize("children", ["thread", "process"])
def test_a_parent_of_brief_tasks_keeps_its_samples(sonde, program, children):
    """It works for a fraction of a period between two of them, and is itself a shell's child."""
    binary = program(SOURCES / "spawner.c", "-O2", "-pthread")
    script = f"{binary} {children}; true"
    used = int(record(sonde, "-e", "cpu-clock", "-g", "-F", 499, "sh", "-c", script).stdout)
    rows = map(str.split, sonde("script", "-G", "-F", "comm,period,ip,sym").stdout.splitlines())
    found = sum(int(row[1]) for row in rows if row[0] == "parent" and row[3] != "[not")
    assert 0.8 * used < found < 2 * used  # A host may steal time.
