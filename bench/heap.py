"""What record --heap costs and finds, beside heaptrack. Run it in quiet.

Usage: heap.py [SONDE [PATTERN]]
"""

import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from measure import BUILD, SONDE, enter_directory, output_of

ROUNDS = 15
WORKLOADS = BUILD.parent / "bench/workloads"
HEAPTRACK = ["heaptrack", "-o", "tracked"]
PYTHON = ["/usr/bin/python3", str(WORKLOADS / "tables.py")]
# heaptrack follows no children and counts no mappings. clang is one process, and maps nothing.
CLANG = ["clang++", "-fintegrated-cc1", "-O1", "-c", str(WORKLOADS / "templates.cpp")]
ROWS: dict[str, tuple[list[str], dict[str, str]]] = {
    "loop, to 128 B": (["./allocations", "30000000", "128"], {}),
    "loop, to 4 KB": (["./allocations", "10000000", "4096"], {}),
    "clang++": (CLANG, {}),
    "Python": (PYTHON, {}),
    "Python, all by malloc": (PYTHON, {"PYTHONMALLOC": "malloc"}),
}
# A shell under sonde times the program, so that sonde's own start and end are left out.
TIMED = 'TIMEFORMAT="%R %U %S"; { time "$@"; } 2>times'


def seconds(command: list[str], environment: dict[str, str], observer: list[str]) -> list[float]:
    """Elapsed, and on a CPU."""
    shell = ["bash", "-c", TIMED, "-"]
    subprocess.run([*observer, *shell, *command], env=environment, capture_output=True, check=True)
    elapsed, user, system = map(float, Path("times").read_text().split()[-3:])
    return [elapsed, user + system]


def sonde_bytes(sonde: str, event: str) -> int:
    flags = ["--json", "-g", "none", "--no-children", "--sort", "allocator", "--event", event]
    rows = json.loads(output_of(sonde, "report", "-i", "heap.data", *flags))["events"][0]["rows"]
    return sum(row["self"]["period"] for row in rows if row["allocator"] == "malloc")


def heaptrack_bytes() -> tuple[float, float]:
    """All that was allocated, and the peak."""
    path = next(Path().glob("tracked.*"))
    told = output_of("heaptrack_print", "-p0", "-a0", "-T0", "-H", "sizes", path)
    peak = re.search(r"peak heap memory consumption: ([\d.]+)(\w)", told)
    assert peak, told
    sizes = [line.split() for line in Path("sizes").read_text().splitlines()]
    total = sum(int(size) * int(count) for size, count in sizes)
    return total, float(peak[1]) * 1000 ** "BKMG".index(peak[2])


def measure(sonde: str, command: list[str], environment: dict[str, str]) -> str:
    record = [sonde, "record", "--heap", "-o", "heap.data", "--"]
    rounds = [
        (seconds(command, environment, []), seconds(command, environment, record))
        for _ in range(ROUNDS)
    ]
    # heaptrack follows no children, so it goes under the shell, and its start is taken off.
    start_up = seconds([*HEAPTRACK, "/bin/true"], environment, [])
    tracked = seconds([*HEAPTRACK, *command], environment, [])
    lines = []
    for at, clock in enumerate(["elapsed", "CPU"]):
        alone = statistics.median(plain[at] for plain, _ in rounds)
        ours = statistics.median(observed[at] / plain[at] for plain, observed in rounds)
        theirs = (tracked[at] - start_up[at]) / alone
        lines.append(f"{clock}: {alone:.2f} s alone; sonde {ours:.3f}x, heaptrack {theirs:.2f}x")
    subprocess.run([*record, *command], env=environment, capture_output=True, check=True)
    found = sonde_bytes(sonde, "heap-allocated"), sonde_bytes(sonde, "heap-peak")
    for name, ours, theirs in zip(("allocated", "peak"), found, heaptrack_bytes(), strict=True):
        lines.append(f"{name}: {ours / 1e6:.2f} MB, {ours / theirs - 1:+.1%} from heaptrack's")
    return "".join(f"\n    {line}" for line in lines)


def main() -> None:
    sonde = str(Path(sys.argv[1]).absolute() if len(sys.argv) > 1 else SONDE)
    enter_directory()
    output_of("cc", "-O2", "-o", "allocations", WORKLOADS / "allocations.c")
    for name, (command, settings) in ROWS.items():
        if re.search(sys.argv[2] if len(sys.argv) > 2 else "", name):
            environment = {**os.environ, "LC_ALL": "C", **settings}
            print(f"{name}{measure(sonde, command, environment)}", flush=True)


if __name__ == "__main__":
    main()
