"""What is particular to CPython, and to interpreters whose frames are on the heap."""

import os
import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from support import wait_until
from support.runtimes import (
    PYTHON,
    as_user,
    each_runtime,
    each_user,
    record_started,
    stacks_of,
    start_recording,
)
from support.stack_text import is_complete, names, record, user_stacks

pytestmark = each_runtime(PYTHON)

SPIN = """
import time
def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(turn for turn in range(2000))
"""


def script(runtime, text):
    Path("work.py").write_text(SPIN + text)
    return [runtime.program, "work.py"]


def own(stack):
    return tuple(names(frame for frame in stack if frame.dso.endswith("/work.py")))


def callers_of_spin(stacks):
    return Counter(
        chain[chain.index("spin") + 1 :] for chain in map(own, stacks) if "spin" in chain
    )


def test_frames_stand_among_the_native_ones(sonde, runtime):
    command = script(runtime, "def key(_): spin(0.1)\nsorted([1], key=key)")
    whole = filter(is_complete, stacks_of(sonde, *command))
    stacks = [names(stack) for stack in whole if "key" in own(stack)]
    assert stacks
    for stack in stacks:
        assert stack.index("key") + 1 < stack.index("<module>") < stack.index("Py_RunMain")
        assert "_PyEval_EvalFrameDefault" not in stack[stack.index("key") :]


@each_user
def test_threads_and_forked_workers_have_their_own_frames(sonde, runtime, is_root):
    text = """
import os, threading
def in_thread(): spin(0.15)
def in_child(): spin(0.15)
def in_main(): spin(0.15)
if not os.fork():
    in_child()
    os._exit(0)
thread = threading.Thread(target=in_thread)
thread.start()
in_main()
thread.join()
os.wait()
"""
    seen = callers_of_spin(stacks_of(as_user(sonde, is_root), *script(runtime, text)))
    assert set(seen) == {("in_thread",), ("in_child", "<module>"), ("in_main", "<module>")}


@each_user
def test_code_that_takes_the_place_of_freed_code_has_its_own_name(sonde, runtime, is_root):
    text = """
def make(name):
    space = {}
    exec(compile(f"def {name}():\\n for _ in range(20000): pass", "made", "exec"), space)
    return space.pop(name)
def calls_a(): make("made_a")()
def calls_b(): make("made_b")()
until = time.thread_time() + 0.3
while time.thread_time() < until:
    calls_a()
    calls_b()
"""
    recorded = stacks_of(as_user(sonde, is_root), *script(runtime, text))
    stacks = [names(f for f in stack if f.dso.endswith(("made", "work.py"))) for stack in recorded]
    pairs = {(name, stack[at + 1]) for stack in stacks for at, name in enumerate(stack[:-1])}
    made = {pair for pair in pairs if pair[0].startswith("made_")}
    assert made == {("made_a", "calls_a"), ("made_b", "calls_b")}


def test_a_stack_deeper_than_there_is_room_for_says_so(sonde, runtime):
    text = """
import sys
sys.setrecursionlimit(9000)
def down(depth): return down(depth - 1) if depth else spin(0.1)
down(3000)
"""
    deep = [s for s in map(names, stacks_of(sonde, *script(runtime, text))) if "spin" in s]
    assert deep
    for stack in deep:
        assert stack.count("down") > 50
        assert {"[truncated]", "[unknown Python frame]"} & set(stack)


def test_names_in_any_alphabet_stay_text(sonde, runtime):
    text = """
def größe_計算(): spin(0.1)
größe_計算.__code__ = größe_計算.__code__.replace(co_filename="\\033[2J\\udcff.py")
größe_計算()
"""
    record(sonde, "--", *script(runtime, text))
    shown = sonde("script", "-F", "ip,sym,dso").stdout
    assert r"größe_計算 (\x1b[2J\xff.py)" in shown and "\033" not in shown


def test_perf_trampolines_add_no_second_frame(sonde, runtime):
    if runtime.version in ("debian", "3.9", "3.10", "3.11"):
        pytest.skip("optional input: a Python with trampolines, which 3.12 was the first to have")
    stacks = stacks_of(sonde, runtime.program, "-X", "perf", *script(runtime, "spin(0.2)")[1:])
    spinning = [names(stack) for stack in stacks if "spin" in own(stack)]
    assert spinning and not any(name.startswith("py::") for s in spinning for name in s)


needs_bpf = pytest.mark.skipif(
    os.geteuid() != 0, reason="missing kernel feature: BPF, which only root may use"
)


@needs_bpf
def test_a_wall_clock_profile_names_sleeps_and_the_lock(sonde, runtime):
    text = """
import threading
def nap(): time.sleep(0.1)
threads = [threading.Thread(target=spin, args=[0.1]) for _ in range(2)]
for thread in threads: thread.start()
for thread in threads: thread.join()
nap()
"""
    stacks = stacks_of(sonde, *script(runtime, text), options=["--wall"])
    assert ("nap", "<module>") in map(own, stacks)
    awaiting = [own(stack) for stack in stacks if "[waiting for the GIL]" in names(stack)]
    assert any("spin" in chain for chain in awaiting)
    assert not any("nap" in chain for chain in awaiting)


@needs_bpf
def test_a_waker_has_its_python_frames(sonde, runtime):
    text = """
import os, threading
pipe = os.pipe()
def ring(): os.write(pipe[1], b".")
def listen(): os.read(pipe[0], 1)
for _ in range(5):
    threading.Timer(0.02, ring).start()
    listen()
"""
    record_started(sonde, *script(runtime, text), options=["--wall"])
    folded = sonde("export", "--format", "folded", "--wakers", "-o", "-").stdout
    assert re.search(r";listen;.*\[woken by .*;ring;", folded)


@needs_bpf
def test_a_traced_call_has_its_python_caller(sonde, runtime):
    text = """
import os
def ask(): os.getppid()
os.system("true")
spin(0.05)
ask()
"""
    command = script(runtime, text)
    traced = sonde("trace", "-e", "getppid", "--max-stack", 30, "--", *command).stderr
    assert re.search(r"getppid.*\n(.*\n)*? +ask \(.*work.py\)\n(.*\n)*? +<module> \(", traced)


def test_a_damaged_interpreter_costs_only_stacks(sonde, runtime):
    """It bends its own chain of frames into a ring, and spins in C."""
    text = """
import ctypes, os, sys
def ring():
    frame = sys._getframe()
    words = lambda at: (ctypes.c_size_t * 12).from_address(at)
    own, caller = id(frame), id(frame.f_back)
    if sys.version_info >= (3, 11):
        own, caller = words(own)[3], words(caller)[3]
    words(own)[list(words(own)).index(caller)] = own
    sum(range(10_000_000))
    os._exit(0)
ring()
"""
    record(sonde, "--", *script(runtime, text))
    bent = [names(stack) for stack in user_stacks(sonde) if own(stack).count("ring") > 1]
    assert bent and all({"[truncated]", "[unknown Python frame]"} & set(stack) for stack in bent)


def test_without_bpf_a_busy_thread_is_stopped_less_often_and_loses_no_time(sonde, runtime):
    text = """
import resource
def first(): spin(0.3)
first()
print(resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw, file=open("stops", "w"))
"""
    user = sonde.unprivileged()
    told = record_started(user, *script(runtime, text), options=["-g", "-e", "cpu-clock:u"])
    assert told.count("about 100 a second") == 1
    samples = user("script", "-F", "period,ip,sym").stdout.split("\n\n")
    periods = [int(sample.split()[0]) for sample in samples if " first\n" in sample]
    assert 2.5 * len(periods) < sum(periods) / 1e6 and sum(periods) > 0.15e9
    assert int(Path("stops").read_text()) < sum(periods) / 1e6
    told = record_started(user, *script(runtime, "spin(0.05)"), options=["-F", 999])
    assert "a second" not in told


def test_no_thread_is_stopped_while_the_events_are_disabled(sonde, runtime):
    text = """
import resource
def stops(): return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
spin(0.02)
before = stops()
spin(0.1)
print(stops() - before)
"""
    result = record(sonde.unprivileged(), "-D", -1, "-F", 9999, "--", *script(runtime, text))
    assert int(result.stdout) < 20


def test_a_long_run_forgets_functions_but_not_within_one_file(sonde, runtime):
    """A function that has been forgotten comes back with another number."""

    def run_once():
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()

    def numbers_in_next_file():
        recorder.send_signal(signal.SIGUSR2)
        (path,) = wait_until(lambda: list(Path().glob("perf.data.2*")))
        shown = sonde("script", "-i", path, "-F", "ip,sym").stdout
        path.unlink()
        return {int(ip, 16) >> 24 for ip in re.findall(r"(\w+) spin$", shown, re.M)}

    def numbers_later():
        time.sleep(2)
        run_once()
        return numbers_in_next_file()

    loop = ["sh", "-c", 'while read _; do "$@"; echo; done', "-", *script(runtime, "spin(0.05)")]
    with start_recording(sonde, "--switch-output", "--", *loop) as recorder:
        run_once()
        first = numbers_later()
        assert len(first) == 1
        wait_until(lambda: numbers_later() - first)
        recorder.stdin.close()
