"""Made-up recordings, as other CPUs, other kernels and newer perfs write them."""

import json
import re
import struct
from pathlib import Path

import pytest
from support import PROGRAMS, perfdata
from support.binaries import BASE, build_id, file_offsets, symbols
from support.perfdata import (
    BRANCH_STACK,
    CALLCHAIN,
    DEFERRED_CONTEXT,
    KERNEL,
    KERNEL_CONTEXT,
    PERIOD,
    RAW,
    REGS_USER,
    STACK_USER,
    USER_CONTEXT,
    Recording,
)
from support.stack_text import names, user_stacks

IN_KERNEL = 0xFFFFFFFF81000000
STACK = 0x7000_0000
THREAD_MAP, STAT, STAT_ROUND, EVENT_UPDATE = 73, 76, 77, 78
HAS_COUNTS = 19  # A feature.


def mapped(recording, binary, base=BASE, pid=7):
    """Map the binary, and return the address of each of its functions."""
    recording.comm(pid, "app")
    recording.mmap(pid, base, 1 << 20, binary, build_id=build_id(binary))
    starts = {name: start for name, (start, _) in symbols(binary).items()}
    offsets = file_offsets(binary, starts.values())
    return {name: base + offset for name, offset in zip(starts, offsets, strict=True)}


def stacks(sonde):
    return [names(stack) for stack in user_stacks(sonde)]


def folded(sonde, *options, **how):
    lines = sonde("export", *options, **how).stdout.splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


@pytest.mark.parametrize(("frame_pointer", "rest"), [(STACK + 64, ["[truncated]"]), (0, [])])
def test_a_zero_for_a_return_address_is_no_root_by_itself(sonde, leaf, frame_pointer, rest):
    recording = Recording(CALLCHAIN | REGS_USER | STACK_USER)
    recording.event(sample_regs_user=0b111 << 6, sample_stack_user=64, precise_ip=2)
    ip = mapped(recording, leaf)["leaf"]
    recording.sample(
        2, ip, callchain=[], user_regs=[frame_pointer, STACK, ip], user_stack=bytes(64)
    )
    recording.save()
    assert stacks(sonde) == [["leaf", *rest]]


@pytest.fixture
def arm64(program):
    """arm64(fields, base, **attr) gives a recording of that machine, and its functions."""
    flags = ["--target=aarch64-linux-gnu", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id=sha1"]
    binary = program(PROGRAMS / "unwind/arm64_frames.S", *flags, "-static", compiler="clang")

    def start(fields, base, **attr):
        recording = Recording(CALLCHAIN | REGS_USER | fields)
        recording.features[perfdata.ARCH] = recording.string("aarch64")
        recording.event(**attr)
        return recording, mapped(recording, binary, base)

    return start


def test_arm64_frame_pointers_keep_the_caller_of_a_leaf(sonde, arm64):
    recording, at = arm64(0, BASE, sample_regs_user=1 << 30)
    link, root = at["caller"] + 12, at["_start"] + 4
    recording.sample(2, stack=[at["leaf"] + 4, root], user_regs=[link])
    recording.sample(3, stack=[at["caller"] + 12, root], user_regs=[link])
    recording.save()
    assert stacks(sonde) == [["leaf", "caller", "_start"], ["caller", "_start"]]


@pytest.mark.parametrize("bits", [39, 48])
@pytest.mark.parametrize("function", ["leaf", "leaf_without_cfi"])
def test_arm64_signatures_start_where_addresses_end(sonde, arm64, bits, function):
    attr = {"sample_regs_user": 0b1111 << 29, "sample_stack_user": 16}
    recording, at = arm64(STACK_USER, 0x7F << (bits - 7), **attr)
    signature, pc = 0x55 << bits, at[function] + 4
    registers = [STACK, at["caller"] + 12 | signature, STACK, pc]
    stack = recording.words(0, at["_start"] + 4 | signature)
    recording.sample(2, pc, callchain=[], user_regs=registers, user_stack=stack)
    recording.save()
    assert stacks(sonde) == [[function, "caller", "_start"]]


@pytest.mark.parametrize("within", [4, 8, 12, 16])
def test_arm64_lazy_binding_has_pushed_the_link_register(sonde, arm64, within):
    recording, at = arm64(STACK_USER, BASE, sample_regs_user=0b1111 << 29, sample_stack_user=32)
    link, pc = at["caller"] + 12, at["first_plt_entry"] + within
    stack = recording.words(0, link, 0, at["_start"] + 4)
    recording.sample(2, pc, callchain=[], user_regs=[STACK + 16, link, STACK, pc], user_stack=stack)
    recording.save()
    assert stacks(sonde) == [["first_plt_entry", "caller", "_start"]]


def test_arm64_lazy_binding_has_its_caller_once(sonde, arm64):
    recording, at = arm64(STACK_USER, BASE, sample_regs_user=0b1111 << 29, sample_stack_user=64)
    binder, link = at["lazy_binder"], at["caller"] + 12
    words = [0, 0, 0, 0, 0, link, 0, at["_start"] + 4]
    places = [(binder + 4 * i, link, top) for i, top in enumerate([4, 4, 0, 0, 4, 6])]
    for time, (pc, register, top) in enumerate([*places, (at["leaf"], binder + 12, 0)], 2):
        registers = [STACK + 48, register, STACK + 8 * top, pc]
        stack = recording.words(*words[top:], *[0] * top)
        recording.sample(time, pc, callchain=[], user_regs=registers, user_stack=stack)
    recording.save()
    whole = ["lazy_binder", "caller", "_start"]
    assert stacks(sonde) == [*[whole] * 6, ["leaf", *whole]]


@pytest.mark.parametrize("hybrid", [False, True])
def test_a_full_branch_stack_of_sixteen_is_cut(sonde, leaf, hybrid):
    recording = Recording(CALLCHAIN | BRANCH_STACK)
    recording.event(perfdata.HARDWARE, branch_sample_type=1 | 1 << 11)
    words = map(recording.string, ["max_precise", "3", "branches", "16"])
    capabilities = recording.pack("I", 2) + b"".join(words)
    if hybrid:
        named = capabilities + recording.string("cpu_core")
        recording.features[perfdata.PMU_CAPS] = recording.pack("I", 1) + named
    else:
        recording.features[perfdata.CPU_PMU_CAPS] = capabilities
    at = mapped(recording, leaf)
    for depth in 15, 16:
        recording.sample(depth, at["leaf"], branches=[(at["main"], at["leaf"], 0)] * depth)
    recording.save()
    assert stacks(sonde) == [["leaf", *["main"] * 15], ["leaf", *["main"] * 16, "[truncated]"]]


def test_waits_in_the_raw_data_of_bpf_output(sonde, leaf):
    recording = Recording(PERIOD)
    waits = recording.event(config=10, name="offcpu-time", fields=RAW)
    at = mapped(recording, leaf)
    raw = struct.pack("<ii6Q", 7, 7, 5000, 3, USER_CONTEXT, at["leaf"], at["main"] + 1, 0)
    recording.sample(9000, IN_KERNEL, 99, waits, mode=KERNEL, period=0, raw=raw)
    recording.sample(9001, IN_KERNEL, 99, waits, mode=KERNEL, period=0, raw=raw[:20])
    recording.save()
    assert folded(sonde) == {"app;main;leaf": 5000}
    assert stacks(sonde) == [["leaf", "main"]]
    assert "skipped 1 records" in sonde("report", "--stdio").stderr


@pytest.mark.parametrize("order", "<>")
def test_deferred_chains_are_joined(sonde, leaf, order):
    recording = Recording(CALLCHAIN | PERIOD, order)
    recording.event(defer_callchain=1, defer_output=1)
    at = mapped(recording, leaf)
    recording.comm(7, "app", tid=8)

    def sample(time, tid, cookie, period):
        chain = [KERNEL_CONTEXT, IN_KERNEL, DEFERRED_CONTEXT, cookie]
        recording.sample(time, IN_KERNEL, tid=tid, mode=KERNEL, callchain=chain, period=period)

    def user_part(time, tid, cookie, function):
        body = recording.words(cookie, 2, at[function], at["main"] + 1)
        recording.side(perfdata.CALLCHAIN_DEFERRED, body, 7, tid=tid, time=time)
        recording.end_round()

    sample(10, 7, 0xC0, 1)
    sample(11, 8, 0xC0, 2)
    sample(12, 7, 0xC0, 4)
    user_part(13, 8, 0xC0, "light")
    sample(14, 8, 0xC0, 8)
    sample(15, 8, 0xC1, 16)
    user_part(16, 7, 0xC0, "heavy")
    recording.save()
    heavy, light = ["heavy", "main"], ["light", "main"]
    assert stacks(sonde) == [heavy, light, heavy, light, ["[truncated]"]]
    weights = {"main;heavy": 5, "main;light": 10, "[truncated]": 16}
    expected = {f"app;{stack};[unknown]": weight for stack, weight in weights.items()}
    assert folded(sonde) == expected
    piped = sonde("export", "-i", "-", input=recording.as_pipe(), text=False).stdout.decode()
    assert piped == sonde("export").stdout


def test_a_build_id_flag_left_by_another_profiler_is_ignored(sonde, leaf):
    recording = Recording(CALLCHAIN)
    recording.event(mmap2=1)
    at = mapped(recording, leaf)
    recording.records.pop()
    first_disk, flagged = (8, 1), perfdata.USER | 1 << 14
    body = recording.pack(
        "ii3QIIQQII", 7, 7, BASE, 1 << 20, 0, *first_disk, leaf.stat().st_ino, 77, 5, 2
    )
    recording.side(perfdata.MMAP2, body + perfdata.terminated(leaf), 7, misc=flagged)
    recording.sample(2, at["leaf"])
    recording.save()
    assert stacks(sonde) == [["leaf"]]


def test_a_record_that_another_profiler_lengthened_keeps_its_time(sonde):
    recording = Recording()
    recording.event(ksymbol=1, bpf_event=1)
    symbol = recording.pack("QIHH", IN_KERNEL, 64, 1, 0) + perfdata.terminated("bpf_prog_1_filter")
    recording.side(perfdata.KSYMBOL, symbol, 7, time=10)
    stale = recording.words(*[1 << 60] * 3)
    recording.record(perfdata.KSYMBOL, recording.records.pop()[8:] + stale)
    recording.sample(20, IN_KERNEL + 8, mode=KERNEL)
    recording.save()
    assert "bpf_prog_1_filter" in sonde("script", "-F", "ip,sym").stdout


@pytest.fixture
def hybrid(leaf):
    recording = Recording(PERIOD)
    atom = recording.event(perfdata.HARDWARE, 10 << 32, "cpu_atom/cycles/P")
    core = recording.event(perfdata.HARDWARE, 4 << 32, "cpu_core/cycles/P")
    at = mapped(recording, leaf)
    recording.sample(2, at["light"], event=atom, period=1000)
    recording.sample(3, at["heavy"], event=core, period=3000)
    recording.save()


def test_the_kinds_of_core_add_up(sonde, hybrid):
    assert folded(sonde) == folded(sonde, "-e", "cycles") == {"app;light": 1000, "app;heavy": 3000}
    assert folded(sonde, "-e", "cpu_atom/cycles/P") == {"app;light": 1000}
    sonde("flame", "-o", "flame.svg")
    assert all(f">{name}<" in Path("flame.svg").read_text() for name in ("light", "heavy"))
    assert sonde("report", "--stdio").stdout.count("# Samples: 1 ") == 2
    assert "# Samples: 2 " in sonde("report", "--stdio", "--event", "cycles").stdout


def test_firefox_is_not_told_that_cycles_are_samples(sonde, hybrid):
    thread = json.loads(sonde("export", "--format", "firefox").stdout)["threads"][0]
    assert thread["samples"]["weight"] == [0.5, 1.5]


def test_one_long_period_among_short_ones_is_noise(sonde, leaf):
    for path, last_period in ("old.data", 10**6), ("new.data", 3 * 10**6):
        recording = Recording(PERIOD)
        recording.event(perfdata.HARDWARE, name="cycles")
        ip = mapped(recording, leaf)["leaf"]
        for time, period in enumerate([1] * 99 + [last_period], 2):
            recording.sample(time, ip, period=period)
        recording.save(path)
    compared = sonde("diff", "--json", "old.data", "new.data").stdout
    assert re.findall(r'"significant": ?(\w+)', compared)
    assert not re.search(r'"significant": ?true', compared)


def test_a_count_of_an_event_that_was_never_opened_replaces_none(sonde):
    recording = Recording()
    faults = recording.event(config=2, name="page-faults")
    recording.event(2**32 - 2, 1, "duration_time")
    recording.record(THREAD_MAP, recording.words(1, 7, 0, 0))
    recording.record(EVENT_UPDATE, recording.words(0, 0) + perfdata.terminated("ns"))
    for identity, count in (faults, 308), (0, 0):
        recording.record(STAT, recording.pack("Qii3Q", identity, -1, 0, count, 1, 1))
    recording.record(STAT_ROUND, recording.words(1, 10**6))
    recording.features[HAS_COUNTS] = b""
    recording.save()
    assert sonde("stat", "report", "-x;", "-i", "perf.data").stderr.startswith("308;;page-faults;")
