"""script, evlist, buildid-list and the header against perf itself, line by line."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import PROGRAMS
from support.perfdata import Recording

CLOCK = "-e cpu-clock:u -c 1000000"
RECORDINGS = {
    "flat": CLOCK,
    "chains": f"{CLOCK} -g",
    "dwarf": f"{CLOCK} --call-graph dwarf",
    "zstd": f"{CLOCK} -g -z",
    "threads": f"{CLOCK} --threads",
    "ids": f"{CLOCK} --buildid-mmap",
    "group": "-e {cpu-clock,task-clock}:Su -c 1000000",
    "rich": "-e cpu-clock:u,task-clock:u -c 1000000 -d -W -I --user-regs=sp --sample-cpu "
    "--data-page-size --code-page-size --switch-events -k monotonic",
    "traced": "-e sched:sched_switch,sched:sched_process_fork,raw_syscalls:*,kmem:kmalloc",
}
SIDE = "--show-mmap-events --show-task-events --show-switch-events --show-lost-events"
MATRIX = [
    *((name, "") for name in RECORDINGS if name != "dwarf"),
    *((name, SIDE) for name in ("flat", "chains", "ids", "rich")),
    ("flat", "-F comm,pid,tid,time,misc,event --ns"),
    ("flat", "-F +pid,-period --reltime"),
    ("flat", "-F ip,sym --deltatime"),
    ("flat", "-F hw:comm -F sw:time,ip,dso"),
    ("flat", "-S compute -F +srcline,+insn,+insnlen"),
    ("flat", "--dsos forked_work --comms forked_work -F +srcline --full-source-path"),
    ("flat", "--time 50%/2"),
    ("chains", "-G"),
    ("chains", "-F comm,tid,ip --max-stack 2"),
    ("chains", "--stop-bt main -F ip,sym,dso"),
    ("dwarf", "-S compute --no-inline"),
    ("dwarf", "-S compute --max-stack 3"),
    ("dwarf", "-S compute --max-stack 3 -F +srcline"),
    ("rich", "-F +addr,+data_src,+weight,+iregs,+uregs,+tod,+data_page_size,+code_page_size"),
    ("rich", "-C 0 -L"),
    ("rich", "--switch-on task-clock:u --switch-off cpu-clock:u --show-on-off-events"),
    ("rich", "--header -I"),
    ("traced", "-F trace:pid,event,trace"),
    ("traced", "-F +period,+ip,+sym"),
]


@pytest.fixture(scope="module")
def recorded(perf, program, new_dir):
    binary = program(PROGRAMS / "forked_work.c", "-O1", "-fno-omit-frame-pointer")

    @functools.cache
    def record(name):
        if name == "traced" and os.geteuid():
            pytest.skip("kernel feature: tracepoints need root")
        path = new_dir() / name
        perf("record", "-q", "-N", "-o", path, *RECORDINGS[name].split(), binary)
        return path

    return record


def lines_of(result):
    """Without the names of PLT entries, which perf gets wrong."""
    return re.sub(r"\S*@plt\S*", "PLT", result.stdout).splitlines()


def assert_same(sonde, perf, *args, **options):
    expected = lines_of(perf(*args, **options))
    assert lines_of(sonde(*args, **options)) == expected
    return expected


@pytest.mark.parametrize("name, flags", MATRIX)
def test_script_prints_what_perf_prints(sonde, perf, recorded, name, flags):
    lines = assert_same(sonde, perf, "script", "-i", recorded(name), *flags.split())
    assert lines or "-C 0" in flags


@pytest.mark.parametrize(
    "name, command",
    [
        ("rich", "evlist -v"),
        ("rich", "evlist -F"),
        ("group", "evlist -g"),
        ("traced", "evlist --trace-fields"),
        ("flat", "buildid-list"),
        ("flat", "buildid-list -H"),
        ("ids", "buildid-list"),
        ("group", "report --stats"),
        ("zstd", "report --stats"),
        ("group", "report --header-only"),
    ],
)
def test_listings_are_perfs(sonde, perf, recorded, name, command):
    assert assert_same(sonde, perf, *command.split(), "-i", recorded(name))


def test_build_ids_of_a_program_and_of_the_kernel(sonde, perf):
    assert assert_same(sonde, perf, "buildid-list", "-i", sonde.path)
    assert assert_same(sonde, perf, "buildid-list", "-k")


def test_dump_decodes_as_perf_does(sonde, perf, recorded):
    def decoded(tool):
        blocks = tool("report", "-D", "-i", recorded("rich")).stdout.split("\n\n")
        return [
            b.strip() for b in blocks if re.search(r"PERF_RECORD_(SAMPLE|MMAP|COMM|FORK|SWITCH)", b)
        ]

    assert decoded(sonde) == decoded(perf) != []


@pytest.mark.parametrize("flags", ["-o perf.data", "-z -o perf.data", "-o -", "-z -o -"])
def test_perf_prints_the_same_of_sondes_own_recordings(sonde, perf, program, flags):
    binary = program(PROGRAMS / "forked_work.c", "-O1")
    events = ["-e", "cpu-clock:u,task-clock:u", "-g"]
    made = sonde("record", *events, *flags.split(), binary, text=False)
    if flags.endswith("-"):
        Path("perf.data").write_bytes(made.stdout)
    texts = []
    for tool in (sonde, perf):
        with subprocess.Popen(["cat", "perf.data"], stdout=subprocess.PIPE) as cat:
            source = "-" if flags.endswith("-") else "perf.data"
            options = ["-S", "compute", "-i", source]
            texts.append(lines_of(tool("script", *options, stdin=cat.stdout)))
    assert texts[0] == texts[1] and "task-clock:u" in "".join(texts[0])


def test_inline_expands_stored_chains_when_asked(sonde, recorded):
    text = sonde("script", "-i", recorded("chains"), "--inline", "-F", "ip,sym").stdout
    assert re.search(r" inlined \(inlined\)\n\t +\w+ compute\n", text)


def test_dsoff_is_the_offset_in_the_file(sonde, recorded):
    arguments = ["script", "-i", recorded("chains"), "-S", "compute", "-F", "ip,dsoff"]
    frames = re.findall(r"\t +(\w+) \(\S+\+0x(\w+)\)", sonde(*arguments).stdout)
    assert frames and all(shown == offset for shown, offset in frames)


@pytest.mark.parametrize(
    "flags, words",
    [
        ("-F +addr", "event do not have ADDR attribute set. Cannot print 'addr' field."),
        ("-F +cpu", "--sample-cpu"),
        ("-F +tod", "-k monotonic"),
        ("-F perid", "period"),
        ("-F comm,+pid", "mixes"),
        ("-F ip,symoff", "needs the field sym"),
        ("-F soft:comm", "unknown kind of event"),
        ("-F +flags", "hardware trace"),
        ("--dlfilter x.so", "no filters"),
        ("-d libc.so.6", "--dsos"),
        ("--switch-on cpu-clock", "cpu-clock:u"),
    ],
)
def test_what_cannot_be_printed_is_refused(sonde, recorded, flags, words):
    assert words in sonde.fails("script", "-i", recorded("flat"), *flags.split())


def test_hostile_names_stay_on_their_line(sonde):
    recording = Recording()
    recording.event()
    recording.comm(7, b"a\nb\x1b[2J\xff")
    recording.mmap(7, 0x1000, 0x1000, b"/lib\n\x1b]0;x\x07")
    recording.sample(2)
    recording.save()
    lines = sonde("script", *SIDE.split()).stdout.split("\n")
    assert len(lines) == 4 and all(line.isprintable() and line.isascii() for line in lines)
