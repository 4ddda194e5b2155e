"""The recordings that the benchmark reads. All but one are made by stock perf, once."""

import re
import shutil
import subprocess
from pathlib import Path

from measure import SONDE, output_of

WORKLOADS = Path(__file__).resolve().parent / "workloads"
CASES = WORKLOADS.parent.parent / "tests/cases"
PROGRAMS = CASES.with_name("programs")


def for_seconds(seconds: int, command: str) -> str:
    return f"sh -c 'end=$(($(date +%s) + {seconds})); while [ $(date +%s) -lt $end ]; do {command}; done'"


def compile_and_interpret() -> str:
    return f"g++ -O2 -c -o /dev/null {WORKLOADS}/templates.cpp; python3-dbg {WORKLOADS}/work.py 3"


def typescript_check() -> str:
    """The TypeScript compiler, checking the 9 MB of its own code."""
    tsc = Path(shutil.which("tsc") or "tsc").resolve()
    own_code = tsc.parent.parent / "lib/typescript.js"
    options = "--allowJs --checkJs --noEmit --maxNodeModuleJsDepth 0"
    return f"node --perf-basic-prof --no-logfile-per-isolate {tsc} {options} {own_code} >/dev/null || true"


def write_project() -> str:
    Path("project").mkdir(exist_ok=True)
    for number in range(1000):
        Path(f"project/{number}.c").write_text(
            f'#include <stdio.h>\nvoid show{number}(int n) {{ while (n--) printf("%d", n * {number}); }}\n'
        )
    Path("project/Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    return "make -s -B -j2 -C project CFLAGS=-O2"


def huge_program(megabytes: int) -> str:
    """One object, which keeps its symbols to itself, linked in over and over."""
    output_of(
        "g++", "-O2", "-g", "-fno-gnu-unique", "-c", "-o", "unit.o", WORKLOADS / "one_unit.cpp"
    )
    output_of("objcopy", "--remove-section=.group", "unit.o")
    output_of("objcopy", "--keep-global-symbol=nothing", "unit.o")
    sections = output_of("size", "-A", "unit.o")
    size = sum(map(int, re.findall(r"^\.debug_(?:info|line|\w+lists) +(\d+)", sections, re.M)))
    Path("empty.c").write_text("int main(void) {}\n")
    output_of("g++", "-o", "huge", "empty.c", *["unit.o"] * (megabytes * 10**6 // size + 1))
    return "./huge"


def recipe(name: str) -> str:
    """The arguments of record."""
    clock = "-e cpu-clock -m 4096"
    match name:
        case "flat":
            return f"{clock} -F 40000 -- {for_seconds(22, compile_and_interpret())}"
        case "deep":
            return f"{clock} -F 5000 -g -- {for_seconds(12, typescript_check())}"
        case "dwarf":
            return f"{clock} -F 3000 --call-graph dwarf -- python3-dbg {WORKLOADS}/work.py 10"
        case "build":
            return f"{clock} -F 4000 -g -- {write_project()}"
        case "cpython-flat":
            return f"{clock} -F 20000 -- /usr/bin/python3 {WORKLOADS}/work.py 50"
        case "cpython-dwarf":
            return f"{clock} -F 3000 --call-graph dwarf -- /usr/bin/python3 {WORKLOADS}/work.py 10"
        case "flat-build":
            return f"{clock} -F 5000 -- {write_project()}"
        case "huge":
            return f"-N --embed none -g {huge_program(500)}"
        case "tracepoints":
            copy = "dd if=/dev/zero of=/dev/null bs=1 count=250000"
            return f"-m 16384 -e raw_syscalls:sys_enter,raw_syscalls:sys_exit -- {copy}"
    raise KeyError(name)


def recording(name: str) -> Path:
    path = Path(f"{name}.data")
    if not path.exists():
        tool = SONDE if name == "huge" else "perf"  # Its stacks need no frame pointers.
        command = f"{tool} record -q -o {name}.part {recipe(name)} && mv {name}.part {path}"
        subprocess.run(command, shell=True, check=True, stderr=subprocess.DEVNULL)
    return path


def program(source: Path, *flags: str) -> str:
    name = source.parent.name if source.stem == "main" else source.stem
    subprocess.run(["gcc", "-O2", "-g", "-o", name, source, *flags], check=True)
    return f"./{name}"
