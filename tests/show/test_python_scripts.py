"""script -s and -g. perf and the scripts that it ships are run as black boxes."""

import ast
import errno
import json
import os
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest
from support import CASES, perfdata
from support.machines import FORMAT_LOST
from support.perfdata import CALLCHAIN, CPU, PERIOD, Recording

SHIPPED = Path("/usr/lib/perf-core/scripts/python")
IMPORTS = """import os, sys
sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")
from perf_trace_context import *
from Core import *
from Util import *
"""
FUTEX = {"int __syscall_nr": "i", "u32 * uaddr": "Q", "int op": "Q", "u32 val": "Q"}
FUTEX |= {"const void * utime": "Q", "u32 * uaddr2": "Q", "u32 val3": "Q"}


def script(text, name="s.py"):
    Path(name).write_text(IMPORTS + text)
    return name


@pytest.fixture(scope="module")
def app(program):
    return program(CASES / "fp-leaf-caller/main.c", "-O1", "-no-pie")


@pytest.fixture(scope="module")
def traced(app, new_dir):
    """System calls, futexes, memory and samples of two threads, with stacks."""
    recording = Recording(CPU | PERIOD | CALLCHAIN)
    recording.features[perfdata.ARCH] = recording.string("x86_64")
    # Without this, perf gives scripts a tuple with a null pointer in it.
    tracepoint = partial(recording.tracepoint, read_format=FORMAT_LOST)
    enter = tracepoint("raw_syscalls:sys_enter", {"long id": "q", "unsigned long args[6]": "6Q"})
    leave = tracepoint("raw_syscalls:sys_exit", {"long id": "q", "long ret": "q"})
    wait = tracepoint("syscalls:sys_enter_futex", FUTEX)
    woken = tracepoint("syscalls:sys_exit_futex", {"int __syscall_nr": "i", "long ret": "q"})
    named = tracepoint(
        "demo:named",
        {"int node": "i", "unsigned flags": "I", "int kind": "i", "char who[8]": "8s"}
        | {"__data_loc char[] path": "I"},
        '"%d %s %s", REC->node, __print_flags(REC->flags, "|", {4, "C"}, {1, "A"}, {6, "BC"}), '
        '__print_symbolic(REC->kind, {0, "zero"}, {2, "two"})',
    )
    clock = recording.event(name="cpu-clock", read_format=FORMAT_LOST)
    recording.comm(7, "app")
    recording.comm(7, "worker", tid=8)
    recording.mmap(7, 0x401000, 0x1000, str(app), 0x1000, build_id="")
    code = subprocess.check_output(["nm", app], text=True).splitlines()
    main = next(int(line.split()[0], 16) for line in code if line.endswith(" main"))
    for n in range(24):
        time, where = 10**9 + n * 7000, {"tid": 7 + n % 2, "cpu": n % 2, "stack": [main + 4, 0x10]}
        calls = [
            (enter, {"id": n % 5, "args": [n, 2]}),
            (leave, {"id": n % 5, "ret": -errno.ENOENT - n % 3 if n % 4 == 0 else n}),
            (wait, {"uaddr": 0x5000 + n % 3 * 4, "op": 128}),
            (woken, {}),
            (named, {"node": -n, "flags": n % 8, "kind": n % 3, "who": "me", "path": f"/é/{n}"}),
            (clock, b""),
        ]
        for step, (event, raw) in enumerate(calls):
            recording.sample(time + step * (100 + n), None, 7, event, raw=raw, **where)
        recording.switch(7, out=n % 2, preempted=n % 4 == 1, time=time + 2000, tid=8)
    return recording.save(new_dir() / "perf.data")


@pytest.mark.parametrize(
    "words",
    [
        "syscall-counts.py",
        "syscall-counts.py worker",
        "syscall-counts-by-pid.py",
        "failed-syscalls-by-pid.py",
        "futex-contention.py",
        "stackcollapse.py",
        "stackcollapse.py -- --include-tid --kernel",
        "check-perf-trace.py",
    ],
)
def test_perfs_own_scripts_print_what_they_do_under_perf(sonde, perf, traced, words):
    name, *args = words.split()
    tools = perf, sonde
    theirs, ours = (tool("script", "-i", traced, "-s", SHIPPED / name, *args) for tool in tools)
    assert len(theirs.stdout) > 20
    assert ours.stdout.splitlines() == theirs.stdout.splitlines()


def test_script_report_finds_perfs_scripts_by_name(sonde, traced):
    by_name = sonde("script", "-i", traced, "report", "syscall-counts", "worker").stdout
    by_path = sonde("script", "-i", traced, "-s", SHIPPED / "syscall-counts.py", "worker").stdout
    assert by_name == by_path
    assert "for worker" in by_name


DUMP = """
def clean(value):
    if isinstance(value, dict):
        return {k: clean(v) for k, v in value.items() if k not in ("attr", "dso_bid")}
    return [clean(each) for each in value] if isinstance(value, (list, tuple)) else value
def show(*values): print(repr(clean(values)))
def process_event(sample):
    context = perf_script_context
    file, line = perf_sample_srcline(context)
    show(sample, sample["attr"][:48], file, line, perf_sample_insn(context))
def trace_unhandled(name, context, fields, sample):
    show(name, fields, sample, common_pc(context), common_flags(context))
def raw_syscalls__sys_exit(name, context, *rest): show(name, rest)
def syscalls__sys_exit_futex(name, context, cpu, s, ns, pid, comm, chain, nr, ret, sample):
    show(name, cpu, s, ns, pid, comm, chain, nr, ret, sample)
def context_switch(*all): show(all)
"""


def test_every_argument_is_perfs(sonde, perf, traced):
    theirs, ours = (tool("script", "-i", traced, "-s", script(DUMP)) for tool in (perf, sonde))
    assert len(ours.stdout.splitlines()) == 24 * 7
    assert ours.stdout.splitlines() == theirs.stdout.splitlines()


def test_branches_registers_counters_and_memory_are_perfs(sonde, perf, app):
    fields = perfdata.BRANCH_STACK | perfdata.REGS_INTR | perfdata.REGS_USER | perfdata.ADDR
    recording = Recording(fields | perfdata.WEIGHT | perfdata.DATA_SOURCE | perfdata.READ)
    recording.features[perfdata.ARCH] = recording.string("x86_64")
    recording.event(
        0, 0, "cycles", read_format=7 | FORMAT_LOST, sample_regs_intr=3, sample_regs_user=4
    )
    recording.comm(7, "app")
    recording.mmap(7, 0x401000, 0x1000, str(app), 0x1000, build_id="")
    branches = [(0x401110, 0x401120, 1 | 9 << 4), (0x10, 0x401130, 2 | 4 | 8)]
    values = {"intr_regs": [1, 2], "user_regs": [3], "read": [50, 9, 8, 1, 0], "weight": 33}
    recording.sample(5, 0x401110, branches=branches, addr=9, data_source=0x68100142, **values)
    recording.save()
    theirs, ours = (tool("script", "-i", "perf.data", "-s", script(DUMP)) for tool in (perf, sonde))
    assert "'cycles': 9" in ours.stdout
    assert ours.stdout == theirs.stdout


def test_the_skeleton_prints_what_perfs_does_and_runs_under_perf(sonde, perf, traced):
    perf("script", "-i", traced, "-g", "python")
    theirs = perf("script", "-i", traced, "-s", "perf-script.py").stdout
    assert "may hold your work" in sonde.fails("script", "-i", traced, "-g", "python")
    assert sonde("script", "-i", traced, "-s", "perf-script.py").stdout == theirs
    sonde("script", "-i", traced, "-g", "python", "-f")
    ours = sonde("script", "-i", traced, "-s", "perf-script.py").stdout
    assert ours == perf("script", "-i", traced, "-s", "perf-script.py").stdout
    assert "flags=A | C, kind=two" in ours
    tracepoints = [part for part in ours.split("\n\n") if not part.startswith("cpu-clock")]
    assert tracepoints == theirs.split("\n\n")


def test_the_skeleton_takes_any_names(sonde):
    recording = Recording()
    layout = {"int from": "i", "int context": "i", "int x": "i", "long x": "q"}
    recording.tracepoint("9p-fs:read", layout)
    recording.comm(7, "a\udcffb")
    recording.sample(2, raw=bytes(8) + recording.pack("3iq", 1, 2, 3, 4))
    sonde("script", "-i", recording.save(), "-g", "python")
    printed = sonde("script", "-i", "perf.data", "-s", "perf-script.py").stdout
    assert "from=1, context=2, x=3, x=4" in printed
    assert r"a\xffb" in printed


def test_the_helpers_answer_as_perfs(sonde, perf, traced):
    name = script("""
from EventClass import *
def trace_end():
    stats = {}
    for value in (5, 8, 1): add_stats(stats, "a", value)
    print(stats, nsecs(1, 2), nsecs_nsecs(3500000000), "%s" % nsecs_str(3500000001), avg(7, 2))
    print([strerror(n) for n in (-2, 2, 0, -999)], [syscall_name(n) for n in (0, 202)])
    print([(trace_flag_str(n), taskState(n)) for n in range(70)], FUTEX_CMD_MASK)
    print([flag_str("demo__named", "flags", n) for n in range(9)], flag_str("a", "b", 1))
    print([symbol_str("demo__named", "kind", n) for n in range(4)])
    headers = EventHeaders(1, 2, 3456, 4, "c", [])
    print(vars(headers), headers.ts(), headers.ts_format())
    for size in (0, 144, 176):
        event = create_event("n", "c", "d", "s", bytes(range(size)))
        print(type(event).__name__, sorted(vars(event).items()), event.show())
def trace_unhandled(*all): pass
""")
    theirs, ours = (tool("script", "-i", traced, "-s", name).stdout for tool in (perf, sonde))
    assert ours == theirs


def test_filters_pipes_and_the_oldest_form_of_handler(sonde, traced):
    name = script("""
seen = []
def raw_syscalls__sys_exit(name, context, cpu, secs, nsecs, pid, comm, id, ret): seen.append(pid)
def trace_end(): print([seen, sys.argv, __name__])
""")
    result = sonde("script", "-i", traced, "--tid", "8", "-s", f"Python:{name}", "--", "-x", "y")
    assert ast.literal_eval(result.stdout) == [[8] * 12, [name, "-x", "y"], "__main__"]
    piped = sonde("inject", "-i", traced, "-o", "-", text=False).stdout
    assert sonde("script", "-s", name, input=piped, text=False).stdout.startswith(b"[[7, 8, 7,")


@pytest.fixture(scope="module")
def long_recording(new_dir):
    """More than the pipe to the script holds."""
    recording = Recording()
    recording.event(name="cpu-clock")
    for n in range(20000):
        recording.sample(n + 1, 0x1000 + n % 7)
    return recording.save(new_dir() / "perf.data")


@pytest.mark.parametrize(
    "text, status, said",
    [
        ("def process_event(d): 1 / 0", 1, "in process_event"),
        ("def trace_end(): raise KeyError('late')", 1, "KeyError: 'late'"),
        ("def (", 1, "SyntaxError"),
        ("def process_event(d): sys.exit(7)", 7, ""),
        ("def process_event(d): os.kill(os.getpid(), 9)", 1, "ended by a signal"),
        ("perf_db_export_mode = True", 1, "database export"),
    ],
)
def test_a_scripts_failure_is_sondes(sonde, long_recording, text, status, said):
    result = sonde("script", "-i", long_recording, "-s", script(text), check=False)
    assert result.returncode == status
    assert said in result.stderr
    assert "<sonde>" not in result.stderr


def test_a_script_that_lags_can_still_ask_and_gets_every_sample(sonde, long_recording):
    name = script("""
times = []
def trace_begin(): assert perf_sample_srcline(perf_script_context) == (None, 0)

def process_event(d):
    assert perf_sample_srccode(perf_script_context) == (None, 0, None)
    times.append(d["sample"]["time"])
def trace_end(): print(times == list(range(1, 20001)))
""")
    assert sonde("script", "-i", long_recording, "-s", name).stdout == "True\n"


def test_an_interrupt_still_calls_trace_end(sonde, long_recording):
    name = script("""
import signal
count = 0
def process_event(d):
    global count
    count += 1
    if count == 5: os.killpg(0, signal.SIGINT)
def trace_end(): print(count)
""")
    result = sonde("script", "-i", long_recording, "-s", name, check=False, start_new_session=True)
    assert result.returncode == -signal.SIGINT
    assert 5 <= int(result.stdout) < 20000


def test_files_of_the_working_directory_are_not_imported(sonde, traced, new_dir):
    Path("pickle.py").write_text("raise SystemExit('imported')")
    beside = new_dir()
    (beside / "mine.py").write_text("WORD = 'beside'")
    name = script("import mine\nprint(mine.WORD)", beside / "s.py")
    assert sonde.unprivileged()("script", "-f", "-i", traced, "-s", name).stdout == "beside\n"


def test_what_cannot_be_run_is_refused(sonde, traced):
    def fails(*words, **options):
        return sonde.fails("script", "-i", traced, *words, **options)

    assert "cannot find the script none.py" in fails("-s", "none.py")
    assert "Python only" in fails("-s", "x.pl")
    assert "Python only" in fails("-g", "perl")
    assert "do not go with it" in fails("-s", script(""), "-F", "comm")
    assert "cannot run python3" in fails("-s", script(""), env=os.environ | {"PATH": "/none"})


def test_flamegraph_and_gecko_lead_to_flame_and_export(sonde, traced):
    sonde("script", "-i", traced, "report", "gecko")
    assert json.loads(Path("gecko_profile.json").read_text())["threads"]
    sonde("script", "report", "flamegraph", "-i", traced, "-o", "other.html")
    assert "worker" in Path("other.html").read_text()
    sonde("script", "flamegraph", "-e", "page-faults/period=1/", "-N", "--user-callchains", "uname")
    assert "uname" in Path("flamegraph.html").read_text()
