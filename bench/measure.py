"""Times commands side by side."""

import os
import shlex
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
SONDE = BUILD / "sonde"


@dataclass
class Cost:
    seconds: float
    peak_kb: int
    was_stopped: bool  # At the time limit, so the figures are lower bounds.


def enter_directory() -> None:
    """It is also HOME, so the only cache of binaries is the one that perf record fills."""
    directory = BUILD / "bench"
    directory.mkdir(exist_ok=True)
    os.chdir(directory)
    os.environ.update(HOME=str(directory), DEBUGINFOD_URLS="")


def output_of(*argv: object) -> str:
    words = [str(word) for word in argv]
    return subprocess.run(words, capture_output=True, check=True).stdout.decode(errors="replace")


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def run_once(command: str, limit: float) -> Cost:
    """Runs in the current directory, and leaves what the command printed in stdout and stderr."""
    stop_at_limit = ["timeout", "--foreground", "--kill-after=1", str(limit)]
    # GNU time reports the command's own peak; a child of this process would start with ours.
    argv = ["/usr/bin/time", "--format=%M", "--output=peak", *stop_at_limit]
    with open("stdout", "wb") as stdout, open("stderr", "wb") as stderr:
        start = time.perf_counter()
        status = subprocess.call(
            argv + shlex.split(command), stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        seconds = time.perf_counter() - start
    was_stopped = seconds >= limit
    if status and not was_stopped:
        raise RuntimeError(f"{command} failed: {Path('stderr').read_text(errors='replace')[-500:]}")
    return Cost(seconds, int(Path("peak").read_text().split()[-1]), was_stopped)


def compare(commands: list[str], limit: float, recording: Path | None = None) -> list[Cost]:
    """The median cost of each, from runs in turn: up to 11, or as many as fit in 5 seconds."""
    launch = statistics.median(run_once("true", limit).seconds for _ in range(5))
    runs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(11):
        for command, costs in zip(commands, runs, strict=True):
            if sum(cost.seconds for cost in costs) < 5:
                if recording:
                    floor(recording, 0)  # Keeps it in the page cache.
                costs.append(run_once(command, limit))
    medians = [sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2] for costs in runs]
    return [Cost(cost.seconds - launch, cost.peak_kb, cost.was_stopped) for cost in medians]


def floor(recording: Path, output_size: int) -> float:
    """The time just to read the recording and to write that much output."""
    buffer = bytearray(1 << 20)
    start = time.perf_counter()
    with open(recording, "rb", buffering=0) as source:
        while source.readinto(buffer):
            pass
    with open("floor", "wb", buffering=0) as sink:
        for written in range(0, output_size, len(buffer)):
            sink.write(memoryview(buffer)[: output_size - written])
    seconds = time.perf_counter() - start
    os.unlink("floor")
    return seconds


def time_ratio(ours: str, theirs: str, seconds: float) -> tuple[float, float, int]:
    """Our median time, its median ratio to theirs, and over how many pairs of runs.

    The two of a pair meet the same machine, and take turns to go first.
    """
    launch = statistics.median(run_once("true", seconds).seconds for _ in range(11))
    pairs: list[list[float]] = []
    deadline = time.monotonic() + seconds
    while len(pairs) < 6 or time.monotonic() < deadline:
        step = 1 if len(pairs) % 2 else -1
        times = [run_once(command, 100).seconds - launch for command in [ours, theirs][::step]]
        pairs.append(times[::step])
    own = statistics.median(mine for mine, _ in pairs)
    return own, statistics.median(mine / other for mine, other in pairs), len(pairs)
