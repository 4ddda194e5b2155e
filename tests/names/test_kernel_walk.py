"""Stacks that the kernel walks are those that the unwinder finds in a copy."""

import json
import os
import platform
import re
import shutil
import signal
import subprocess
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import CASES, optional_tool, run, wait_until
from support.detours import KEEP_CALLERS, SOURCES, build_detours
from support.recording import PIPES, order, running, wait_for_stop
from support.runtimes import (
    JAVA,
    JAVASCRIPT,
    PYTHON,
    RUBY,
    each_runtime,
    has_caught_up,
    record_started,
)
from support.stack_text import is_complete, names, record, through, user_stacks
from support.waits import rows

UNREAD = re.compile(r"\[unknown \w+ frame]")
LINUX = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))

pytestmark = pytest.mark.skipif(
    os.geteuid() or platform.machine() != "x86_64" or LINUX < (6, 1),
    reason="missing kernel feature: BPF as root, on Linux 6.1 and x86-64",
)


def walked_count(told):
    return int(re.search(r"the kernel walked (\d+) of", told)[1])


@pytest.fixture
def frames(program):
    return program(SOURCES / "frames.c", "-O2", "-pthread")


@pytest.fixture
def both_ways(sonde, program):
    """Records each switch twice, and compares. Gives the stacks, and the share that was walked."""

    def compare(*command):
        events = "cs/period=1,name=walked/,cs/period=1,name=copied,stack-size=32768/"
        preempter = program(SOURCES / "preempter.c", "-O2")
        options = ["-v", "-g", "-m", "64M", "-e", events]
        told = record_started(sonde.under(preempter), *command, options=options)
        assert ", 0 samples lost" in told
        fields = ["-F", "comm,tid,event,ip,sym,dso", "--no-inline", "--max-stack", 8000]
        by_event = {"walked": defaultdict(list), "copied": defaultdict(list)}
        for block in filter(None, sonde("script", *fields).stdout.split("\n\n")):
            head, *lines = block.strip().splitlines()
            *_, tid, event = head.split()
            by_event[event.rstrip(":")][tid].append([line.strip() for line in lines])

        pairs = [
            pair
            for tid, copies in by_event["copied"].items()
            for pair in zip(by_event["walked"][tid], copies, strict=True)
        ]
        unread = 0
        for walked, copied in pairs:
            # A copy can end early, at an absent page or on another stack.
            if copied and "[truncated]" in copied[-1]:
                walked, copied = walked[: len(copied) - 1], copied[:-1]
            # A runtime's frames may become readable between the two.
            if walked != copied and UNREAD.search("".join(walked + copied)):
                unread += 1
            else:
                assert walked == copied
        assert unread <= 2 + len(pairs) / 20
        return user_stacks(sonde), walked_count(told) / len(pairs)

    return compare


@pytest.mark.parametrize(
    ("compiler", "level"), [("gcc", "-O2"), pytest.param("clang", "-O0", marks=pytest.mark.slow)]
)
def test_signals_plts_realigned_frames_threads_forks_and_execs(both_ways, program, compiler, level):
    stacks, share = both_ways(*build_detours(program, compiler, level))
    assert share > 0.2
    for symbol in ("in_handler", "through_plt", "under_realigned", "in_thread", "after_exec"):
        assert through(stacks, symbol), symbol


def test_assembly_without_cfi_and_a_fiber(both_ways, program):
    flags = ["-O2", "-fno-omit-frame-pointer", KEEP_CALLERS]
    stacks, share = both_ways(program(SOURCES / "assembly.c", *flags))
    assert share > 0.2
    assert through(stacks, "large_frame")
    assert through(stacks, "in_fiber")


def test_a_fiber_of_makecontext(both_ways, program):
    stacks, share = both_ways(program(CASES / "fiber-root/main.c", "-O2"))
    assert share > 0.2
    assert {tuple(stack) for stack in through(stacks, "next_value")} == {("next_value", "produce")}


@pytest.mark.parametrize(("compiler", "flag"), [("musl-gcc", "-static"), ("gcc", "-m32")])
def test_other_c_libraries(both_ways, program, compiler, flag):
    flags = ["-O2", KEEP_CALLERS, "-pthread", flag]
    binary = program(SOURCES / "in_libc.c", *flags, compiler=optional_tool(compiler))
    stacks, _ = both_ways(binary)
    assert {stack[1] for stack in through(stacks, "format")} == {"work"}


@pytest.mark.slow
def test_go(both_ways):
    run("go", "build", "-o", "jobs", CASES / "go-stacks/main.go")
    stacks, share = both_ways("./jobs", "plain")
    assert share > 0.2
    assert through(stacks, "main.collatz")
    for job, symbol in (("system", "main.whoCalls"), ("cgo", "squeeze")):
        stacks, _ = both_ways("./jobs", job)
        assert through(stacks, symbol)


@each_runtime(PYTHON, RUBY)
def test_frames_on_the_heap(both_ways, runtime):
    stacks, share = both_ways(*runtime.split(100, 0.2))
    assert share > 0.1  # While it starts, most samples are in code that is new.
    assert runtime.language.sixty in map(runtime.own, stacks)


@pytest.mark.slow
@each_runtime(JAVA, JAVASCRIPT)
def test_frames_on_the_stack(both_ways, runtime):
    """These are read from a copy either way, but it need not be the kernel's."""
    stacks, _ = both_ways(*runtime.split(100, 0.5))
    assert any(runtime.language.sixty[0] in runtime.own(stack) for stack in stacks)


def test_half_a_megabyte_in_a_thousand_frames(sonde, frames):
    """So seldom that each can be copied whole, until its rules are known."""
    # A command does not wait for the walker to be loaded, which a busy machine delays.
    record(sonde, "-F", 100, "sh", "-c", f"sleep 1; exec {frames} 1000 spin 0.2")
    found = through(user_stacks(sonde), "spin")
    assert {(len(stack[: stack.index("main")]), stack[-1]) for stack in found} <= {
        (1001, "_start"),
        (1002, "_start"),
    }
    assert found


@pytest.fixture
def large_frames(program):
    source = SOURCES.joinpath("frames.c").read_text().replace("held[496]", "held[600000]")
    Path("large.c").write_text(source)
    return program(Path("large.c").resolve(), "-O2", "-pthread")


def test_frames_too_large_to_copy(sonde, large_frames):
    record(sonde, large_frames, 10, "spin", 0.3)
    last = through(user_stacks(sonde), "spin")[-1]
    assert last[1:11] == 2 * ["evaluate", "execute", "plan", "parse", "accept_request"]
    assert last[-1] == "_start"


def test_a_ring_that_overwrites_holds_many(sonde, frames):
    """It has room for 16 copies."""
    record(sonde, "--overwrite", "-m", "1M", "-F", 4000, frames, 40, "spin", 0.4)
    found = through(user_stacks(sonde), "spin")
    assert len(found) > 100
    assert {stack[-1] for stack in found} == {"_start"}


def test_waits_and_their_wakers(sonde, large_frames):
    """No copy reaches the first function of either."""
    record(sonde, "--wall", large_frames, 5, "switch", 30000)
    stacks = [row["stack"] for row in rows(sonde, "perf.data", "--wakers")]
    assert any(stack.count("accept_request") == 2 for stack in stacks)


@pytest.fixture
def plugin(program):
    def build(frame):
        built = program(SOURCES / "plugin.S", "-shared", f"-DFRAME={frame}", name=f"{frame}.so")
        return shutil.copy(built, "./")

    return build


@contextmanager
def host_under_recorder(sonde, program):
    host = program(SOURCES / "plugin_host.c", "-O2")
    with open("told.txt", "w") as told:
        recorder = sonde.start("record", "-v", "-o", "perf.data", host, stderr=told, **PIPES)
    with running(recorder):
        yield recorder
        recorder.stdin.close()
        assert recorder.wait() == 0


def teach(recorder):
    """Each round lets the kernel ask about all the frames that it can reach."""
    for _ in range(2):
        order(recorder, "spin")
        wait_until(lambda: has_caught_up(recorder))


def spins_in(stacks, library):
    return [names(stack) for stack in stacks if stack[0].dso.endswith(library)]


@pytest.mark.parametrize(("old_frame", "is_misled"), [(136 + 256, True), (136 + 264, False)])
def test_a_library_in_the_place_of_another(sonde, program, plugin, old_frame, is_misled):
    """
    The recorder is stopped, so the kernel keeps the old rules. Those of one frame size lead from
    spin() straight to main(), and the stack must be cut. With any other, it must be copied.
    """
    with host_under_recorder(sonde, program) as recorder:
        order(recorder, f"load {plugin(old_frame)}")
        teach(recorder)
        new = plugin(136)
        recorder.send_signal(signal.SIGSTOP)
        wait_for_stop(recorder.pid)
        order(recorder, f"swap {new}")
        order(recorder, "spin")
        recorder.send_signal(signal.SIGCONT)
        teach(recorder)

    found = spins_in(user_stacks(sonde), "/136.so")
    assert found[-1][:3] == ["spin", "via", "main"]
    assert {stack[1] for stack in found} == ({"via", "[truncated]"} if is_misled else {"via"})


def test_more_libraries_than_a_layout_holds(sonde, program, plugin):
    with host_under_recorder(sonde, program) as recorder:
        for number in range(100):
            order(recorder, f"load {shutil.copy(plugin(136), f'./copy{number}.so')}")
        teach(recorder)
        order(recorder, "spin")
    found = spins_in(user_stacks(sonde), "/copy99.so")
    assert {tuple(stack[:3]) for stack in found} == {("spin", "via", "main")}
    assert walked_count(Path("told.txt").read_text()) > len(found) / 4


def blocks_of_rules(recorder):
    """The keys that the kernel has in the recorder's map of them."""
    told = run("sh", "-c", f"cat /proc/{recorder.pid}/fdinfo/*", check=False).stdout
    number = re.search(r"value_size:\s*944\n.*?map_id:\s*(\d+)", told, re.DOTALL)[1]
    dump = run(optional_tool("/usr/sbin/bpftool"), "-j", "map", "dump", "id", number).stdout
    return {tuple(entry["key"]) for entry in json.loads(dump)}


def test_rules_are_freed_with_their_binary(sonde, frames):
    shutil.copy(frames, "brief")
    script = "./brief 5 spin 0.2; echo; read line; rm brief; read line; exit 0"
    with running(sonde.start("record", "-o", "perf.data", "sh", "-c", script, **PIPES)) as recorder:
        recorder.stdout.readline()
        before = blocks_of_rules(recorder)
        print(file=recorder.stdin, flush=True)
        wait_until(lambda: before - blocks_of_rules(recorder))
        recorder.stdin.close()
        assert recorder.wait() == 0


def test_the_oldest_rules_make_room(sonde, program):
    told = record(sonde, "-v", "-F", 20000, program(SOURCES / "sprawl.c", "-O2"), 3.5).stderr
    freed, kept = map(int, re.search(r"(\d+) blocks were freed, and (\d+) KB", told).groups())
    assert freed > 0 and kept <= 32 << 10
    found = through(user_stacks(sonde), "sprawl")
    assert {(stack[1], stack[-1]) for stack in found} == {("main", "_start")}


def test_a_running_process(sonde, frames):
    with running(subprocess.Popen([frames, "40", "spin", "100"])) as process:
        script = f"until [ $(cut -d' ' -f14 /proc/{process.pid}/stat) -ge $(($0 + 30)) ]"
        script += "; do sleep .05; done"
        ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13]
        told = record(sonde, "-v", "-p", process.pid, "--", "sh", "-c", script, ticks).stderr
    stacks = user_stacks(sonde)
    assert all(map(is_complete, stacks))
    assert walked_count(told) > len(stacks) / 4


def test_it_says_which_way_is_in_use(sonde):
    walks, copies = "stacks are walked in the kernel", "stacks are copied, and unwound by sonde"
    assert walks in record(sonde, "-v", "true").stderr
    assert copies in record(sonde, "-v", "--call-graph", "auto,8192", "true").stderr
    assert "stacks are" not in record(sonde, "-v", "--call-graph", "fp", "true").stderr
    assert sonde("doctor", "walked").stdout.endswith(": Ok\n")
    os.remove("perf.data")
    os.remove("perf.data.old")
    user = sonde.unprivileged()
    assert f"{copies}: cannot load a BPF program" in record(user, "-v", "true").stderr
    assert copies in user("doctor", "walked").stdout
