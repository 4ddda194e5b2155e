"""Samples from recordings of Arm's SPE, against perf's of the same files."""

import random
from pathlib import Path

import pytest
from support import perfdata, spe
from support.perfdata import ADDR, CPU, DATA_SOURCE, PERIOD, PHYS_ADDR, WEIGHT, Recording
from support.spe import operation

FIELDS = ["-F", "comm,pid,tid,cpu,time,period,event,addr,data_src,weight,ip,phys_addr", "--ns"]
TIME_CONV, AUXTRACE_INFO, AUX_RECORD, CPUID = 79, 70, 11, 9


def start(core=spe.NEOVERSE_N1):
    """Two threads. A tick of the trace's clock is 2.5 ns."""
    recording = Recording(CPU | DATA_SOURCE | ADDR | WEIGHT | PHYS_ADDR | PERIOD)
    recording.event(9, 1, "arm_spe_0/ts_enable=1/", period=1024)
    recording.event(perfdata.SOFTWARE, 9, "dummy:u", context_switch=1)
    recording.features[perfdata.ARCH] = recording.string("aarch64")
    recording.features[perfdata.NRCPUS] = recording.pack("II", 4, 4)
    recording.features[CPUID] = recording.string(core)
    recording.record(TIME_CONV, recording.words(1, 5, 0, 0, 0, 1))
    recording.record(AUXTRACE_INFO, recording.words(4, 9, 1))
    recording.comm(7, "app", event=2)
    recording.comm(7, "worker", tid=8, event=2)
    for cpu in range(4):
        recording.switch(0, out=True, other=(7, 7 + cpu % 2), time=5, cpu=cpu, event=2)
    return recording


def lines(tool, *words, **options):
    printed = tool("script", *words, **options).stdout
    return [" ".join(line.split()) for line in printed.splitlines()]


def memory(sonde, recording, fields="tid,time,event,ip"):
    found = lines(sonde, "-i", recording.save(), "--ns", "-F", fields)
    return [line.replace(" memory:", "") for line in found if "memory:" in line]


@pytest.mark.parametrize("core", [spe.NEOVERSE_N1, spe.KUNPENG_920])
def test_every_sample_is_perfs(sonde, perf, core):
    recording, chance = start(core), random.Random(4)
    traces = [b""] * 4
    for tick in range(100, 2100):
        kind = chance.choice([spe.LOAD, spe.LOAD, spe.STORE, spe.BRANCH, spe.OTHER])
        in_kernel, accesses = chance.random() < 0.2, kind in (spe.LOAD, spe.STORE)
        base = 0xFFFF800008000000 if in_kernel else 0x400000
        events = chance.randrange(1 << 11) & (0x73E if accesses else 0x82)
        traces[chance.randrange(4)] += operation(
            base + 4 * tick,
            2 * tick,
            kind,
            base + 8 * tick | (0 if in_kernel else chance.randrange(16) << 56) if accesses else 0,
            events=events | (spe.LLC_MISS if events & spe.REMOTE else 0),
            source=chance.choice([0, 3, 8, 9, 10, 11, 12, 14]) if kind == spe.LOAD else None,
            level=2 * in_kernel,
            latency=chance.randrange(500),
        )
    for cpu, trace in enumerate(traces):
        recording.aux(trace, cpu=cpu)
    recording.switch(7, out=True, other=(7, 8), time=5003, event=2)
    recording.switch(7, tid=8, out=True, other=(0, 0), time=20000, event=2)
    ours = lines(sonde, "-i", recording.save(), *FIELDS)
    assert len(ours) > 4000
    assert ours == lines(perf, "-i", "perf.data", *FIELDS)
    piped = sonde("script", *FIELDS, input=recording.as_pipe(), text=False).stdout.decode()
    assert [" ".join(line.split()) for line in piped.splitlines()] == ours
    sonde("inject", "-i", "perf.data", "-o", "samples.data")
    assert lines(sonde, "-i", "samples.data", *FIELDS) == ours
    assert not lines(sonde, "-i", "perf.data", "--no-itrace")


def test_a_chunk_that_is_stored_late_has_the_threads_of_its_time(sonde):
    recording = start()
    for round_number in range(1, 6):
        recording.switch(7, tid=8, out=False, time=1000 * round_number, event=2)
        recording.end_round()
    recording.aux(operation(0x10, 200) + operation(0x20, 800) + operation(0x30, 900, context=7))
    assert memory(sonde, recording) == [
        "7 0.000000500: 10",
        "8 0.000002000: 20",
        "7 0.000002250: 30",
    ]


def test_records_without_times_have_those_at_which_the_kernel_told_of_them(sonde):
    recording, size = start(), len(operation(0x10, None))
    recording.aux(b"".join(operation(pc, None) for pc in (0x10, 0x20, 0x30)), cpu=-1, tid=8)
    for n in range(2):
        recording.side(AUX_RECORD, recording.words(n * size, size, 0), 7, tid=8, time=100 * (n + 1))
    recording.exit(7, time=300)
    assert memory(sonde, recording) == [f"8 0.000000{n}00: {n}0" for n in (1, 2, 3)]


def test_snapshots_that_overlap_give_each_record_once(sonde):
    recording, records = start(), [operation(n, 100 * n) for n in range(1, 9)]
    whole = b"".join(records)
    recording.aux(b"".join(records[:5]))
    recording.aux(whole[len(records[0]) + 9 :], len(records[0]) + 9)
    assert memory(sonde, recording, "event,ip") == [f"memory: {n}" for n in range(1, 9)]


def test_unknown_packets_and_long_chunks(sonde):
    recording = start()
    later = b"\x21" + spe.word(0xB0, 0x999) + b"\x21\x98\xff\xff" + spe.word(0xF5, 2**64 - 1)
    trace = b"".join(
        operation(n, None)[:-1] + later + spe.word(0x71, 10 + n) for n in range(1, 3000)
    )
    recording.aux(trace)
    assert memory(sonde, recording, "event,weight,ip") == [
        f"memory: 55 {n:x}" for n in range(1, 3000)
    ]


def test_noise_and_a_cut_file_do_no_harm(sonde):
    recording = start()
    recording.aux(operation(0x10, 100) + random.Random(2).randbytes(200_000))
    for data in (recording.as_file(), recording.as_pipe()[:-100_000]):
        Path("perf.data").write_bytes(data)
        assert "memory: 10" in lines(sonde, "-i", "perf.data", "-F", "event,ip")
        sonde("c2c", "report", "-i", "perf.data")
