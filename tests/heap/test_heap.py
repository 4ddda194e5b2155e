"""record --heap with the preloaded library, on programs whose figures are known."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import run
from support.heap import (
    LIBRARIES,
    NEW,
    PAGE,
    PROGRAMS,
    build_known_heap,
    bytes_through,
    check_family,
    check_mappings,
    check_operators,
    figures,
    record,
    stacks,
)
from support.recording import wait_for_stop
from support.runtimes import record_started

ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
each_allocator = pytest.mark.parametrize("allocator", [None, *ALLOCATORS])


@pytest.fixture(scope="module")
def known(program):
    return build_known_heap(program)


def preloading(*libraries, **more):
    return {"env": {**os.environ, "LD_PRELOAD": ":".join(map(str, libraries)), **more}}


def over(sonde, allocator, *command):
    """Through env, since a sanitized sonde cannot itself run on another allocator."""
    settings = [f"LD_PRELOAD={LIBRARIES}/{allocator}", "OTHER_ALLOCATOR=1"] if allocator else []
    return record(sonde, "env", *settings, *command)


def story(rounds):
    churn, leak = (rounds * 10**6, rounds * 100), (rounds * 1000, rounds * 10)
    spike, half = (rounds * 25_000, rounds * 25), rounds // 2 + 1
    return {
        "allocated": {"churn": churn, "leak": leak, "spike": spike},
        "live": {"leak": leak},
        "peak": {"spike": spike, "leak": (half * 1000, half * 10)},
    }


def test_every_figure_is_exact_for_an_ordinary_user(sonde, known):
    user = sonde.unprivileged()
    told = record(user, known, "story", 100).stderr
    assert "103MB allocated, 2.55MB at the peak, 100kB not freed (exact)" in told
    assert "100.0% of stacks complete, 0 samples lost" in told
    for event, expected in story(100).items():
        assert figures(user, event) == expected
    assert all(stack[0] == "_start" and "main" in stack for stack in stacks(user, "allocated"))


def test_sampling_gives_each_figure_within_a_tenth(sonde, known):
    """4 GB of churn, a spike of 100 MB and a leak of 4 MB. A tenth is over 4 standard deviations."""
    assert "(estimates)" in record(sonde, known, "story", 4000, how="--heap").stderr
    for event, expected in story(4000).items():
        found = figures(sonde, event)
        for column in (0, 1):
            total = sum(pair[column] for pair in found.values())
            assert total == pytest.approx(sum(pair[column] for pair in expected.values()), rel=0.1)


def test_a_coarse_distance_keeps_totals_and_peak(sonde, known):
    """Independent draws would miss the total by 1.6% and the spike by 10%, on average."""
    record(sonde, known, "story", 4000, how="--heap=1M")
    assert figures(sonde, "allocated")["churn"][0] == pytest.approx(4e9, rel=0.001)
    assert figures(sonde, "peak")["spike"][0] == pytest.approx(1e8, rel=0.04)
    assert "churn" not in figures(sonde, "peak")


def test_a_fixed_distance_favours_neither_small_nor_large_blocks(sonde, known):
    told = record(sonde, known, "sizes", how="--heap=8K").stderr
    found = figures(sonde, "allocated")
    assert found["small_blocks"] == pytest.approx((32_000_000, 2_000_000), rel=0.1)
    assert found["large_blocks"] == pytest.approx((32_000_000, 4000), rel=0.1)
    assert int(re.search(r"\((\d+) samples", told)[1]) == pytest.approx(64_000_000 / 8192, rel=0.1)


@each_allocator
def test_the_malloc_family(sonde, known, allocator):
    over(sonde, allocator, known, "family")
    check_family(sonde)
    assert list(figures(sonde, "allocated", key="allocator")) == ["malloc"]


@each_allocator
def test_new_and_delete(sonde, program, allocator):
    operators = program(PROGRAMS / "operators.cpp", "-O2")
    said = over(sonde, allocator, operators).stdout
    assert allocator or said == "thrown, 1 handled, 0 replaced\n"
    check_operators(sonde)
    assert NEW.items() <= figures(sonde).items()


def test_a_programs_own_new_is_still_called(sonde, program):
    operators = program(PROGRAMS / "operators.cpp", "-O2", "-DREPLACE")
    assert record(sonde, operators).stdout == run(operators).stdout
    check_operators(sonde)


def test_a_library_that_is_loaded_and_closed(sonde, known, program):
    plugin = program(PROGRAMS / "operators.cpp", "-O2", "-shared", "-fPIC", name="plugin.so")
    assert record(sonde, known, "plugin", plugin).stdout == "thrown, 1 handled, 0 replaced\n"
    check_operators(sonde)


def test_rust(sonde, program):
    record(sonde, program(PROGRAMS / "boxes.rs", "-O"))
    assert bytes_through(stacks(sonde), "boxes::leak_vector") == 123_456
    assert bytes_through(stacks(sonde), "boxes::grow_and_drop") == 0
    assert bytes_through(stacks(sonde, "peak"), "boxes::grow_and_drop") == 8 << 17


def test_anonymous_mappings(sonde, known):
    record(sonde, known, "mappings")
    check_mappings(sonde)


@pytest.mark.parametrize("how", ["--heap=all", "--heap=200"])
def test_threads_free_each_others_blocks(sonde, known, how):
    record(sonde, known, "threads", how=how)
    live = figures(sonde)
    assert "churn" not in live
    assert live["in_thread"] == pytest.approx((80_000, 800), rel=0 if "all" in how else 0.3)


def test_a_fork_counts_inherited_blocks_once(sonde, known):
    record(sonde, known, "forks")
    assert figures(sonde) == {"before_fork": (5_000_000, 1), "in_child": (9_000_000, 3)}
    assert figures(sonde, "peak") == {"before_fork": (5_000_000, 1), "in_child": (3_000_000, 1)}


def test_children_with_environments_of_their_own(sonde, known):
    spawn = f"import os; os.waitpid(os.posix_spawn('{known}', ['x', 'leak', '4'], {{}}), 0)"
    script = f'{known} leak 1; env -i {known} leak 2; /usr/bin/python3 -Ic "{spawn}"'
    told = sonde("record", "-o", "perf.data", "--heap=all", "--runtimes=off", "sh", "-c", script)
    assert "not observed" not in told.stderr
    assert figures(sonde)["leak"] == (7000, 7)


def test_a_signal_during_malloc(sonde, known):
    blocks, signals = map(int, record(sonde, known, "interrupted").stdout.split())
    allocated = figures(sonde, "allocated")
    assert allocated["churn"] == (100 * blocks, blocks)
    assert allocated["in_handler"] == (PAGE * signals, signals)
    assert not {"churn", "in_handler"} & figures(sonde).keys()


def test_deep_stacks_and_coroutines(sonde, known):
    assert "100.0% of stacks complete" in record(sonde.unprivileged(), known, "stacks").stderr
    by_size = {size: stack for stack, size in stacks(sonde.unprivileged()).items()}
    assert by_size[777].count("descend") == 501 and by_size[777][0] == "_start"
    assert by_size[888][-2:] == ("on_fiber", "leak")


def test_a_programs_own_preload(sonde, known, program):
    source, shared = PROGRAMS / "own_preload.c", ["-O2", "-shared", "-fPIC"]
    wrapper = program(source, *shared, name="own.so")
    options = preloading(wrapper, ASAN_OPTIONS="verify_asan_link_order=0:detect_leaks=0")
    assert record(sonde, known, "leak", 7, **options).stdout == "wrapped\n"
    assert figures(sonde)["leak"] == (7000, 7)
    faker = program(source, *shared, "-DSTOP_TIME", name="own.so")
    assert record(sonde, "env", f"LD_PRELOAD={faker}", known, "leak", 7).stdout == "wrapped\n"
    assert figures(sonde)["leak"] == (7000, 7)


@pytest.mark.parametrize("kind", ["address", "thread"])
def test_a_program_under_a_sanitizer(sonde, program, kind):
    checked = build_known_heap(program, f"-fsanitize={kind}")
    record(sonde, "env", "ASAN_OPTIONS=detect_leaks=0", "setarch", "-R", checked, "story", 10)
    assert figures(sonde)["leak"] == (10_000, 100)


def test_numpy_arrays_are_charged_to_their_lines(sonde):
    user, script = sonde.unprivileged(), Path("arrays.py")
    script.write_text((PROGRAMS / script).read_text())
    record(user, "/usr/bin/python3", script, how="--heap=256K")
    allocated, peak = stacks(user, "allocated"), stacks(user, "peak")
    for found, function, size in [
        (peak, "make_kept", 24_000_000),
        (peak, "make_dropped", 40_000_000),
        (allocated, "in_thread", 8_000_000),
    ]:
        assert bytes_through(found, function) == pytest.approx(size, abs=1 << 20)
    line = script.read_text().splitlines().index("    return numpy.empty(3_000_000)  # kept") + 1
    assert f"arrays.py:{line}" in user("script", "-F", "period,ip,sym,srcline").stdout


RUBY = "def make = 'x' * 50_000_000; make"
# Its frames are read a moment later: so its closure is old and does not move, and it stays.
JAVASCRIPT = """function make() { return Buffer.alloc(5e7) }
gc(), gc(), make(), console.log("done"), process.stdin.resume()"""


@pytest.mark.parametrize(
    "command",
    [["/usr/bin/ruby", "--disable-gems", "-e", RUBY], ["node", "--expose-gc", "-e", JAVASCRIPT]],
    ids=["ruby", "javascript"],
)
def test_other_runtimes(sonde, command):
    record_started(sonde, *command, options=["--heap=1M"])
    found = stacks(sonde, "allocated")
    assert bytes_through(found, "make") + bytes_through(found, "Object#make") >= 50_000_000


def test_a_program_that_is_killed_leaves_its_profile(sonde, known):
    assert record(sonde, known, "killed", check=False).returncode == 128 + signal.SIGKILL
    assert figures(sonde)["leak"] == figures(sonde, "peak")["leak"] == (10_000_000, 100)


@contextmanager
def obeying(sonde, known, how, count):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    script = f"{known} obey {count}; echo ended $?"
    with sonde.start("record", "-o", "perf.data", how, "sh", "-c", script, **pipes) as recorder:
        try:
            assert recorder.stdout.readline() == b"ready\n"
            yield recorder
        finally:
            recorder.kill()


def go_on(recorder):
    recorder.stdin.write(b"x")
    recorder.stdin.flush()
    return recorder.stdout.readline()


def test_the_program_outlives_sonde(sonde, known):
    with obeying(sonde, known, "--heap=all", 0) as recorder:
        recorder.kill()
        recorder.wait()
        assert go_on(recorder) == b"ready\n"
        assert go_on(recorder) == b"ended 0\n"


def test_a_lost_free_is_no_leak(sonde, known):
    with obeying(sonde, known, "--heap=2", 0) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        wait_for_stop(recorder.pid)
        assert go_on(recorder) == b"ready\n"
        recorder.send_signal(signal.SIGCONT)
        assert go_on(recorder) == b"ended 0\n"
        assert b"may have lost frees" in recorder.stderr.read() and recorder.wait() == 0
    report = sonde("report", "--stdio")
    assert "may have lost frees" in report.stderr and "Total Lost Samples: 0" not in report.stdout
    assert [stack[-2:] for stack in stacks(sonde) if "freed_later" in stack] == [
        ("freed_later", "[perhaps freed]")
    ]
