"""Recording heaps, and reading their figures."""

import json
from collections import Counter

from support import TESTS

PROGRAMS = TESTS / "heap/programs"
LIBRARIES = "/usr/lib/x86_64-linux-gnu"


def build_known_heap(program, *flags):
    return program(PROGRAMS / "known_heap.c", "-O2", "-pthread", *flags)


def record(sonde, *command, how="--heap=all", **options):
    return sonde("record", "-N", "-o", "perf.data", how, "--", *command, **options)


def figures(sonde, event="live", *flags, key="symbol"):
    """{function: (bytes, blocks)}"""
    flags = ["--no-children", "-g", "none", "--sort", key, *flags]
    told = sonde("report", "--json", "--event", f"heap-{event}", *flags).stdout
    rows = [row for table in json.loads(told)["events"] for row in table["rows"]]
    return {row[key]: (row["self"]["period"], row["self"]["samples"]) for row in rows}


def stacks(sonde, event="live", *flags):
    """{(root, ..., leaf): bytes}"""
    found = Counter()
    for line in sonde("export", "--event", f"heap-{event}", *flags).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        found[tuple(stack.split(";")[1:])] += int(weight)
    return found


def bytes_through(found, function):
    return sum(weight for stack, weight in found.items() if function in stack)
