"""Shows how time and memory grow when the input does tenfold, and over a ten-minute run."""

import argparse
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from measure import SONDE, compare, cpu_seconds, enter_directory, output_of
from recordings import (
    PROGRAMS,
    WORKLOADS,
    compile_and_interpret,
    for_seconds,
    huge_program,
    program,
)

FAULTS = "-N -e page-faults:u -c 1"


def record(arguments: str, tool: object = SONDE) -> str:
    return output_of("sh", "-c", f"{tool} record -q -o scale.data {arguments}")


def crowd() -> str:
    return program(PROGRAMS / "crowd.c", "-pthread")


def samples(count: int) -> None:
    copy = f"dd if=/dev/zero of=/dev/null bs=1 count={count // 4}"
    record(f"-N -m 64M -e raw_syscalls:sys_enter,raw_syscalls:sys_exit {copy}")


def megabytes(count: int) -> None:
    work = f"python3 {WORKLOADS}/work.py {count / 260}"
    record(f"-N -m 64M -e cpu-clock -F 4000 --call-graph dwarf,65528 {work}", "perf")


def processes(count: int) -> None:
    record(f"{FAULTS} sh -c 'for i in $(seq {count}); do /bin/true; done'")


def mappings(count: int) -> None:
    record(f"{FAULTS} {crowd()} mappings {count}")


def symbols(count: int) -> None:
    os.unlink(record(f"{FAULTS} {crowd()} symbols {count}").strip())


def threads(count: int) -> None:
    record(f"{FAULTS} {crowd()} threads {count} </dev/null")


def debug_megabytes(count: int) -> None:
    record(f"-N --embed none -g {huge_program(count)}")


INPUTS: list[tuple[str, Callable[[int], None], int]] = [
    ("samples", samples, 10_000_000),
    ("MB of dwarf samples", megabytes, 4500),
    ("processes", processes, 10_000),
    ("mappings", mappings, 100_000),
    ("JIT symbols", symbols, 1_000_000),
    ("threads", threads, 1000),
    ("MB of debug information", debug_megabytes, 500),
]


def growth_row(what: str, make: Callable[[int], None], count: int) -> str:
    costs = []
    for size in count // 10, count:
        make(size)
        readers = [f"{SONDE} report --stdio -i scale.data", f"{SONDE} script -i scale.data"]
        costs.append(compare(readers, 100, Path("scale.data")))
        for litter in "scale.data", "stdout", "huge":
            Path(litter).unlink(missing_ok=True)
    cells = [
        f"{small.seconds:.2f} → {large.seconds:.2f} s, {small.peak_kb >> 10} → {large.peak_kb >> 10} MB"
        for small, large in zip(*costs, strict=True)
    ]
    return f"| {count:,} {what} | {' | '.join(cells)} |"


def resident_mb(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20


def ten_minutes() -> None:
    commands = ["record -q -N -o long.data", "record -q -N -F 19 -o fleet.data", "top -g --stdio"]
    with subprocess.Popen(f"exec {for_seconds(610, compile_and_interpret())}", shell=True) as work:
        tools = [
            subprocess.Popen(
                [SONDE, *command.split(), "-p", str(work.pid)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )
            for command in commands
        ]
        sizes = []
        for _ in range(10):
            time.sleep(60)
            sizes.append([resident_mb(tool.pid) for tool in tools])
        print("\n| Command | MB, by the minute | CPU |\n|---|---|---|")
        for command, tool, megabytes in zip(commands, tools, zip(*sizes, strict=True), strict=True):
            share = cpu_seconds(tool.pid) / 600
            print(f"| `{command}` | {' '.join(map(str, megabytes))} | {share:.2%} |")
            tool.send_signal(signal.SIGINT)
            tool.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the rows that match")
    pattern = parser.parse_args().pattern

    enter_directory()
    print("| From a tenth of this, to | `report` | `script` |\n|---|---|---|")
    for what, make, count in INPUTS:
        if re.search(pattern, what):
            print(growth_row(what, make, count), flush=True)
    if re.search(pattern, "ten minutes"):
        ten_minutes()


if __name__ == "__main__":
    main()
