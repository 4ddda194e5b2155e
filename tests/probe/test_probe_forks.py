"""No hit is lost in a tree of processes."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support import PROGRAMS
from support.machines import LINUX_5_15
from support.probes import counts, hits, needs_root, own_copy
from support.recording import PIPES, attached, running

pytestmark = needs_root
CALLS = 1510


@pytest.fixture
def app(program):
    return own_copy(program(PROGRAMS / "forked_servers.c", "-O2", "-pthread"))


@pytest.fixture
def on_one_cpu(sonde):
    """There the processes switch straight to each other, which is what loses hits."""
    cpu = re.search(r"Cpus_allowed_list:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return sonde.under("taskset", "-c", cpu)


@pytest.mark.parametrize("generations", [0, 1, 3])
def test_probes_markers_and_breakpoints(on_one_cpu, app, generations):
    events = [f"uprobe:{app}:serve", f"usdt:{app}:app:served", "mem:serve:x"]
    assert list(counts(on_one_cpu, events[:2], app, generations).values()) == [CALLS] * 2
    assert list(counts(on_one_cpu, events[2:], app, generations).values()) == [CALLS]


@pytest.mark.parametrize("generations", [1, 3])
def test_kernels_where_each_new_task_needs_an_anchor(on, on_one_cpu, app, generations):
    old = on(LINUX_5_15)
    pinned = old.sonde.under(*on_one_cpu.argv[:3])
    assert list(counts(pinned, [f"uprobe:{app}:serve"], app, generations).values()) == [CALLS]
    assert any(request.attr.task for request in old.requests)


def test_record_and_latency(on_one_cpu, app):
    assert len(hits(on_one_cpu, [f"uprobe:{app}:serve"], app, 1)) == CALLS
    (row,) = json.loads(on_one_cpu("latency", "-x", app, "serve", "--json", "--", app, 1).stdout)
    assert (row["calls"], row["unreturned"]) == (CALLS, 0)


def test_children_of_a_running_process(sonde, on_one_cpu, app):
    pinned = on_one_cpu.argv[:3]
    with running(subprocess.Popen([*pinned, app, "1", "wait"], **PIPES)) as server:
        assert server.stdout.readline() == "ready\n"
        with attached(sonde, "-N", "-e", f"uprobe:{app}:serve", "-p", server.pid):
            server.communicate("\n")
    threads = sonde("script", "-F", "tid").stdout.split()
    assert sorted(map(threads.count, set(threads))) == [10, 500, 500, 500]
