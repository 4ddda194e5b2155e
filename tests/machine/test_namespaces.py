"""In a container, records have other ids and another clock than sonde itself sees."""

import json
import os
import platform
import time
from itertools import groupby
from pathlib import Path
from subprocess import PIPE

import pytest
from support import CASES, PROGRAMS
from support.perfdata import CALLCHAIN, CPU, KERNEL, KERNEL_CONTEXT, Recording
from support.stack_text import record, through, user_stacks

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="kernel feature: namespaces need root")
IN_KERNEL = 0xFFFFFFFF81000000


def shifted_by(seconds):
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("kernel feature: time namespaces")
    return ["unshare", "--time", "--fork", f"--monotonic={seconds}"]


@needs_root
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the generated code is x86-64")
@pytest.mark.parametrize("seconds, with_sonde", [(86400, False), (-5, True)])
def test_a_jitdump_from_a_time_namespace(sonde, program, seconds, with_sonde):
    reuse = program(CASES / "jit-address-reuse/main.c", "-O2")
    if with_sonde:
        pid = record(sonde.under(*shifted_by(seconds)), reuse).stdout.strip()
    else:
        pid = record(sonde, *shifted_by(seconds), reuse).stdout.strip()
    os.remove(f"/tmp/perf-{pid}.map")

    def phases(path):
        found = [stack[0].symbol for stack in user_stacks(sonde, path)]
        return [name for name, _ in groupby(name for name in found if "jit_" in name)]

    sonde("inject", "--jit", "-i", "perf.data", "-o", "jit.data")
    assert phases("perf.data") == phases("jit.data") == ["jit_first", "jit_second", "jit_moved"]
    os.remove(f"jit-{pid}.dump")
    assert phases("perf.data") == phases("jit.data")


@needs_root
def test_an_ordinary_users_interpreter_has_its_frames_in_a_time_namespace(sonde):
    work = "import time\ndef spin():\n while time.thread_time() < 0.4: pass\nspin()"
    record(sonde.unprivileged().under(*shifted_by(86400)), "/usr/bin/python3", "-c", work)
    assert through(user_stacks(sonde.unprivileged()), "spin")


@needs_root
@pytest.mark.parametrize("with_sonde", [False, True])
def test_a_heap_in_a_time_namespace(sonde, with_sonde):
    record, shift = ["record", "--heap=all", "-N", "-o", "perf.data"], shifted_by(86400)
    told = sonde.under(*shift)(*record, "ls") if with_sonde else sonde(*record, *shift, "ls")
    assert "was not observed" not in told.stderr
    times = sonde("script", "-G", "-F", "time").stdout.replace(":", "").split()
    assert times and max(map(float, times)) < time.monotonic() + 3600


@needs_root
def test_trace_names_descriptors_in_a_time_namespace(sonde):
    # It gets the file by a call that trace does not follow, and so only /proc can tell.
    work = """import os, socket, time
start = time.monotonic()
here, there = socket.socketpair()
socket.send_fds(here, [b"."], [os.open("data", os.O_CREAT)])
fd = socket.recv_fds(there, 1, 1)[1][0]
while not os.path.exists("seen") and time.monotonic() < start + 30:
    os.lseek(fd, 7, 0)
    time.sleep(0.01)
"""
    options = ["trace", "-e", "lseek", "/usr/bin/python3", "-c", work]
    with sonde.under(*shifted_by(86400)).start(*options, stderr=PIPE, text=True) as trace:
        assert any("/data>" in line for line in trace.stderr)
        Path("seen").touch()
        trace.communicate()


@needs_root
def test_a_time_namespace_shifts_no_time(sonde, program):
    shifted = sonde.under(*shifted_by(86400))
    before = time.time_ns()
    spin = program(PROGRAMS / "spin_for.c", "-O2", "-DHOT=hot")
    record(
        shifted, "--wall", "--stop-after", 0.3, "sh", "-c", f"{spin} 10; exec sleep 1", check=False
    )
    after = time.time_ns()
    lines = sonde("export", "--format", "jsonl").stdout.splitlines()
    samples = [json.loads(line) for line in lines]
    minute = 60 * 10**9
    assert samples
    assert all(before - minute < sample["unix_time"] < after + minute for sample in samples)
    assert max(sample["period"] for sample in samples) < after - before + minute


@needs_root
def test_sonde_leaves_itself_out_in_a_pid_namespace(sonde):
    inside = sonde.under("unshare", "--pid", "--fork", "--mount-proc")
    on_itself = ["-e", "raw_syscalls:sys_enter", "-p", 1, "--stop-after", 0.3]
    record(inside, *on_itself)
    assert sonde("script", "-F", "tid", "-G").stdout
    record(inside, *on_itself, "--exclude-perf")
    assert not sonde("script", "-F", "tid", "-G", check=False).stdout


def test_outsiders_are_not_the_idle_task(sonde):
    recording = Recording(CALLCHAIN)
    recording.event()
    recording.comm(0, "on-the-host", time=5, is_exec=True)
    recording.mmap(0, 0x1000, 0x1000, "/bin/on-the-host", time=5)
    recording.sample(10, 0x1010, pid=0)
    recording.sample(11, IN_KERNEL, pid=0, mode=KERNEL, callchain=[KERNEL_CONTEXT, IN_KERNEL])
    recording.save()
    said = sonde("script", "-G", "-F", "comm,ip,dso").stdout
    assert [line.split()[0] for line in said.splitlines()] == ["[outside]", "swapper"]
    assert "on-the-host" not in said


def test_the_scheduler_pairs_the_hosts_ids_with_the_namespaces(sonde):
    recording = Recording(CPU)
    layout = {"char prev_comm[16]": "16s", "pid_t prev_pid": "i", "long prev_state": "q"}
    layout |= {"char next_comm[16]": "16s", "pid_t next_pid": "i"}
    recording.tracepoint(
        "sched:sched_switch", layout, '"prev_state=%s", REC->prev_state ? "S" : "R"'
    )
    recording.comm(15, "server")
    # Each has an id in the namespace, one on the host, and a name.
    server, hosts = (15, 9000, "server"), (0, 15, "rcu_sched")
    for turn, (leaves, comes) in enumerate([(server, hosts), (hosts, server)] * 2):
        raw = {"common_pid": leaves[1], "prev_pid": leaves[1], "prev_comm": leaves[2]}
        raw |= {"next_pid": comes[1], "next_comm": comes[2], "prev_state": 1}
        recording.sample(10**9 + turn * 10**6, IN_KERNEL, leaves[0], mode=KERNEL, raw=raw)
    recording.save()
    lines = sonde("sched", "timehist").stdout.splitlines()
    tasks = [line.split()[2] for line in lines if "[0000]" in line]
    assert tasks == ["server[15]", "rcu_sched[1000000015]"] * 2
