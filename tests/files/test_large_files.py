"""A large recording is divided among the CPUs by guesses at where its records start."""

import random
import re
import struct
from collections import Counter

import pytest
from support.perfdata import COMM, RAW, SAMPLE, Recording


def decoys(size):
    """Bytes that hold what look like whole samples and side records."""
    pair = struct.pack("<IHH56xIHH56x", SAMPLE, 2, 64, COMM, 2, 64)
    return (pair * (size // len(pair) + 1))[:size]


@pytest.mark.parametrize("largest", [3000, 60_000])
@pytest.mark.parametrize("is_misleading", [False, True])
def test_every_sample_counts_once_under_the_name_of_its_time(sonde, largest, is_misleading):
    draw, recording, expected = random.Random(largest), Recording(RAW), Counter()
    recording.event()
    for time in range(1, 90_000_000 // largest):
        if time == 1 or draw.random() < 0.01:
            name = f"name{time}"
            recording.comm(7, name, time=time * 2)
        size = draw.randrange(largest)
        recording.sample(time * 2 + 1, raw=bytes(4) + (decoys if is_misleading else bytes)(size))
        expected[name] += 1
    recording.save()
    report = sonde("report", "--stdio", "-n", "--sort", "comm").stdout
    assert {name: int(n) for n, name in re.findall(r"(\d+) +(name\d+)", report)} == expected
    assert re.search(rf"SAMPLE events: +{expected.total()}\b", sonde("report", "--stats").stdout)
