"""Forms of perf.data that this machine does not write, and files that are cut or damaged."""

import itertools
import os
import random
import re
import struct
from pathlib import Path

import pytest
from support import CASES, NOBODY, ROOT
from support.perfdata import (
    AUXTRACE,
    BRANCH_STACK,
    CALLCHAIN,
    CPU,
    HARDWARE,
    HOSTNAME,
    PERIOD,
    Recording,
)


def saved(data, name="perf.data"):
    Path(name).write_bytes(data)
    return name


def times_of(result):
    return [round(float(line.strip(" :")) * 1e6) for line in result.stdout.splitlines()]


def counting(count):
    """Samples at 1, 2, 3... microseconds."""
    recording = Recording()
    recording.event()
    recording.comm(7, b"counter")
    for time in range(1, count + 1):
        recording.sample(time * 1000)
    return recording


def rich(order, attr_size=128):
    r = Recording(CPU | PERIOD | CALLCHAIN | BRANCH_STACK, order, attr_size)
    r.event()
    second = r.event(HARDWARE, 1, precise_ip=2)
    r.features[HOSTNAME] = r.string("far")
    r.comm(7, b"seven")
    r.mmap(7, 0x1000, 0x1000, b"/no/such/file")
    flags = r.bit_field(1, 0) | r.bit_field(300, 4, 16) | r.bit_field(4, 20, 4)
    branches = [(0x1030, 0x1040, flags)]
    r.sample(
        5000, 0x1000, event=second, cpu=3, period=99, stack=[0x1010, 0x1020], branches=branches
    )
    return r


@pytest.mark.parametrize(
    "order, attr_size, form", [*itertools.product("<>", (64, 128, 200), ("as_file", "as_pipe"))]
)
def test_byte_order_and_attr_size_change_nothing(sonde, order, attr_size, form):
    saved(getattr(rich(order, attr_size), form)())
    assert sonde("script", "--show-mmap-events", "-F", "+brstack,-dso").stdout == (
        "seven     7 [000]     0.000000: PERF_RECORD_MMAP 7/7: [0x1000(0x1000) @ 0]: x /no/such/file\n"
        "seven     7 [003]     0.000005:         99 instructions:pp: \n"
        "\t              10 [unknown]\n"
        "\t              20 [unknown]\n"
        " 0x1030/0x1040/M/-/-/300/CALL \n"
    )


def test_features_of_the_other_byte_order(sonde):
    saved(rich(">").as_file())
    assert "# hostname : far\n" in sonde("script", "--header-only").stdout


def test_a_seekable_file_may_come_down_a_pipe(sonde):
    piped = sonde("script", "-F", "time", input=counting(3).as_file(), text=False)
    assert piped.stdout.split() == [b"0.000001:", b"0.000002:", b"0.000003:"]


def test_rounds_are_put_in_time_order(sonde):
    recording = counting(0)
    for times in ([3, 5, 1], [7, 2, 4], [6, 8]):
        for time in times:
            recording.sample(time * 1000)
        recording.end_round()
    recording.save()
    assert times_of(sonde("script", "-F", "time")) == [*range(1, 9)]


def test_unknown_records_and_features_are_skipped_and_counted(sonde):
    recording = counting(2)
    recording.record(50, b"12345678")
    recording.record(3000, b"odd")
    recording.sample(3000)
    recording.features[60] = b"future"
    recording.save()
    result = sonde("script", "-v", "-F", "time")
    assert times_of(result) == [1, 2, 3]
    assert "2 records of unknown type" in result.stderr and "1 unknown feature" in result.stderr
    assert re.search(r"UNKNOWN events: +2 ", sonde("report", "--stats").stdout)


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_a_cut_file_yields_every_whole_sample(sonde, form):
    recording = counting(20_000)
    data, size = getattr(recording, form)(), len(recording.records[-1])
    first = len(data) - 20_000 * size
    choose = random.Random(1)
    for _ in range(6):
        whole = choose.randrange(1, 20_000)
        saved(data[: first + whole * size + choose.randrange(1, size)])
        result = sonde("script", "-F", "time")
        assert times_of(result) == [*range(1, whole + 1)]
        assert f"cut short at offset {first + whole * size}" in result.stderr


def test_aux_data_is_stepped_over_beyond_4_gb(sonde):
    recording, size = counting(1), 5 << 30
    recording.record(AUXTRACE, recording.pack("5Q", size, 0, 0, 0, 0))
    with open("perf.data", "wb") as file:
        file.write(recording.as_pipe())
        file.seek(size, os.SEEK_CUR)
        file.write(counting(2).records[-1] + b"torn")
        torn_at = file.tell() - 4
    result = sonde("script", "-F", "time")
    assert times_of(result) == [1, 2]
    assert "AUX data" in result.stderr and f"offset {torn_at}" in result.stderr


@pytest.mark.parametrize("junk", [b"\0" * 64, b"\xff" * 64, b"some text in the way"])
def test_reading_stops_at_damage(sonde, junk):
    recording = counting(10)
    offset = len(counting(4).as_file())
    recording.records.insert(5, junk)
    recording.save()
    result = sonde("script", "-F", "time")
    assert times_of(result) == [1, 2, 3, 4]
    assert f"damaged at offset {offset}" in result.stderr


def test_a_file_that_perf_never_closed(sonde):
    data = bytearray(counting(5).as_file())
    data[48:56] = bytes(8)  # The size of the data.
    saved(data)
    result = sonde("script", "-F", "time")
    assert times_of(result) == [1, 2, 3, 4, 5]
    assert "did not close it" in result.stderr


def test_half_of_a_recording_keeps_its_header(sonde, program):
    sonde(
        "record",
        "-o",
        "perf.data",
        "-e",
        "cpu-clock/name=mine/u",
        "-c",
        100_000,
        "-g",
        program(CASES / "deep-stack/main.c", "-O2"),
        10,
        1,
    )
    data = Path("perf.data").read_bytes()
    saved(data[: len(data) // 2], "half.data")
    whole, half = (
        sonde("script", "-F", "time,event", "-i", name) for name in ("perf.data", "half.data")
    )
    assert "mine" in half.stdout and whole.stdout.startswith(half.stdout)
    assert "cut short" in half.stderr and "incomplete" not in whole.stderr


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "empty"),
        (b"Samples: 4K of event 'cycles'\n" * 9, "not a recording"),
        (counting(1).as_file()[:12], "cut short"),
        (counting(1).as_file()[:150], "cut short"),
        (counting(1).as_file()[:260], "no whole record"),
        (counting(1).as_pipe()[:16], "no event"),
    ],
    ids=range(6),
)
def test_nothing_readable_gives_the_cause(sonde, data, cause):
    saved(data)
    for command in ("script", "evlist", "buildid-list"):
        assert cause in sonde.fails(command)


def test_the_first_commit_layout_still_leads_to_the_features(sonde):
    data = (ROOT / "fuzz/perf_data/commit-version-1").read_bytes()
    data_offset, data_size = struct.unpack_from("<QQ", data, 40)
    saved(data[: data_offset + data_size])
    result = sonde("script", "--header", "-F", "period")
    assert "# hostname : far\n" in result.stdout and result.stdout.endswith(" 99 \n")
    assert "incomplete" in result.stderr


def test_a_directory_that_is_no_recording(sonde):
    assert "holds no recording" in sonde.fails("script", "-i", ".")
    assert "sonde record" in sonde.fails("script")


@pytest.mark.skipif(os.geteuid(), reason="only root can give a file away")
def test_a_file_of_another_user_needs_force(sonde):
    os.chown(saved(counting(1).as_file()), NOBODY, NOBODY)
    assert "-f" in sonde.fails("script")
    assert times_of(sonde("script", "-f", "-F", "time")) == [1]


def test_random_damage_is_never_fatal(sonde):
    choose = random.Random(2)
    traced = Recording()
    traced.tracepoint("s:divide", {"int a": "i"}, '"a=%d", REC->a / REC->a')
    traced.sample(1)
    originals = [rich("<").as_file(), rich(">").as_pipe(), traced.as_file()]
    commands = [["script", "--header", "--show-task-events"], ["script", "-D"], ["buildid-list"]]
    for _ in range(150):
        data = bytearray(choose.choice(originals))
        for _ in range(choose.randint(1, 4)):
            data[choose.randrange(8, len(data))] = choose.choice([0, 255, choose.randrange(256)])
        result = sonde(*choose.choice(commands), "-i", saved(data), check=False, timeout=60)
        assert result.returncode == 0 or (result.returncode == 1 and result.stderr)
