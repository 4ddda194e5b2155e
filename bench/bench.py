"""Runs sonde and its peers in turn, and prints the ratios as a Markdown table."""

import argparse
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import recorder
from measure import SONDE, Cost, compare, enter_directory, floor, output_of, run_once, time_ratio
from recordings import CASES, WORKLOADS, program, recording

Rows = Callable[[Callable[[str], bool], float], Iterator[str]]


@dataclass
class Reading:
    """A command that reads a recording, and what the peer runs if that is not the same in perf."""

    recording: str
    arguments: str
    peer: str = ""
    target: float | None = None  # How many times as fast as the peer it should be.


READINGS = [
    Reading("flat", "report --stdio"),
    Reading("flat", "script"),
    Reading("flat", "annotate --stdio -s _PyEval_EvalFrameDefault", target=4),
    Reading("flat", "report --stdio --sort srcline"),
    Reading("deep", "report --stdio"),
    Reading("deep", "report --stdio --no-children"),
    Reading("deep", "script"),
    Reading("deep", "export --format folded", "perf script -i"),
    Reading("dwarf", "report --stdio --no-inline"),
    Reading("dwarf", "script --no-inline"),
    Reading(
        "dwarf", "export --format firefox", "samply import --save-only -o samply.json", target=5
    ),
    Reading("dwarf", "report --stdio --inline"),
    Reading("dwarf", "script --inline"),
    Reading("cpython-flat", "report --stdio", target=10),
    Reading("cpython-flat", "script", target=6),
    Reading("cpython-dwarf", "report --stdio --no-inline", target=30),
    Reading("cpython-dwarf", "script --no-inline", target=15),
    Reading("cpython-dwarf", "report --stdio --inline", target=70),
    Reading("cpython-dwarf", "script --inline", target=60),
    Reading("build", "report --stdio"),
    Reading("flat-build", "report --stdio", target=10),
    Reading("huge", "report --stdio --inline"),
    Reading("tracepoints", "report --stdio"),
    Reading("tracepoints", "script"),
]
STARTS = ["record -N -o true.data -- true", "stat -- true", "trace -o trace.txt -- true"]


@cache
def checked_sample_count(path: Path) -> int:
    """How many samples a recording has, once both tools agree on each command's and binary's."""

    def counts(tool: object) -> Counter[str]:
        lines = output_of(tool, "script", "-G", "-F", "comm,ip,dso", "-i", path).splitlines()
        return Counter(re.sub(r"\s+[0-9a-f]+ \(", " (", line.strip()) for line in lines)

    ours, theirs = counts(SONDE), counts("perf")
    if ours != theirs:
        sys.exit(f"sonde and perf disagree on {path}: {ours - theirs} against {theirs - ours}")
    return ours.total()


def row(work: str, peer: str, ours: Cost, theirs: Cost, least: float | None = None) -> str:
    above = ">" if theirs.was_stopped else ""
    cells = [
        work,
        f"{ours.seconds:.3f} s, {ours.peak_kb / 1024:.0f} MB",
        f"{peer} {above}{theirs.seconds:.3f} s, {theirs.peak_kb / 1024:.0f} MB",
        f"{above}{theirs.seconds / ours.seconds:.1f}×",
        f"{above}{theirs.peak_kb / ours.peak_kb:.1f}×",
        "" if least is None else f"{least:.3f} s",
    ]
    return f"| {' | '.join(cells)} |"


def reading_rows(wanted: Callable[[str], bool], limit: float) -> Iterator[str]:
    for reading in READINGS:
        peer = reading.peer or f"perf {reading.arguments} -i"
        name = peer.split()[0]
        if not wanted(f"{reading.recording} {reading.arguments}") or not shutil.which(name):
            continue
        path = recording(reading.recording)
        samples = checked_sample_count(path)
        command = f"{SONDE} {reading.arguments} -i {path}"
        run_once(command, limit)
        least = floor(path, Path("stdout").stat().st_size)
        ours, theirs = compare([command, f"{peer} {path}"], limit, path)
        work = f"{reading.recording}, {samples // 1000}k samples: `{reading.arguments}`"
        if reading.target:
            verdict = "met" if theirs.seconds >= reading.target * ours.seconds else "missed"
            work += f" ({reading.target}×: {verdict})"
        yield row(work, name, ours, theirs, least)


def start_rows(wanted: Callable[[str], bool], limit: float) -> Iterator[str]:
    for arguments in filter(wanted, STARTS):
        ours, theirs = compare([f"{SONDE} {arguments}", f"perf {arguments}"], limit)
        yield row(f"`{arguments}`", "perf", ours, theirs)


def print_beside(other: Path, wanted: Callable[[str], bool], seconds: float) -> None:
    """Another build of sonde as the peer, to see what a change costs."""
    loop = f"trace -o trace.txt {program(WORKLOADS / 'cheap_calls.c')} 1000000"
    works = {
        name: f"{reading.arguments} -i {recording(reading.recording)}"
        for reading in READINGS
        if wanted(name := f"{reading.recording} {reading.arguments}")
    }
    works |= {arguments: arguments for arguments in filter(wanted, [*STARTS, loop])}
    print("| Work | sonde | Of the other's time | Pairs of runs |\n|---|---|---|---|")
    for name, arguments in works.items():
        own, ratio, pairs = time_ratio(f"{SONDE} {arguments}", f"{other} {arguments}", seconds)
        print(f"| {name} | {own:.3f} s | {ratio:.2f} | {pairs} |", flush=True)


def tracing_rows(wanted: Callable[[str], bool], limit: float) -> Iterator[str]:
    if not wanted("trace loop"):
        return
    calls = 1_000_000
    loop = f"{program(WORKLOADS / 'cheap_calls.c')} {calls}"
    attrs = subprocess.getoutput(
        f"{SONDE} stat -vv -e raw_syscalls:sys_enter,raw_syscalls:sys_exit true"
    )
    ids = [int(number, 16) for number in re.findall(r"config\s+(0x\w+)", attrs)]
    peers = {
        "no tracer": loop,
        "draining only": f"{program(WORKLOADS / 'drain_only.c')} {ids[0]} {ids[-1]} {loop}",
        "perf": f"perf trace -o peer.txt {loop}",
        "strace": f"strace -o peer.txt {loop}",
    }
    ours, *others = compare([f"{SONDE} trace -o trace.txt {loop}", *peers.values()], limit / 4)
    lost = calls - Path("trace.txt").read_bytes().count(b" getppid()")
    for name, theirs in zip(peers, others, strict=True):
        yield row(f"`trace` of 1M cheap calls, {lost} lost", name, ours, theirs)


def bytes_a_sample(tool: object, *options: str) -> float:
    deep = program(CASES / "deep-stack/main.c")
    output_of(tool, "record", "-N", "-o", "size.data", *options, deep, "16", "3")
    samples = len(output_of(SONDE, "script", "-G", "-F", "tid", "-i", "size.data").splitlines())
    return Path("size.data").stat().st_size / samples


def recording_rows(wanted: Callable[[str], bool], limit: float) -> Iterator[str]:
    if wanted("record bytes"):
        ours, theirs = bytes_a_sample(SONDE), bytes_a_sample("perf", "--call-graph=dwarf")
        work = "bytes a sample, with stacks 20 frames deep"
        yield f"| {work} | {ours:.0f} | perf {theirs:.0f} | | {theirs / ours:.1f}× | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the rows that match")
    parser.add_argument("--limit", type=float, default=100, help="seconds before a run is stopped")
    parser.add_argument("--beside", type=Path, help="another build of sonde, in place of the peers")
    options = parser.parse_args()
    other = options.beside and options.beside.resolve()
    kinds: list[Rows] = [reading_rows, start_rows, tracing_rows, recording_rows]

    def wanted(name: str) -> bool:
        return bool(re.search(options.pattern, name))

    enter_directory()
    if other:
        print_beside(other, wanted, options.limit / 20)
        return
    print("| Work | sonde | Peer | Faster | Smaller | Floor |\n|---|---|---|---|---|---|")
    for rows in kinds:
        for line in rows(wanted, options.limit):
            print(line, flush=True)
    print(f"\n{recorder.HEAD}")
    for line in recorder.rows(wanted):
        print(line, flush=True)


if __name__ == "__main__":
    main()
