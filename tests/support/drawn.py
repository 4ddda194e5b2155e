"""A recording of tests/programs/drawn.c in which every sample is made up, for the flame page.

It lasts four seconds from START. In each, the main thread spends
600 ms in main > parse > scan, 200 ms in main > parse > walk, 1 to 3 deep, > scan,
100 ms in nothing at all, and 100 ms in main > emit > a library's function with a hostile name.
A thread with a hostile name spends the second second in emit > scan. `cold` has the last sample.
"""

import random
import re
from collections import defaultdict

from support import PROGRAMS, run
from support.perfdata import CALLCHAIN, PERIOD, SAMPLE_TIME, Recording
from support.views import HOSTILE_FUNCTION

SOURCE = PROGRAMS / "drawn.c"
START, MS = 5 * 10**9, 10**6
MAIN, OTHER = 10, 11
THREAD_NAME, LIBRARY_NAME = "</script><b>&", "lib<i>%2F.so"
FUNCTION_NAME = HOSTILE_FUNCTION.replace(b"\xff", rb"\xff").decode()
PROGRAM_AT, LIBRARY_AT = 0x400000, 0x800000


def line_of(words):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if words in line)


def disassemble(binary):
    """The addresses of each function's instructions, and the return address of each call."""
    instructions, returns, callee = defaultdict(list), {}, None
    for line in run("objdump", "-d", "--no-show-raw-insn", binary).stdout.splitlines():
        if heading := re.match(r"\w+ <(.*)>:", line):
            function = heading[1]
        elif found := re.match(r" +(\w+):\t(?:(?:call|bl)\s+\w+ <(\w+)>)?", line):
            instructions[function].append(int(found[1], 16))
            returns[function, callee] = int(found[1], 16)
            callee = found[2]
    return instructions, returns


def record(program, directory):
    binary, library = program(SOURCE, "-O1", "-pie", "-fPIE"), directory / LIBRARY_NAME
    name = HOSTILE_FUNCTION.decode(errors="surrogateescape")
    run("objcopy", "--redefine-sym", f"hostile={name}", binary, library)
    instructions, returns = disassemble(binary)
    recording, chance = Recording(PERIOD | CALLCHAIN), random.Random(1)
    clock = recording.event(config=0, name="cpu-clock")
    faults = recording.event(config=2, name="page-faults")
    recording.comm(MAIN, "app")
    recording.mmap(MAIN, PROGRAM_AT, 0x10000, str(binary))
    recording.mmap(MAIN, LIBRARY_AT, 0x10000, str(library))
    recording.fork(MAIN, MAIN, tid=OTHER)
    recording.comm(MAIN, THREAD_NAME, tid=OTHER)

    def sample(ms, *calls, tid=MAIN, event=clock):
        base = LIBRARY_AT if calls[-1] == "hostile" else PROGRAM_AT
        callers = [PROGRAM_AT + returns[call] for call in zip(calls, calls[1:], strict=False)]
        stack = [base + chance.choice(instructions[calls[-1]]), *reversed(callers)]
        period = MS if event == clock else 1
        recording.sample(START + ms * MS, None, MAIN, event, tid=tid, stack=stack, period=period)

    for ms in range(4000):
        if ms % 1000 < 600:
            sample(ms, "main", "parse", "scan")
        elif ms % 1000 < 800:
            sample(ms, "main", "parse", *["walk"] * (1 + ms % 3), "scan")
        elif ms % 1000 >= 900:
            sample(ms, *["main", "cold"] if ms == 3999 else ["main", "emit", "hostile"])
        if ms // 1000 == 1:
            sample(ms, "emit", "scan", tid=OTHER)
        if ms % 100 == 0:
            sample(ms, "main", "emit" if ms % 400 else "parse", event=faults)
    recording.features[SAMPLE_TIME] = recording.words(START, START + 3999 * MS)
    return recording.save(directory / "perf.data")
