"""Checks that long runs stay flat beside a stream of new programs, threads and generated code."""

import argparse
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from measure import BUILD, SONDE, cpu_seconds

ROOT = BUILD.parent
EACH_SECOND = {"programs": 2, "threads": 50, "runtimes": 2, "code": 1000}
# How far the run's last three tenths may lie above the three after its first: a share, and a copy
# of one program. How many copies `top` holds is a matter of chance, which one tenth would not even out.
GROWTH, SPARE_MB, SPARE_DESCRIPTORS = 1.05, 8, 4

Usage = tuple[float, float, int]


def commands(seconds: int) -> dict[str, list[str]]:
    unit = (ROOT / "fleet/sonde-record.service").read_text()
    agent = re.findall(r"^ExecStart=sonde (.*) -o \S+$", unit, re.MULTILINE)[0].split()
    rotation = f"--switch-output={max(seconds // 40, 1)}s --switch-max-files=2"
    return {
        "`record --switch-output`": f"record -q {rotation} -o rotated.data".split(),
        "`top -g`": f"top -g --stdio -d {min(seconds / 600, 2):.2f}".split(),
        "The fleet's agent": [*(word for word in agent if word != "-a"), "-o", "fleet.data"],
    }


def usage(pid: int) -> Usage:
    """Megabytes of its own memory and of its files in memory, and its number of descriptors."""
    process = Path(f"/proc/{pid}")
    maps = re.findall(r"(\w+)-(\w+) \S+ \S+ \S+ (\d+) +/memfd:", (process / "maps").read_text())
    shared = {int(inode): int(end, 16) - int(start, 16) for start, end, inode in maps}
    descriptors = list((process / "fd").iterdir())
    for link in descriptors:
        with suppress(FileNotFoundError):
            if os.readlink(link).startswith("/memfd:"):
                shared[link.stat().st_ino] = link.stat().st_size
    own_kb = int(re.findall(r"RssAnon:\s*(\d+)", (process / "status").read_text())[0])
    return own_kb / 1024, sum(shared.values()) / 2**20, len(descriptors)


def by_tenths(values: tuple[float, ...]) -> list[float]:
    size = len(values) / 10
    return [statistics.mean(values[int(i * size) : int((i + 1) * size)]) for i in range(10)]


def report(name: str, readings: list[Usage], cpu_share: float) -> bool:
    own, shared, descriptors = map(by_tenths, zip(*readings, strict=True))
    megabytes = [sum(both) for both in zip(own, shared, strict=True)]
    rows = (" ".join(f"{value:.0f}" for value in row) for row in (own, shared, descriptors))
    print(f"| {name} | {' | '.join(rows)} | {cpu_share:.1%} |")
    return all(
        statistics.mean(tenths[-3:]) <= statistics.mean(tenths[1:4]) * GROWTH + spare
        for tenths, spare in ((megabytes, SPARE_MB), (descriptors, SPARE_DESCRIPTORS))
    )


def soak(sonde: Path, seconds: int) -> bool:
    subprocess.run(
        ["gcc", "-O2", "-g", "-pthread", "-o", "stream", ROOT / "tests/programs/stream.c"],
        check=True,
    )
    with ExitStack() as stack:
        stream = stack.enter_context(
            subprocess.Popen(["./stream"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        assert stream.stdin and stream.stdout
        tools = {}
        for name, words in commands(seconds).items():
            argv = [str(sonde), *words, "-p", str(stream.pid)]
            tool = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
            tools[name] = stack.enter_context(tool)
            stack.callback(tool.send_signal, signal.SIGTERM)
        readings: dict[str, list[Usage]] = {name: [] for name in tools}
        start = time.monotonic()
        for second in range(seconds):
            for order, count in EACH_SECOND.items():
                print(order, count, file=stream.stdin, flush=True)
                stream.stdout.readline()
            time.sleep(max(start + second + 1 - time.monotonic(), 0))
            for name, tool in tools.items():
                if tool.poll() is not None:
                    sys.exit(f"{name} ended with status {tool.returncode}")
                readings[name].append(usage(tool.pid))
        print("| Command | Own MB | Shared MB | Descriptors | CPU |\n|---|---|---|---|---|")
        elapsed = time.monotonic() - start
        verdicts = [
            report(name, readings[name], cpu_seconds(tool.pid) / elapsed)
            for name, tool in tools.items()
        ]
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, help="how long to run; at least 60")
    parser.add_argument("--sonde", type=Path, default=SONDE)
    options = parser.parse_args()
    if options.seconds < 60:
        parser.error("a run of under a minute has not settled")
    sonde = options.sonde.resolve()
    with tempfile.TemporaryDirectory(prefix="sonde-soak-") as directory:
        os.chdir(directory)
        os.environ.update(
            HOME=directory, DEBUGINFOD_URLS="", SONDE_CACHE_LIMIT="100M", SPINS="1000000"
        )
        if not soak(sonde, options.seconds):
            sys.exit("memory or descriptors grew")


if __name__ == "__main__":
    main()
