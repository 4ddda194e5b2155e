"""Which calls were slow, and what they did."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import NOBODY, PROGRAMS, ROOT, run, wait_until
from support.probes import kernel_probes, needs_root, own_copy
from support.waits import rows as samples
from support.waits import seconds

MS = 1_000_000
STALLS = {50, 150, 250}
SLOW = ["--slower-than", "180ms"]
MARKERS = ["--from", "sdt_server:request__start", "--to", "sdt_server:request__done"]
NAMED_MARKERS = ["--from", "sdt_server:request__start path=arg1:string", *MARKERS[2:]]


@pytest.fixture
def server(program):
    def build(*flags):
        built.append(own_copy(program(PROGRAMS / "stalling_server.c", "-pthread", *flags)))
        return built[-1]

    built = []
    yield build
    assert not any(kernel_probes(app) for app in built)


def own_times(result):
    """By request, the thread and the time that the server measured around the call."""
    lines = (map(int, line.split()) for line in result.stdout.splitlines())
    return {number: (tid, ns) for number, tid, ns in lines}


def latency(sonde, app, *words):
    result = sonde("latency", "-x", app, "--json", "-o", "out", *words, "--", app)
    return json.loads(Path("out").read_text()), own_times(result)


def check_stalls(calls, number_of, truth):
    """A busy machine can stall any request, but then the server has seen that too."""
    assert {number_of(call) for call in calls} >= STALLS
    for call in calls:
        tid, ns = truth[number_of(call)]
        assert call["tid"] == tid and 180 * MS < call["duration_ns"] <= ns
        assert call["stack"][:2] == ["handle", "serve"]


@needs_root
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_slow_calls_are_listed_with_their_arguments(sonde, server, level):
    (row,), truth = latency(sonde, server(level), "handle", *SLOW)
    assert (row["calls"], row["unreturned"]) == (300, 0)
    assert 600 * MS < row["total_ns"] <= sum(ns for _, ns in truth.values())
    assert row["mean_ns"] == row["total_ns"] // 300
    check_stalls(row["slow"], lambda call: call["args"]["id"], truth)
    assert all(call["args"]["path"] == f"/item/{call['args']['id']}" for call in row["slow"])
    assert row["slow"][0]["duration_ns"] == row["max_ns"]


@needs_root
def test_spans_by_the_text_of_an_argument(sonde, server):
    rows, truth = latency(sonde, server("-O2"), *MARKERS, *SLOW, "--by", "arg1:string")
    assert {row["by"]["arg1"]: row["calls"] for row in rows} == {f"/item/{n}": 1 for n in truth}
    check_stalls([c for row in rows for c in row["slow"]], lambda c: c["args"]["arg2"], truth)


@needs_root
def test_rows_by_a_member_as_text(sonde, server):
    app = server("-O2")
    words = ["handle", "--by", "request->kind", *SLOW, "--top", "2", "-o", "out", "--", app]
    sonde("latency", "-x", app, *words)
    text = Path("out").read_text()
    assert sorted(re.findall(r"^handle +100 +0 .* (\d)$", text, re.M)) == ["0", "1", "2"]
    assert "of which the slowest 2" in text
    assert len(re.findall(r' handle kind=\d id=(\d+) path="/item/\1" .*\n +handle\n', text)) == 2


@needs_root
def test_mistakes_in_timing(sonde, server):
    app = server("-O2")
    for words, complaint in [
        (["handle", "--by", "idd"], "there are: id, path, request"),
        (["--from", "parse"], "go together"),
        (["handle", *MARKERS], "not both"),
        (["handle", "--top", "3"], "needs --slower-than"),
        (["--from", "parse", "--to", "sdt_server:request__dome"], "did you mean 'request__done'"),
    ]:
        assert complaint in sonde.fails("latency", "-x", app, *words, "--", app)


def profile(sonde, *words):
    """The total weight of each function that is on a stack, and of all as None."""
    totals = Counter()
    for line in sonde("export", "--format", "folded", "-o", "-", *words).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        totals.update(dict.fromkeys({None, *stack.split(";")}, int(weight)))
    return totals


def stall_in(totals):
    return totals["rebuild_index"] + totals["wait_for_disk"]


@needs_root
@pytest.mark.parametrize(
    "what", [["--inside", "{app}:handle"], NAMED_MARKERS], ids=["calls", "spans"]
)
def test_the_profile_of_slow_calls_is_the_stall(sonde, server, what):
    app = server("-O2")
    result = sonde(
        "record", "-o", "perf.data", "--wall", *(w.format(app=app) for w in what), *SLOW, app
    )
    truth, totals = own_times(result), profile(sonde)
    listed = sonde("report", "--stdio", "--event", "call-time", "--sort", "call").stdout
    kept = {int(number) for number in re.findall(r'"/item/(\d+)"', listed)}
    assert kept >= STALLS and all(truth[number][1] > 180 * MS for number in kept)
    assert f"kept {len(kept)} of 300 calls" in result.stderr
    assert stall_in(totals) == pytest.approx(sum(truth[n][1] for n in STALLS), rel=0.1)
    assert totals[None] == pytest.approx(sum(truth[n][1] for n in kept), rel=0.1)
    assert not totals["housekeeping"]
    assert "sleep" in sonde("report", "--stdio", "-g", "none", "--sort", "wait").stdout
    assert sonde("evlist").stdout.split()[1:] == ["offcpu-time"]


@needs_root
def test_readers_choose_calls_afterwards(sonde, server):
    app = server("-O2")
    sonde("record", "-o", "perf.data", "--wall", "--inside", "handle", app)
    every, slow = profile(sonde), profile(sonde, *SLOW)
    fast = profile(sonde, "--faster-than", "180ms")
    assert slow + fast == every and not every["housekeeping"]
    assert stall_in(slow) > 500 * MS and not stall_in(fast) and fast["parse"]
    split = sonde("diff", "--json", "--faster-than", "180ms", *SLOW)
    rows = {row["symbol"]: row["total"] for row in json.loads(split.stdout)}
    assert rows["rebuild_index"]["old"] == 0 and rows["rebuild_index"]["significant"]
    assert 0 < rows["parse"]["old"] < fast["parse"] / 10 and "scaled" in split.stderr
    drawn = sonde("flame", "--faster-than", "180ms", *SLOW, "-o", "split.svg")
    assert "scaled" in drawn.stderr and "fast calls → slow calls" in Path("split.svg").read_text()
    # The calls outlast several rounds of the file, which must still be in order.
    times = [float(t) for t in re.findall(r"(\d+\.\d+):", sonde("script", "-F", "time").stdout)]
    assert times == sorted(times)


@needs_root
def test_calls_that_never_return(sonde, server):
    app = server("-O2")
    result = sonde("record", "-o", "perf.data", "--wall", "--inside", "handle", app, "unfinished")
    totals = profile(sonde)
    assert "2 did not end" in result.stderr and not totals["housekeeping"]
    assert totals["rebuild_index"] > 150 * MS and totals["wait_for_disk"] > 95 * MS
    assert "no samples" in sonde.fails("flame", "--faster-than", "1h")


@needs_root
def test_the_memory_for_open_calls_is_bounded(sonde, server):
    app = server("-O2")
    result = sonde(
        "record",
        "-o",
        "perf.data",
        "--wall",
        "--inside",
        "handle",
        "--max-held",
        "16K",
        app,
        "unfinished",
    )
    assert "stored in pieces" in result.stderr
    assert profile(sonde)["rebuild_index"] > 150 * MS


@needs_root
def test_the_probes_own_page_is_no_generated_code(sonde, program):
    app = own_copy(program(PROGRAMS / "brief_calls.c", "-O2"))
    result = sonde("record", "-o", "perf.data", "--inside", "brief", app)
    assert "generated code" not in result.stderr and "kept 10000 of" in result.stderr
    assert "[uprobes]" not in sonde("script").stdout


@pytest.fixture(scope="module")
def go_server(new_dir):
    built = new_dir() / "server"
    run("go", "build", "-o", built, PROGRAMS / "stalling_server.go")
    return built


GO_SPAN = ["--from", "main.handle", "--to", "main.handle%return"]


@needs_root
@pytest.mark.parametrize("what", [["main.handle"], GO_SPAN], ids=["calls", "spans"])
def test_slow_goroutines_are_listed(sonde, go_server, what):
    (row,), truth = latency(sonde, own_copy(go_server), *what, *SLOW)
    assert (row["calls"], row["unreturned"]) == (100, 0)
    assert {call["args"]["id"] for call in row["slow"]} >= {7, 57}
    for call in row["slow"]:
        assert list(call["args"]) == ["id"] and call["stack"][0] == "main.handle"
        assert call["duration_ns"] <= truth[call["args"]["id"]][1]


@needs_root
@pytest.mark.parametrize("what", [["--inside", "main.handle"], GO_SPAN], ids=["calls", "spans"])
def test_a_goroutine_is_followed_across_its_threads(sonde, go_server, what):
    truth = own_times(sonde("record", "-o", "perf.data", "--wall", *what, own_copy(go_server)))
    calls = profile(sonde, *SLOW, "--event", "call-time")[None]
    slow, fast = profile(sonde, *SLOW), profile(sonde, "--faster-than", "180ms")
    # Of the two sleeps' 200 ms, a busy machine may spend much before a goroutine has been parked.
    assert slow[None] == pytest.approx(calls, rel=0.1) and slow["[waiting]"] > 80 * MS
    assert slow["main.stall"] and fast["main.answerQuickly"] and not fast["main.stall"]
    # A busy machine can stall any request, but then the server has seen that too.
    if sum(ns > 180 * MS for _, ns in truth.values()) == 2:
        assert not slow["main.answerQuickly"]


GUEST = """
naps='sleep 0.01; sleep 1'
sonde latency do_nanosleep --slower-than 900ms --json -o function.json -- sh -c "$naps"
span='--from syscalls:sys_enter_clock_nanosleep --to syscalls:sys_exit_clock_nanosleep'
sonde latency $span --slower-than 900ms --json -o span.json -- sh -c "$naps"
sonde record --wall --inside kprobe:do_nanosleep --slower-than 900ms -o function.data sh -c "$naps"
sonde record --wall $span --slower-than 900ms -o span.data sh -c "$naps"
cat /sys/kernel/tracing/dynamic_events >left
chmod a+r *
"""


@pytest.mark.guest
@pytest.mark.slow
def test_kernel_functions_and_tracepoints_in_a_guest(sonde, guest):
    made = guest(GUEST)
    for name, argument in ("function", "mode"), ("span", "which_clock"):
        (row,) = json.loads((made / f"{name}.json").read_text())
        (call,) = row["slow"]
        assert row["calls"] == 2 and argument in call["args"] and "__nanosleep" in call["stack"]
        assert call["duration_ns"] == pytest.approx(1e9, rel=0.1)
        found = samples(sonde, made / f"{name}.data")
        assert seconds(found) == pytest.approx(1, rel=0.1)
        assert seconds(found, wait="sleep") == pytest.approx(1, rel=0.1)
    assert not (made / "left").read_text()


def test_the_first_version_of_stored_calls(sonde):
    words = ["-f", "-i", ROOT / "tests/fixtures/calls-v1.data"]
    listed = sonde("report", "--stdio", "--event", "call-time", "--sort", "call", *words).stdout
    assert set(map(int, re.findall(r"handle id=(\d+) ", listed))) == STALLS
    assert profile(sonde, *words, *SLOW)["rebuild_index"] > 400 * MS


def test_mistakes_in_choosing_calls(sonde):
    plain = ["-f", "-i", ROOT / "tests/fixtures/embedded-names-v1.data"]
    assert "need --inside" in sonde.fails("record", *SLOW, "true")
    assert "every call" in sonde.fails("record", "--inside", "f", "--overwrite", "true")
    assert "no timed calls" in sonde.fails("report", *plain, *SLOW)
    assert "both" in sonde.fails("report", *plain, *SLOW, "--faster-than", "1ms")


@pytest.fixture
def postgres(here):
    """A server of our own, from a copy of the binary, on a socket in this directory."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    tools = found[-1].parent if found else pytest.skip("optional input: no PostgreSQL")
    binary, home = own_copy(tools / "postgres"), here / "cluster"
    nobody = dict(user=NOBODY, group=NOBODY, extra_groups=[])
    home.mkdir()
    shutil.chown(home, NOBODY)
    run(tools / "initdb", "-N", "-U", "test", "--no-locale", home, **nobody)
    words = [binary, "-D", home, "-k", home, "-h", "", "-F", "--jit=off", "--autovacuum=off"]
    environment = {**os.environ, "PGHOST": str(home), "PGUSER": "test", "PGDATABASE": "postgres"}
    with subprocess.Popen(words, stderr=subprocess.DEVNULL, **nobody) as server:
        try:
            wait_until(
                lambda: not run(tools / "pg_isready", env=environment, check=False).returncode
            )
            run(tools / "pgbench", "-i", "-I", "dtGp", env=environment)
            yield {**environment, "POSTGRES": str(binary), "PIDS": str(server.pid)}, tools
        finally:
            server.send_signal(signal.SIGINT)
    assert not kernel_probes(binary)


@needs_root
def test_the_recipe_for_postgresql(sonde, postgres):
    environment, tools = postgres
    slow = "SELECT count(md5(repeat(filler, 12))) FROM pgbench_accounts;"
    fast = "SELECT abalance FROM pgbench_accounts WHERE aid = 7;"
    Path("load.sql").write_text(f"{fast}\n" * 100 + f"{slow}\n")
    environment["LOAD"] = f"{tools}/pgbench -n -c 2 -t 1 -f load.sql"
    environment["PATH"] = f"{sonde.path.parent}:{environment['PATH']}"
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/slow-calls.md").read_text(), re.S)
    shown = run("sh", "-ec", script, env=environment).stdout
    assert re.search(r"query__done +20\d +0 ", shown)
    assert shown.count(f'query="{slow}"') == 2
    on_cpu = profile(sonde, "--on-cpu")
    assert on_cpu["md5_text"] > on_cpu[None] / 4
