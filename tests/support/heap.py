"""Recording heaps, and reading their figures."""

import json
from collections import Counter

from support import TESTS

PROGRAMS = TESTS / "heap/programs"
PAGE = 4096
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


def check_family(sonde):
    sizes = {
        "by_malloc": 1001,
        "by_calloc": 1002,
        "by_realloc": 100003,
        "by_reallocarray": 1004,
        "by_aligned_alloc": 1024,
        "by_memalign": 1005,
        "by_posix_memalign": 1006,
        "by_valloc": 1007,
        "by_large_malloc": 64 << 20,
        "kept_by_failure": 1008,
    }
    live = stacks(sonde)
    assert {function: bytes_through(live, function) for function in sizes} == sizes
    assert bytes_through(live, "by_strdup") == 13
    assert bytes_through(live, "freed_by_realloc") == bytes_through(live, "churn") == 0


def check_mappings(sonde):
    sizes = {
        event: {
            name: size // PAGE for name, (size, _) in figures(sonde, event).items() if size >= PAGE
        }
        for event in ("live", "allocated")
    }
    assert sizes["live"] == {"mapped_and_cut": 7, "remapped": 300, "opened": 4}
    assert sizes["allocated"] == {
        "mapped_and_cut": 10,
        "mapped_and_moved": 2,
        "remapped": 300,
        "opened": 6,
    }


NEW = {"by_new": (8, 1), "by_array": (1001, 1), "by_nothrow": (1002, 1), "by_aligned": (512, 1)}


def check_operators(sonde):
    live, allocated = stacks(sonde), stacks(sonde, "allocated")
    for function, (size, _) in NEW.items():
        assert bytes_through(live, function) == bytes_through(allocated, function) == size
    assert bytes_through(live, "all_deleted") == 0
    assert bytes_through(allocated, "all_deleted") == 8 + 100 + 512 + 1024
