"""What recording costs, with complete stacks. Its rows are the second table of `make bench`."""

import os
import re
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from measure import SONDE, cpu_seconds, output_of
from recordings import PROGRAMS, WORKLOADS, program

HEAD = "| Recording | sonde | Beside | Ratio | Floor | Target |\n|---|---|---|---|---|---|"
RECORD = f"{SONDE} record -N -o own.data"
WARM_UP, SPAN, RUNS = 5, 4, 3
PYTHON = f"/usr/bin/python3 {WORKLOADS}/work.py"
SWITCHES = 400_000


@cache
def frames(flag: str = "-fomit-frame-pointer") -> str:
    built = Path(program(PROGRAMS / "unwind/frames.c", "-pthread", flag))
    return f"./{built.rename(built.name + flag)}"


def with_frame_pointers() -> str:
    return frames("-fno-omit-frame-pointer")


def in_turn(measure: Callable[[str], float], *commands: str) -> list[float]:
    runs = [[measure(command) for command in commands] for _ in range(RUNS)]
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def verdict(target: str, is_met: bool) -> str:
    return f" {target}: {'met' if is_met else 'missed'} |"


def start_afresh() -> None:
    for path in Path().glob("own.data*"):
        path.unlink()


def own_share(command: str) -> float:
    """Of `TOOL -- WORK`: the tool's CPU time, of the time that it watches, once it has settled."""
    watcher, work = map(shlex.split, command.split(" -- "))
    quiet = subprocess.DEVNULL
    start_afresh()
    with (
        subprocess.Popen([*work, "1000"]) as busy,
        subprocess.Popen([*watcher, "-p", str(busy.pid)], stdout=quiet, stderr=quiet) as tool,
    ):
        time.sleep(WARM_UP)
        before = cpu_seconds(tool.pid)
        time.sleep(SPAN)
        share = (cpu_seconds(tool.pid) - before) / SPAN
        busy.kill()
    if tool.returncode:
        raise RuntimeError(f"{command} failed")
    return share


def all_cpu(command: str) -> float:
    """Of the tool and its workload. What the tool said is left in stderr."""
    start_afresh()
    with open("stderr", "wb") as stderr:
        tool = subprocess.Popen(shlex.split(command), stdout=subprocess.DEVNULL, stderr=stderr)
        _, status, usage = os.wait4(tool.pid, 0)
    tool.returncode = os.waitstatus_to_exitcode(status)
    if tool.returncode:
        raise RuntimeError(f"{command} failed: {Path('stderr').read_text(errors='replace')[-500:]}")
    return float(usage.ru_utime + usage.ru_stime)


def fast_rate() -> Iterator[str]:
    record, work = f"{RECORD} -F 10000", "40 spin"
    plain, framed = frames(), with_frame_pointers()
    ours, short, whole = in_turn(
        own_share,
        f"{record} -- {plain} {work}",
        f"{record} --call-graph fp -- {plain} {work}",
        f"{record} --call-graph fp -- {framed} {work}",
    )
    yield (
        f"| The recorder's CPU at 10,000 Hz | {ours:.2%} | `--call-graph fp`, which finds no caller,"
        f" {short:.2%} | {ours / short:.2f} | {whole:.2%}, with frame pointers built in |"
    ) + verdict("1.25", ours <= 1.25 * short)


def switches() -> Iterator[str]:
    work = f"40 switch {SWITCHES}"
    plain, framed = frames(), with_frame_pointers()
    perf = "perf record --no-bpf-event -N -o own.data -e context-switches -c 1"
    lost = []

    def measure(command: str) -> float:
        seconds = all_cpu(command)
        lost.extend(re.findall(r"complete, (\d+) samples lost", Path("stderr").read_text()))
        return seconds

    alone, *watched = in_turn(
        measure,
        f"{plain} {work}",
        f"{RECORD} --wall {plain} {work}",
        f"{perf} -g {framed} {work}",
        f"{perf} {plain} {work}",
    )
    ours, theirs, least = ((seconds - alone) / SWITCHES * 1e6 for seconds in watched)
    yield (
        f"| `--wall`, CPU added to a switch; {max(map(int, lost))} lost | {ours:.1f} µs | perf with"
        f" frame pointers {theirs:.1f} µs | {ours / theirs:.2f} | {least:.1f} µs, with no stack |"
    ) + verdict("1.5", ours <= 1.5 * theirs and not any(map(int, lost)))


def one_thread() -> Iterator[str]:
    works = {"one busy thread": f"{frames()} 40 spin", "`python3`": PYTHON}
    tools = {
        "The recorder's CPU": (RECORD, "", 0.0025),
        "`top -g`'s CPU": (f"{SONDE} top --stdio", "-g", 0.01),
    }
    for name, (tool, stacks, target) in tools.items():
        for subject, work in works.items():
            ours, copying, least = in_turn(
                own_share,
                f"{tool} {stacks} -- {work}",
                f"{tool} --call-graph auto,65528 -- {work}",
                f"{tool} --call-graph none -- {work}",
            )
            yield (
                f"| {name} on {subject} | {ours:.2%} | copying {copying:.2%} |"
                f" {ours / copying:.2f} | {least:.2%}, with no stacks |"
            ) + verdict(f"{target:.2%}", ours <= target)


def reach(options: str, work: str) -> float:
    """In seconds of the work's CPU time. It stays on one CPU, so that it has one ring."""
    output_of("taskset", "-c", "0", *shlex.split(f"{RECORD} --overwrite {options} {work}"))
    return len(output_of(SONDE, "script", "-G", "-F", "tid", "-i", "own.data").splitlines()) / 999


def overwriting() -> Iterator[str]:
    for subject, work in {"one busy thread": f"{frames()} 40 spin", "`python3`": PYTHON}.items():
        ours, copying = reach("", f"{work} 25"), reach("--call-graph auto,65528", f"{work} 1")
        yield (
            f"| How far back `--overwrite` reaches on {subject} | {ours:.1f} s |"
            f" copying {copying:.2f} s | {ours / copying:.0f} | |"
        ) + verdict("10 s", ours > 10)


def deep_stacks() -> Iterator[str]:
    def complete(options: str) -> str:
        all_cpu(f"{RECORD} {options} {frames()} 1000 spin 2")
        return str(re.findall(r"([\d.]+%) of stacks complete", Path("stderr").read_text())[0])

    ours, copying = complete(""), complete("--call-graph auto,65528")
    row = f"| Complete stacks of 1,000 frames in 500 KB | {ours} | copying {copying} | | |"
    yield row + verdict("99.5%", float(ours.rstrip("%")) >= 99.5)


def rows(wanted: Callable[[str], bool]) -> Iterator[str]:
    for make in (fast_rate, switches, one_thread, overwriting, deep_stacks):
        if wanted(f"recorder {make.__name__}"):
            yield from make()
