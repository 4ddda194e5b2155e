"""What the tests of record share: a program with exact answers, and ways to read the result."""

import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from support import PROGRAMS, wait_until

FAULTS = ("-e", "page-faults:u", "-c", "1")
OUT = ("-o", "perf.data")


def build_toucher(program, *flags):
    return program(PROGRAMS / "toucher.c", "-O2", "-pthread", *flags)


def leaves(tool, path="perf.data"):
    """How many samples each function has."""
    return Counter(
        line.split(None, 1)[1]
        for line in tool("script", "-f", "-i", path, "-G", "-F", "ip,sym").stdout.splitlines()
        if line.strip()
    )


def touches(tool, path="perf.data"):
    """The faults that the toucher was ordered to cause: {"main": 10}."""
    found = leaves(tool, path)
    return {
        name.removeprefix("touch_in_"): count
        for name, count in found.items()
        if name.startswith("touch_in_")
    }


def stacks(tool, path="perf.data"):
    """The function names of each sample, leaf first."""
    text = tool("script", "-f", "-i", path, "--no-inline", "-F", "ip,sym").stdout
    blocks = (block.strip() for block in text.split("\n\n"))
    return [[line.split(None, 1)[1] for line in b.splitlines()] for b in blocks if b]


def lost_records(tool, path="perf.data"):
    text = tool("script", "-i", path, "--show-lost-events", "-F", "comm").stdout
    return sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", text)))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@contextmanager
def running(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def order(process, words):
    """Have a toucher, or the recorder that runs one, carry out an order."""
    print(words, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


@contextmanager
def obedient(toucher):
    with running(subprocess.Popen([toucher], **PIPES)) as process:
        order(process, "main 0")
        yield process


@contextmanager
def attached(sonde, *options):
    """A recorder whose events are on. It must end well when the block does."""
    timer = ["--", "sh", "-c", "echo on; read line; exit 0"]
    with running(sonde.start("record", *OUT, *options, *timer, **PIPES)) as recorder:
        assert recorder.stdout.readline() == "on\n"
        yield recorder
        recorder.stdin.close()
        assert recorder.wait() == 0


def wait_for_stop(pid):
    wait_until(lambda: "T (stopped)" in Path(f"/proc/{pid}/status").read_text())
