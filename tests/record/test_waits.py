"""Why threads waited, and who woke them."""

import gzip
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import PROGRAMS, run, wait_until
from support.machines import HYBRID, ICE_LAKE
from support.recording import OUT, attached, running
from support.waits import longest, needs_hidden_kernel, needs_wakers, rows, seconds


@pytest.fixture(scope="module")
def kept(sonde, program, new_dir):
    path = new_dir() / "perf.data"
    binary = program(PROGRAMS / "kept_waiting.c", "-O2", "-pthread")
    lines = map(str.split, sonde("record", "--wall", "-o", path, binary).stdout.splitlines())
    spans = {name: (float(start), float(end)) for name, start, end in lines}
    took = {name: end - start for name, (start, end) in spans.items()}
    return SimpleNamespace(path=path, spans=spans, took=took, rows=rows(sonde, path))


@pytest.fixture(scope="module")
def reasons(program):
    return program(PROGRAMS / "wait_reasons.c", "-O2")


@needs_wakers
def test_a_wait_is_split_into_its_reason_and_cpu(kept):
    for step, reason in ("wait_for_lock", "lock"), ("wait_for_child", "pipe"):
        blocked, runnable = (
            seconds(kept.rows, step, comm="kept_waiting", wait=w) for w in (reason, "cpu")
        )
        assert blocked + runnable == pytest.approx(kept.took[step], rel=0.1)
        assert blocked > runnable > 0
    assert longest(kept.rows, "wait_for_lock")["waits_on"] == "big_lock"
    assert seconds(kept.rows, comm="idler", wait="lock", waits_on="never") > 20 * 0.8


@needs_wakers
def test_wakers_continue_the_stack(sonde, kept):
    found = rows(sonde, kept.path, "--wakers")
    for wait, waker, function in (
        ("wait_for_lock", "holder", "release_lock"),
        ("answer", "sleeper", "answer"),
    ):
        row = longest(found, wait)
        stack = row["stack"]
        assert row["waker"] == waker and row["comm"] == "kept_waiting"
        assert stack.index(function) < stack.index(f"[woken by {waker}]") < len(stack) - 1
    assert longest(found, "nap")["stack"][0] == "[timer]"


@needs_wakers
def test_a_waits_own_row_is_in_user_space(sonde, kept):
    flat = "report", "-i", kept.path, "--off-cpu", "--no-children", "-g", "none", "-s", "sym", "-q"
    assert "futex" in sonde(*flat).stdout.splitlines()[0]
    assert "schedule" not in sonde(*flat, "--comms", "idler").stdout
    assert "[k] " in sonde(*flat, "--kernel-waits").stdout.splitlines()[0]
    # A stack cannot be read while the kernel copies or moves its page.
    cut = sum(row["period"] for row in kept.rows if "[truncated]" in row["stack"])
    assert cut < 0.001 * sum(row["period"] for row in kept.rows)
    assert sum(row["stack"] == ["[new thread]"] for row in kept.rows) == 23


@needs_wakers
def test_time_cuts_a_wait(sonde, kept):
    row = longest(kept.rows, "wait_for_lock")
    start = (row["time"] - row["period"]) // 1000 + 50_000
    chosen = f"{start / 1e6:.6f},{(start + 200_000) / 1e6:.6f}"
    found = rows(sonde, kept.path, "--time", chosen, "--tid", row["tid"])
    assert [(each["wait"], each["period"]) for each in found] == [("lock", 200_000_000)]


@needs_wakers
def test_reasons_are_labels_in_pprof(sonde, kept):
    sonde("export", "-i", kept.path, "--format", "pprof", "-o", "out.gz")
    strings = gzip.decompress(Path("out.gz").read_bytes())
    assert all(word in strings for word in (b"\4wait", b"\4pipe", b"waits_on", b"\10big_lock"))


@needs_wakers
def test_each_reason_with_its_waker(sonde, reasons, here):
    address = sonde("record", "--wall", *OUT, reasons, 10).stdout.strip()
    found = rows(sonde, "perf.data", "--wakers")
    for reason, on, waker in (
        ("pipe", str(here / "fifo"), "end_by_writing"),
        ("poll", None, "end_by_writing"),
        ("net", None, "end_by_sending"),
        ("lock", address, "end_by_waking"),
        ("child", None, "[exit]"),
        ("sleep", None, "[timer]"),
    ):
        row = longest(found, f"for_{reason}")
        assert (row["wait"], row.get("waits_on")) == (reason, on)
        assert waker in row["stack"]
    other = longest(found, "for_other")
    assert other["wait"] == "other" and "sigtimedwait" in other["waits_on"]


@needs_wakers
def test_waits_for_the_disk(sonde, reasons, here):
    if run("stat", "-f", "-c", "%T", here).stdout.strip() not in ("ext2/ext3", "xfs", "btrfs"):
        pytest.skip("kernel feature: a file system on a disk")

    def has_waited():
        """A disk that answers before the thread has left the CPU gives no wait."""
        Path("fifo").unlink(missing_ok=True)
        sonde("record", "--wall", *OUT, reasons, 0)
        found = rows(sonde, "perf.data")
        written = str(here / "written")
        assert not seconds(found, "for_fault", wait="disk")
        return seconds(found, "for_fault", wait="fault") and seconds(
            found, "for_disk", wait="disk", waits_on=written
        )

    wait_until(has_waited, seconds=60)


@needs_wakers
def test_reasons_without_stacks(sonde, reasons):
    sonde("record", "--wall", "--call-graph", "none", *OUT, reasons, 10)
    found = {row["wait"] for row in rows(sonde, "perf.data")}
    assert found >= {"pipe", "poll", "net", "lock", "child", "sleep", "running", "cpu"}


@needs_wakers
def test_a_wait_from_before_attaching_joins_the_later_ones(sonde):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with running(subprocess.Popen(["cat"], **pipes)) as cat:

        def echo():
            cat.stdin.write(b"x")
            cat.stdout.read(1)
            wait_until(lambda: ") S " in Path(f"/proc/{cat.pid}/stat").read_text())

        echo()
        with attached(sonde, "--wall", "-p", cat.pid):
            time.sleep(0.2)
            echo()
            echo()
    waits = [row for row in rows(sonde, "perf.data") if row["wait"] == "pipe"]
    assert len(waits) == 3 and len({tuple(row["stack"]) for row in waits}) == 1
    assert waits[0]["waker"] == Path("/proc/self/comm").read_text().strip()


@needs_hidden_kernel
def test_an_ordinary_user_gets_long_waits_explained(sonde, reasons):
    sonde.unprivileged()("record", "--wall", *OUT, reasons, 200)
    found = rows(sonde, "perf.data")
    told = {
        (name, row["wait"]) for row in found for name in row["stack"] if name.startswith("for_")
    }
    told = {(name, reason) for name, reason in told if reason not in ("running", "cpu")}
    # A recorder that is kept from the CPU for the whole of a wait cannot look at it.
    assert len(told) >= 3 and all(name == f"for_{reason}" for name, reason in told)
    assert ["[waiting]"] in [row["stack"] for row in found]


@needs_hidden_kernel
@pytest.mark.parametrize("flags", [["--wall"], ["-e", "cpu-clock"]])
def test_an_ordinary_users_time_in_the_kernel(sonde, flags):
    command = "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50"
    sonde.unprivileged()("record", *flags, *OUT, *command)
    found = rows(sonde, "perf.data", "--on-cpu")
    assert seconds(found, "[kernel]") > 0.8 * seconds(found) > 0.01


@needs_hidden_kernel
@pytest.mark.parametrize("machine", [ICE_LAKE, HYBRID], ids=lambda machine: machine.name)
def test_an_ordinary_users_cycles_in_the_kernel(sonde, on, program, machine):
    halves = program(PROGRAMS / "half_in_kernel.c", "-O2")
    result = on(machine).sonde.unprivileged()("record", *OUT, halves)
    found = rows(sonde, "perf.data")
    assert all("cycles" in row["event"] for row in found)
    share = seconds(found, "[kernel]") / seconds(found)
    assert share == pytest.approx(float(result.stdout), abs=0.15)


@needs_wakers
def test_the_critical_path(sonde, kept):
    found = rows(sonde, kept.path, "--critical-path")
    elapsed = seconds(kept.rows, tid=longest(kept.rows, "wait_for_lock")["tid"])
    assert seconds(found) == pytest.approx(elapsed, rel=0.01)
    # A busy machine can delay any hand-over, so each step is as long as its own thread found it.
    for function in "compute", "compute_under_lock", "nap":
        assert seconds(found, function) == pytest.approx(kept.took[function], rel=0.1)
    assert seconds(found, "nap", wait="sleep") == pytest.approx(0.3, rel=0.1)
    assert seconds(found, "stand_by") == 0
    assert seconds(found, "idle", wait="lock") == 0
    assert seconds(found, waits_on="big_lock") == seconds(found, wait="pipe") == 0
