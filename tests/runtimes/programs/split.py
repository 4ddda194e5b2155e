"""Spends 60%, 30% and 10% of its time in three functions.

Usage: split.py TURNS_OF_A_CALL SECONDS [wait]
Around long calls it prints its CPU time. Its numbers stay small, so that each turn costs the same.
"""

import sys
import time
from itertools import repeat


class Mill:
    def grind(self, turns):
        total = 0
        for turn in repeat(7, turns):
            total = (total + turn * turn) & 127  # THE HOT LINE
        return total


def sift(turns):
    def shake():
        total = 0
        for turn in repeat(7, turns):
            total = (total + turn * turn) & 127
        return total

    yield shake()


async def pack(turns):
    total = 0
    for turn in repeat(7, turns):
        total = (total + turn * turn) & 127
    return total


def through_c(turns):
    return sum(sift(turns))


def drive(coroutine):
    try:
        coroutine.send(None)
    except StopIteration:
        return


def lap(turns):
    if turns > 100_000:
        print(time.process_time(), file=sys.stderr)


def main(turns, seconds):
    mill, until = Mill(), time.process_time() + seconds
    while time.process_time() < until:
        for _ in range(1 + 20000 // turns):
            lap(turns)
            mill.grind(6 * turns)  # THE CALL
            lap(turns)
            through_c(3 * turns)
            lap(turns)
            drive(pack(turns))
            lap(turns)


if "wait" in sys.argv:
    print("ready", flush=True)
    sys.stdin.readline()
main(int(sys.argv[1]), float(sys.argv[2]))
print("done", flush=True)
sys.stdin.read()
