"""Times, averages, and the names of system calls and errors."""

from __future__ import annotations

import errno
import os  # noqa: F401 (Scripts get it by `from Util import *`.)

NSECS_PER_SEC = 1_000_000_000

FUTEX_WAIT, FUTEX_WAKE = 0, 1
FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME = 128, 256
FUTEX_CMD_MASK = ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME)

_syscalls: dict[int, str] = {}  # Of the recorded machine. The runner fills it in.


def nsecs(secs: int, nsecs: int) -> int:
    return secs * NSECS_PER_SEC + nsecs


def nsecs_secs(nsecs: int) -> int:
    return nsecs // NSECS_PER_SEC


def nsecs_nsecs(nsecs: int) -> int:
    return nsecs % NSECS_PER_SEC


def nsecs_str(nsecs: int) -> str:
    return f"{nsecs_secs(int(nsecs)):5}.{nsecs_nsecs(int(nsecs)):09}"


def avg(total: float, n: float) -> float:
    return total / n


def add_stats(
    stats: dict[object, tuple[float, float, float, int]], key: object, value: float
) -> None:
    """Keeps (least, most, average, count). As under perf, each value weighs half of the average."""
    if key in stats:
        least, most, average, count = stats[key]
        stats[key] = (min(least, value), max(most, value), (average + value) / 2, count + 1)
    else:
        stats[key] = (value, value, value, 1)


def clear_term() -> None:
    print("\x1b[H\x1b[2J")


def syscall_name(id: int) -> str:
    return _syscalls.get(id) or str(id)


def strerror(nr: int) -> str:
    return errno.errorcode.get(abs(nr)) or f"Unknown {nr} errno"
