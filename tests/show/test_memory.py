"""mem and c2c: the tables against perf's, and the events against stand-ins for their CPUs."""

import os
import random
import re
import shutil

import pytest
from support import PROGRAMS, machines, perfdata, run
from support.machines import WEIGHT_STRUCT
from support.perfdata import ADDR, CALLCHAIN, CPU, DATA_SOURCE, PERIOD, PHYS_ADDR, WEIGHT, Recording

LOAD, STORE = 2, 4
NO_LEVEL, HIT, MISS, L1, FILL_BUFFER, L2, L3, RAM, FAR_RAM, _, FAR_CACHE, _, IO, UNCACHED = (
    1 << n for n in range(5, 19)
)
SNOOP_HIT, HITM, LOCKED, PEER, BLOCKED = 1 << 21, 1 << 23, 1 << 25, 1 << 39, 1 << 41
CONTENDED = LOAD | HIT | L3 | HITM
SOURCES = [
    *(LOAD | HIT | level for level in (L1 | LOCKED, FILL_BUFFER, L2 | BLOCKED, L3, IO, UNCACHED)),
    *(LOAD | HIT | level | snoop for level in (RAM, FAR_RAM) for snoop in (0, SNOOP_HIT)),
    *(LOAD | HIT | level | snoop for level in (L3, FAR_CACHE) for snoop in (SNOOP_HIT, HITM, PEER)),
    *(STORE | how for how in (HIT | L1, MISS | L1, NO_LEVEL, HIT | UNCACHED)),
    LOAD | MISS | L3,
    1,
]
NUMA_TOPOLOGY, MEM_TOPOLOGY = 14, 22


def start(fields=0):
    """Two nodes, each with two CPUs and a gigabyte."""
    recording = Recording(ADDR | CPU | PERIOD | WEIGHT | DATA_SOURCE | PHYS_ADDR | fields)
    recording.event(4, 0x1CD, "cpu/mem-loads,ldlat=30/P", mmap_data=1)
    recording.event(4, 0x82D0, "cpu/mem-stores/P")
    recording.features[perfdata.ARCH] = recording.string("x86_64")
    recording.features[perfdata.NRCPUS] = recording.pack("II", 4, 4)
    recording.features[NUMA_TOPOLOGY] = recording.pack("I", 2) + b"".join(
        recording.pack("IQQ", node, 9, 9) + recording.string(cpus)
        for node, cpus in enumerate(["0-1", "2-3"])
    )
    recording.features[MEM_TOPOLOGY] = recording.words(1, 1 << 30, 2, 0, 64, 64, 1, 1, 64, 64, 2)
    recording.comm(7, "app")
    recording.comm(7, "worker", tid=8)
    return recording


@pytest.fixture(scope="module")
def contended(program, new_dir):
    app = program(PROGRAMS / "traced.c", "-O1", "-no-pie")
    main = int(re.search(r"(\w+) T main", run("nm", app).stdout)[1], 16)
    recording, chance = start(CALLCHAIN), random.Random(3)
    recording.mmap(7, 0x401000, 0x1000, str(app), 0x1000, build_id="")
    recording.data(7, 0x800000, 0x10000)
    for time in range(10, 1500):
        source = chance.choice(SOURCES)
        address = chance.choice(
            [0, *(0x800000 + at for at in (0, 0, 8, 0x40, 0x78, 0x1000)), 0x900000]
        )
        if address and source & (IO | UNCACHED) or source == LOAD | MISS | L3:
            address = 0x802000  # perf leaves these out of a line's totals.
        physical = address and address + (chance.randrange(2) << 30) * (address == 0x801000)
        where = {"tid": chance.choice([7, 8]), "cpu": chance.randrange(4), "phys_addr": physical}
        where["stack"] = [main + chance.choice([0, 20]), main + 30]
        values = {
            "addr": address,
            "data_source": source,
            "weight": chance.choice([31, 101, 257, 997]),
        }
        recording.sample(time, None, 7, 2 if source & STORE else 1, **where, **values)
    return recording.save(new_dir() / "perf.data")


def comparable(text):
    """perf's PA cnt is how often the address changed, and its order of equal rows is chance."""
    text = re.sub(r"(?m)^([^x\n]*0x[0-9a-f]+ +(?:[\d,-]+|N/A)) +\d+", r"\1", text)
    blocks = re.sub(r" +", " ", re.sub(r"\.{3,}", "...", text)).split(" " + "-" * 70)
    return [blocks[0].splitlines(), *(sorted(block.splitlines()) for block in blocks[1:])]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--stats",
        "-d peer -N -g none",
        "-d lcl -NN -c tid,dso -g none",
        "-d rmt -c pid,iaddr --no-source --full-symbols -g none",
    ],
)
def test_c2c_tables_are_perfs(sonde, perf, contended, flags):
    words = ["c2c", "report", "-i", contended, "--stdio", *flags.split()]
    ours = sonde(*words).stdout
    assert re.search(r"Total Shared Cache Lines +: +4\n", ours)
    assert sum(comparable(ours), []) == sum(comparable(perf(*words).stdout), [])


def test_c2c_reads_a_pipe_alike(sonde, contended):
    piped = sonde("inject", "-i", contended, "-o", "-", text=False).stdout
    from_pipe = sonde("c2c", "report", input=piped, text=False).stdout.decode()
    assert from_pipe == sonde("c2c", "report", "-i", contended).stdout


@pytest.mark.parametrize(
    "flags",
    [
        "report --stdio -s local_weight,mem,sym,symbol_daddr,locked",
        "-t load report --stdio -s mem",
        "-D -x, -p --data-page-size report",
    ],
)
def test_mem_report_is_perfs(sonde, perf, contended, flags):
    def rows(tool):
        words = [*flags.split(), *([] if "-D" in flags else ["-g", "none"])]
        printed = tool("mem", "-i", contended, *words).stdout
        # With a symbol among its own keys, perf adds two empty columns.
        return sorted(
            line.rstrip(" -").split()
            for line in printed.splitlines()
            if line[:2] not in ("", "#", "# ")
        )

    assert len(rows(sonde)) > 10
    assert rows(sonde) == rows(perf)


@pytest.mark.parametrize("name", ["mem-weight-4.4.data", "mem-weight-struct-5.17.data"])
def test_the_corpus_reads_as_under_perf(sonde, perf, corpus, name):
    def both(*words):
        return [tool(*words, "-f", "-i", corpus / name).stdout for tool in (sonde, perf)]

    ours, theirs = both("c2c", "report", "--stats")
    # perf also rejects the kernel's access to a program's memory.
    unmapped = re.compile("No Page Map Rejects.*")
    assert unmapped.sub("", ours) == unmapped.sub("", theirs).replace("-nan%", " 0.0%")
    ours, theirs = both("mem", "-D", "-x,", "report")
    assert ours == theirs
    ours, theirs = (
        sorted(re.findall(r"^ +\d.*\S", t, re.M)) for t in both("mem", "report", "--stdio")
    )
    assert len(ours) == 14
    differing = [a for a, b in zip(ours, theirs, strict=True) if a.split() != b.split()]
    assert all(re.search(r"\[k\].*\[\.\]", row) for row in differing)


def listed_lines(sonde, recording, *flags):
    shown = sonde("c2c", "report", "-i", recording.save(), *flags).stdout
    table = shown.split("Shared Data Cache Line Table")[1].split("Pareto")[0]
    return [
        (row[1], int(row[5]))
        for row in map(str.split, table.splitlines())
        if row[1:] and row[0].isdigit()
    ]


def test_processes_share_a_line_only_through_a_shared_mapping(sonde):
    recording = start()
    for pid, base in (20, 0x10000), (21, 0x50000):
        recording.data(pid, base, 0x2000, "/dev/zero (deleted)", inode=5, shared=True)
        recording.data(pid, base + 0x2000, 0x1000, "/dev/zero (deleted)", inode=pid, shared=True)
        recording.data(pid, 0x90000, 0x1000)
        for address in (base + 0x1040, base + 0x2000, 0x90000, 0xFFFFFFFF80001000):
            recording.sample(5, pid=pid, addr=address, data_source=CONTENDED)
    found = listed_lines(sonde, recording)
    assert found[:2] == [("0x11040", 2), ("0xffffffff80001000", 2)]
    assert [count for _, count in found[2:]] == [1] * 4


def test_small_lines_and_pairs_of_lines(sonde):
    recording = start()
    for address in [0x1000] * 3000 + [0x1040]:
        recording.sample(5, addr=address, data_source=CONTENDED)
    assert listed_lines(sonde, recording) == [("0x1000", 3000)]
    assert listed_lines(sonde, recording, "--show-all") == [("0x1000", 3000), ("0x1040", 1)]
    assert listed_lines(sonde, recording, "--double-cl") == [("0x1000", 3001)]


def variables(sonde, app, shown):
    """The name that c2c gives at each address of `shown`, a run of `app`."""
    recording = start()
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", app).stdout)
    offset, linked, size = (int(number, 16) for number in segments[0])
    main = int(re.search(r"(\w+) T main", run("nm", app).stdout)[1], 16)
    begin = (shown["main"] - main + linked) & -4096
    recording.mmap(
        7, begin, (size + linked % 4096 + 4095) & -4096, str(app), offset & -4096, build_id=""
    )
    for name, address in shown.items():
        if name != "main":
            recording.sample(5, shown["main"], addr=address, data_source=CONTENDED)
    printed = sonde("c2c", "report", "-i", recording.save()).stdout
    return sorted(line.split()[-2] for line in printed.splitlines() if "[.] main" in line)


@pytest.mark.parametrize("compiler, flags", [("g++", "-gdwarf-4"), ("clang++", "-gdwarf-5")])
def test_c2c_names_variables_and_members(sonde, program, compiler, flags):
    app = program(PROGRAMS / "shared_data.cpp", "-w", flags, compiler=compiler)
    shown = {name: int(at, 16) for at, name in map(str.split, run(app).stdout.splitlines())}
    assert variables(sonde, app, shown) == sorted(shown.keys() - {"main"})
    run("strip", "--strip-debug", shutil.copy(app, "stripped"))
    assert "grid+0x54" in variables(sonde, os.path.abspath("stripped"), shown)


def test_a_recording_without_accesses_says_how_to_make_one(sonde):
    recording = Recording()
    recording.event(name="cpu-clock")
    recording.sample(5)
    recording.save()
    assert "'sonde c2c record'" in sonde.fails("c2c", "report")
    assert "'sonde mem record'" in sonde.fails("mem", "report")


def asked(machine):
    """Each hardware event once: its PMU, its config, its latency and whether it is precise."""
    events = [
        (r.pmu, r.attr.config, r.attr.config1, r.attr.precise_ip > 0) for r in machine.sampled
    ]
    return [event for event in dict.fromkeys(events) if event[0]]


LOADS, STORES = ("cpu", 0x1CD, 30, True), ("cpu", 0x82D0, 0, True)


@pytest.mark.parametrize(
    "machine, words, events",
    [
        (machines.ICE_LAKE, "mem record", [LOADS, STORES]),
        (machines.ICE_LAKE, "mem -t store record", [STORES]),
        (machines.ICE_LAKE, "c2c record -l 50 -e ldlat-loads", [("cpu", 0x1CD, 50, True)]),
        (machines.LINUX_5_10, "mem record -t load", [LOADS]),
        (machines.SAPPHIRE_RAPIDS, "c2c record", [("cpu", 0x8203, 0, True), LOADS, STORES]),
        (
            machines.HYBRID,
            "mem record",
            [(pmu, *event[1:]) for pmu in ("cpu_core", "cpu_atom") for event in (LOADS, STORES)],
        ),
        (machines.AMD_WITH_IBS, "c2c record", [("ibs_op", 0, 0, False)]),
        (machines.ARM_SPE, "mem record -t store", [("arm_spe_0", 1 | 1 << 34, 0, False)]),
    ],
    ids=lambda value: getattr(value, "name", None) or (value if isinstance(value, str) else ""),
)
def test_each_cpu_gets_its_events(on, machine, words, events):
    stand_in = on(machine)
    if machine is machines.AMD_WITH_IBS and os.geteuid():
        pytest.skip("kernel feature: IBS needs root")
    stand_in.sonde(*words.split(), "-N", "-o", "perf.data", "true")
    assert asked(stand_in) == events
    for request in filter(lambda request: request.pmu, stand_in.sampled):
        fields = request.attr.sample_type
        assert fields & ADDR and fields & DATA_SOURCE and fields & (WEIGHT | WEIGHT_STRUCT)
        assert fields & CPU or words.startswith("mem")
    assert any(request.attr.mmap_data for request in stand_in.opened)
    stand_in.sonde(words.split()[0], "report", "-i", "perf.data")


def test_records_options_follow_the_dashes(on, perf):
    machine = on(machines.ICE_LAKE)
    machine.sonde("c2c", "record", "-u", "--", "-g", "-k", "boot", "-o", "perf.data", "--", "true")
    attr = machine.sampled[0].attr
    assert attr.exclude_kernel and attr.clockid == 7
    assert attr.sample_type & CALLCHAIN and not attr.sample_type & perfdata.STACK_USER
    assert "Total records" in perf("c2c", "report", "--stats", "-i", "perf.data").stdout
    listed = machine.sonde("mem", "record", "-e", "list").stdout
    assert "ldlat-loads  : cpu/mem-loads,ldlat=30/P\n" in listed


@pytest.mark.parametrize(
    "flag, said", [("-tload", "only together"), ("--ldlat=9", "by latency"), ("-U", "leave out")]
)
def test_what_ibs_cannot_do_is_refused(on, flag, said):
    assert said in on(machines.AMD_WITH_IBS).sonde.fails("mem", "record", flag, "true")
