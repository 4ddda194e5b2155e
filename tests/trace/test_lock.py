"""lock contention, of the kernel's locks and of a program's."""

import re
from pathlib import Path

import pytest
from support import PROGRAMS
from support.perfdata import CALLCHAIN, CPU, KERNEL, Recording
from support.waits import needs_wakers, rows, seconds

TEXT = 0xFFFFFFFF81000000
FUNCTIONS = ["_text", "__mutex_lock", "_raw_spin_lock", "open_file", "flush_page", "do_syscall"]
SPIN, READ, MUTEX = 1, 2, 32


def at(*names):
    return [TEXT + 0x100 * FUNCTIONS.index(name) + 0x10 for name in names]


@pytest.fixture
def contention(sonde):
    symbols = (f"{TEXT + 0x100 * i:x} T {name}\n" for i, name in enumerate([*FUNCTIONS, "_etext"]))
    Path("kallsyms").write_text("".join(symbols))
    recording = Recording(CPU | CALLCHAIN)
    lock = {"void * lock_addr": "Q"}
    begin = recording.tracepoint("lock:contention_begin", lock | {"unsigned int flags": "I"})
    end = recording.tracepoint("lock:contention_end", lock | {"int ret": "i"})
    recording.mmap(-1, TEXT, 0x1000, "[kernel.kallsyms]_text", TEXT, mode=KERNEL)
    recording.comm(7, "seven")
    recording.comm(8, "eight")
    mutex = at("__mutex_lock", "open_file", "do_syscall")
    spinlock = at("_raw_spin_lock", "flush_page", "do_syscall")

    def hit(time, tid, address, flags=None, stack=()):
        raw = {"lock_addr": address} | ({"flags": flags} if stack else {})
        event = begin if stack else end
        recording.sample(time * 1000, pid=tid, event=event, mode=KERNEL, stack=stack, raw=raw)

    hit(100, 7, 0xA0, MUTEX | SPIN, mutex)
    hit(110, 7, 0xB0, SPIN, spinlock)
    hit(115, 7, 0xB0)
    hit(120, 7, 0xA0, MUTEX, mutex)
    hit(200, 8, 0xA0, MUTEX, mutex)
    hit(400, 7, 0xA0)
    hit(2200, 8, 0xA0)
    hit(3000, 8, 0xC0, READ, mutex)
    recording.lost(2, time=4000_000)
    hit(9000, 8, 0xC0)
    recording.save()
    return lambda *options: sonde("lock", "contention", "--kallsyms", "kallsyms", *options).stdout


def test_perfs_columns(contention):
    assert contention() == (
        " contended   total wait     max wait     avg wait         type   caller\n\n"
        "         2      2.30 ms      2.00 ms      1.15 ms        mutex   open_file+0x10\n"
        "         1      5.00 us      5.00 us      5.00 us     spinlock   flush_page+0x10\n"
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-t", ["1,2000000,8,eight", "2,305000,7,seven"]),
        ("-t -k contended -E 1", ["2,305000,7,seven"]),
        ("-l -L b0", ["1,5000,00000000000000b0,(spinlock)"]),
        ("--through flush_page", ["1,5000,spinlock,flush_page+0x10"]),
        ("-Y MUTEX", ["2,2300000,mutex,open_file+0x10"]),
        ("-S flush --stack-skip 1", ["1,5000,spinlock,do_syscall+0x10"]),
    ],
)
def test_rows_and_filters(contention, options, expected):
    plain = "-q", "-x", ",", "-F", "contended,wait_total"
    assert contention(*plain, *options.split()).splitlines() == expected


def test_stacks_and_other_views(sonde, contention):
    assert "0xffffffff81000510  do_syscall+0x10" in contention("-v")
    assert "do_syscall" not in contention("-v", "--max-stack", 1)
    found = rows(sonde, "perf.data", "--event", "lock-wait", "--kallsyms", "kallsyms")
    assert seconds(found, "open_file", waits_on="mutex") == 0.0023


def test_refusals(sonde, contention):
    assert "record --wall" in sonde.fails("lock", "contention", "--user")
    assert "--type-filter" in sonde.fails("lock", "contention", "-Y", "mutx")
    assert "takes no command" in sonde.fails("lock", "contention", "-i", "perf.data", "true")


@needs_wakers
@pytest.mark.parametrize("live", [True, False])
def test_a_programs_locks(sonde, program, live):
    binary = program(PROGRAMS / "kept_waiting.c", "-O2", "-pthread")
    if not live:
        sonde("record", "--wall", "-o", "perf.data", binary)
    options = "--user", "-Y", "mutex", "-L", "big_lock"
    text = sonde("lock", "contention", *options, *[binary] * live).stdout
    count, total, unit = re.search(r"(\d+) +([\d.]+) (m?s) .* big_lock \(mutex\)", text).groups()
    assert count == "1" and float(total) * (1000 if unit == "s" else 1) > 300
    waited, released = text.split("waited in")[1].split("released in")
    assert "wait_for_lock" in waited and "release_lock" in released


GUEST = """
sonde lock record -o lock.data ./contend_in_kernel
sonde lock contention -i lock.data -t >threads.txt
perf lock contention -i lock.data -t 2>perf.txt
sonde lock contention -v ./contend_in_kernel >live.txt
sonde lock contention -abl -- ./contend_in_kernel >all.txt
sonde lock contention --user -a -- ./contend_in_kernel >user.txt

echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/box
echo '20000 100000' >/sys/fs/cgroup/box/cpu.max
sonde record --wall -o quota.data sh -c '
    echo $$ >/sys/fs/cgroup/box/cgroup.procs
    exec timeout 8 sh -c "while :; do :; done"' || true
chmod a+r *.data
"""


@pytest.mark.guest
@pytest.mark.slow
def test_kernel_locks_and_quotas_in_a_guest(sonde, guest, program):
    made = guest(GUEST, program(PROGRAMS / "contend_in_kernel.c", "-O1", "-pthread"))

    def counts(name):
        table = re.findall(r"^ +(\d+) .* (\d+)   \S+$", (made / name).read_text(), re.M)
        return {tid: int(count) for count, tid in table}

    assert counts("threads.txt") and counts("threads.txt") == pytest.approx(
        counts("perf.txt"), rel=0.1, abs=5
    )
    assert re.search(r"rwsem:W +vm_mmap_pgoff\+0x", (made / "live.txt").read_text())
    assert "(rwsem:" in (made / "all.txt").read_text()
    futexes = (made / "user.txt").read_text()
    assert "(join)" in futexes and "run_live" not in futexes
    found = rows(sonde, made / "quota.data", "--comms", "sh")
    assert seconds(found, wait="throttled") > seconds(found, wait="running") / 2 > 0
