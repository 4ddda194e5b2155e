"""Recording hardware traces, on stand-ins that play given bytes into the AUX area."""

import os
import random
import re
import shlex
import struct
from pathlib import Path

import pytest
from support import PROGRAMS, ROOT, perfdata, run, spe
from support.machines import ARM_SPE, CORESIGHT, CPUS, INTEL_PT, Machine

PAGE = 4096
RECORD = ["record", "--no-buffering", "-N", "-o", "perf.data"]


@pytest.fixture(scope="module")
def traced(program):
    return program(PROGRAMS / "traced.c", "-O1", "-no-pie")


def stored(path="perf.data"):
    """Each chunk of a recording's trace, as (offset, bytes)."""
    data = Path(path).read_bytes()
    at, end = 16, len(data)
    if struct.unpack_from("Q", data, 8) != (16,):
        at, size = struct.unpack_from("QQ", data, 40)
        end = at + size
    chunks = []
    while at < end:
        kind, _, size = struct.unpack_from("IHH", data, at)
        if kind == perfdata.AUXTRACE:
            length, offset = struct.unpack_from("QQ", data, at + 8)
            chunks.append((offset, data[at + size : at + size + length]))
            size += length
        elif kind == perfdata.PIPE_TRACING_DATA:
            size += struct.unpack_from("I", data, at + 8)[0]
        at += size
    return chunks


def dump(perf, path):
    """Through a real pipe where it has that format: perf 6.1 misreads such a trace in a file."""
    data = Path(path).read_bytes()
    if data[8] == 16:
        result = perf("report", "-D", "-i", "-", input=data, text=False, check=False)
    else:
        result = perf("report", "-D", "-f", "-i", path, text=False, check=False)
    return result.stdout.decode(errors="replace")


def packets(text):
    return re.findall(r"^(?:\.  [0-9a-f]{8}: .*|\tIdx:.*)", text, re.MULTILINE)


def described(text):
    """The lines of the AUXTRACE_INFO record, of the first CPU."""
    lines = re.search(r"AUXTRACE_INFO type.*\n((?:[ \t].*\n)+)", text)[1].splitlines()
    return dict(re.split(r"\s{2,}", line.strip() + "  ", maxsplit=2)[:2] for line in lines[::-1])


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


def test_the_corpus_pt_trace_shows_the_same_packets(on, perf, corpus, traced):
    original = corpus / "pipe-intelpt-4.14.data"
    chunks = [data for _, data in stored(original)]
    machine = on(INTEL_PT)
    padding = bytes(32 * PAGE - 1000)  # So the first chunk crosses the end of the area.
    machine.sonde(*RECORD, "-e", "intel_pt//", "-m,32", *machine.playing(traced, padding, *chunks))
    ours, theirs = dump(perf, "perf.data"), dump(perf, original)
    assert len(packets(theirs)) > 10000
    assert packets(ours.split("Trace data: size", 2)[2]) == packets(theirs)
    differing = {k for k, v in described(theirs).items() if described(ours)[k] != v}
    assert differing == {"Time Shift", "Time Muliplier", "Time Zero", "Have sched_switch"}


def test_the_corpus_etm_trace_shows_the_same_packets(on, perf, corpus, traced):
    original = corpus / "simpleperf-etm.data"
    ((_, trace),) = stored(original)
    machine = on(CORESIGHT)
    command = machine.playing(traced, bytes(2 * PAGE - 128), trace)
    machine.sonde(*RECORD, "-e", "cs_etm/timestamp=0/", "-m,2", *command)
    assert stored()[1] == (2 * PAGE - 128, trace)
    theirs = dump(perf, original)
    assert len(packets(theirs)) > 20
    ours = described(dump(perf, "perf.data"))
    assert {k for k, v in described(theirs).items() if ours[k] != v} <= {"PMU type/num cpus"}
    # The trace is that of CPU 7, whose frames carry its id. This machine has no such CPU.
    data, own = Path("perf.data").read_bytes(), struct.pack("3Q", 7, 0x40, 0x10 + 2 * CPUS[0])
    Path("perf.data").write_bytes(data.replace(own, struct.pack("3Q", 7, 0x40, 0x1E)))
    ours, theirs = (re.sub(r"Idx:\d+", "Idx:", text) for text in (dump(perf, "perf.data"), theirs))
    assert packets(ours) == packets(theirs)


@pytest.mark.parametrize("how", ["file", "pipe", "--per-thread", "second event"])
def test_every_byte_arrives_across_the_end_of_the_area(on, perf, traced, how):
    machine = on(INTEL_PT)
    # Mostly padding, which perf prints quickly.
    sizes = 8, 100_000, 32 * PAGE, 70_001, 64
    chunks = [b"".join(noise(8, n) + bytes(500) for n in range(300))[:size] for size in sizes]
    words = {"pipe": ["-o", "-"], "--per-thread": [how], "second event": ["-e", "cpu-clock"]}
    command = machine.playing(traced, *chunks, area="any" if how == "--per-thread" else CPUS[0])
    words = [*RECORD, *words.get(how, []), "-e", "intel_pt//u", "-m", "64,128K", *command]
    result = machine.sonde(*words, text=False)
    if how == "pipe":
        Path("perf.data").write_bytes(result.stdout)
    offsets = [sum(map(len, chunks[:n])) for n in range(len(chunks))]
    assert stored() == list(zip(offsets, map(perfdata.padded, chunks), strict=True))
    assert len(re.findall("PERF_RECORD_AUXTRACE size", dump(perf, "perf.data"))) == len(chunks)
    assert "perf can decode it" in machine.sonde("report", "-i", "perf.data", "--stdio").stderr


def test_perf_follows_a_pt_trace_through_the_recorded_program(on, perf, traced):
    main = symbols(traced)["main"]
    # PSB, TSC, a PAD, MODE.Exec and PSBEND; then TIP.PGE at main, and FUP with TIP.PGD there.

    sync = b"\x02\x82" * 8 + b"\x19TIMENOW!" + b"\x99\x01\x02\x23"
    trace = (
        sync + b"\x71" + main.to_bytes(6, "little") + b"\x7d" + main.to_bytes(6, "little") + b"\1"
    )
    machine = on(INTEL_PT)
    machine.sonde(*RECORD, "-e", "intel_pt/mtc=0/u", *machine.playing(traced, trace))
    shown = perf("script", "-i", "perf.data", "--itrace=be", "-F", "comm,ip,sym,addr").stdout
    assert re.search(rf"traced .*\b{main:x} main", shown)


def test_what_is_asked_of_pt(on, traced):
    machine = on(INTEL_PT)
    machine.sonde(*RECORD, "-g", "-F", "99", "-e", "intel_pt/cyc,psb_period=5/u", "true")
    trace = next(request.attr for request in machine.opened if request.pmu)
    terms = 1 | 1 << 1 | 1 << 9 | 1 << 10 | 1 << 13 | 3 << 14 | 5 << 24
    assert (trace.config, trace.period, trace.aux_watermark) == (terms, 1, 1 << 20)
    assert not trace.sample_type & perfdata.CALLCHAIN and not trace.context_switch
    assert any(request.attr.context_switch for request in machine.opened)
    assert not any(request.attr.use_clockid for request in machine.opened if request.pid)


def test_what_is_asked_of_coresight(on):
    machine = on(CORESIGHT)
    machine.sonde(*RECORD, "-e", "cs_etm/@tmc_etr0/u", "true")
    trace = next(request.attr for request in machine.opened if request.pmu)
    assert (trace.config, trace.config2) == (1 << 14 | 1 << 28, 0x9BC2A1F4)
    assert "no sink called 'none'" in machine.sonde.fails("record", "-e", "cs_etm/@none/", "true")


def test_each_file_of_a_series_describes_its_trace(on, perf, traced):
    machine = on(INTEL_PT)
    Path("script").write_text(f"""{shlex.join(machine.playing(traced, b"the 1st."))}
        kill -USR2 $PPID
        until ls perf.data.*; do sleep 0.01; done
        {shlex.join(machine.playing(traced, b"the 2nd."))}""")
    machine.sonde(*RECORD, "-e", "intel_pt//", "--switch-output", "sh", "script")
    files = sorted(Path().glob("perf.data.*"))
    assert [stored(file) for file in files] == [[(0, b"the 1st.")], [(8, b"the 2nd.")]]
    assert all(packets(dump(perf, file)) for file in files)


def test_a_full_area_is_told_of_and_the_trace_goes_on(on, traced):
    machine = on(INTEL_PT)
    command = machine.playing(traced, noise(3 * PAGE), b"and more")
    said = machine.sonde(*RECORD, "-e", "intel_pt//", "-m,2", *command).stderr
    assert "was full 1 time" in said
    assert stored() == [(0, noise(3 * PAGE)[: 2 * PAGE]), (2 * PAGE, b"and more")]


@pytest.mark.parametrize("flag, kept", [("-S", 4 * PAGE), ("-Se0x1000", PAGE)])
def test_snapshots_hold_the_latest_bytes(on, traced, flag, kept):
    machine = on(INTEL_PT)
    first, second = b"snapshot" + noise(792), noise(9 * PAGE + 80)
    script = f"""{shlex.join(machine.playing(traced, first))}
        kill -USR2 $PPID
        until grep -qa snapshot perf.data; do sleep 0.01; done
        {shlex.join(machine.playing(traced, second))}"""
    Path("script").write_text(script)
    machine.sonde(*RECORD, "-e", "intel_pt//", "-m,4", flag, "sh", "script")
    assert [data for _, data in stored()] == [first, second[-kept:]]


def symbols(binary):
    lines = map(str.split, run("nm", binary).stdout.splitlines())
    return {line[2]: int(line[0], 16) for line in lines if line[2:]}


@pytest.mark.parametrize("user", ["root", "nobody"])
def test_c2c_on_arm_from_the_ring_to_the_member(on, perf, traced, user):
    at, machine = symbols(traced), on(ARM_SPE)
    tool = machine.sonde if user == "root" else machine.sonde.unprivileged()
    accesses = [(spe.LOAD, 20, {"source": spe.FROM_PEER}), (spe.STORE, 0, {})] * 50
    trace = b"".join(
        spe.operation(at["main"], spe.NOW, k, at["counters"] + o, **m) for k, o, m in accesses
    )
    tool("c2c", *RECORD, "-m,2", *machine.playing(traced, trace, trace))
    asked = next(request.attr for request in machine.opened if request.pmu)
    sees_physical = machine.opened[-1].uid == 0
    assert (asked.config, asked.config2, asked.period) == (
        1 | sees_physical << 1 | 3 << 33,
        30,
        1024,
    )

    fields = ["-f", "-i", "perf.data", "-F", "comm,tid,time,event,ip,sym", "--ns"]
    lines = [
        [line.split() for line in t("script", *fields).stdout.splitlines()] for t in (tool, perf)
    ]
    assert lines[0] == lines[1]
    assert [line[0::5] for line in lines[0] if line[3] == "memory:"] == [["traced", "main"]] * 200
    assert "200  of event 'memory'" in tool("mem", "report", "-i", "perf.data").stdout
    shown = tool("c2c", "report", "-i", "perf.data", "-d", "peer").stdout
    assert re.search(r"Total records +: +200\n", shown)
    assert re.search(r"traced\.c:\d+ +counters\.by_kind\[1\]\.misses ", shown)
    assert re.search(r"traced\.c:\d+ +counters\.requests ", shown)


def test_the_library_reads_the_same_areas(on, program, build_dir, traced):
    flags = [f"-I{ROOT}/include", f"-L{build_dir}", "-lsonde", f"-Wl,-rpath,{build_dir}"]
    if b"__asan_init" in (build_dir / "libsonde.so").read_bytes():
        flags.append("-fsanitize=address,undefined")
    machine, chunks = on(INTEL_PT), [noise(100_000), noise(90_001, 2)]
    reader = [*machine.sonde.argv[:-1], program(PROGRAMS / "library_aux.c", *flags)]
    assert run(*reader, *machine.playing(traced, *chunks), text=False).stdout == b"".join(chunks)


@pytest.mark.parametrize(
    "words, said",
    [
        ("record -e intel_pt// -k mono", "kernel's own clock"),
        ("record -e intel_pt// -z", "cannot be recorded with -z"),
        ("record -e intel_pt// --wall", "cannot be recorded with"),
        ("record -e intel_pt// --overwrite", "-S keeps"),
        ("record -e intel_pt// -m,2 -S1M", "larger than the AUX area"),
        ("record -e intel_pt// -m,0", "from one page"),
        ("record -e intel_pt// --runtimes=on", "managed languages"),
        ("top --stdio -e intel_pt// -p", "only 'sonde record'"),
    ],
)
def test_what_does_not_go_with_a_trace(on, words, said):
    last = os.getpid() if words.endswith("-p") else "true"
    assert said in on(INTEL_PT).sonde.fails(*words.split(), last)


@pytest.mark.parametrize(
    "words, missing",
    [
        ("record -e intel_pt//u", "Intel Processor Trace"),
        ("record -e arm_spe//", "Statistical Profiling Extension"),
        ("record -e cs_etm//", "CoreSight"),
        ("mem record", "Intel's PEBS, AMD's IBS or Arm's SPE"),
        ("c2c record", "Intel's PEBS, AMD's IBS or Arm's SPE"),
    ],
)
def test_one_sentence_says_what_a_machine_lacks(on, words, missing):
    (sentence,) = on(Machine("virtual")).sonde.fails(*words.split(), "true").splitlines()
    assert missing in sentence
    assert not Path("perf.data").exists()
