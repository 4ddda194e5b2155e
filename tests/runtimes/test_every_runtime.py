"""What holds for every managed runtime, on a program whose split is known by construction."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from support import TESTS, Tool, wait_until
from support.runtimes import (
    INSTALLED,
    LANGUAGES,
    as_user,
    each_runtime,
    each_user,
    installed,
    record_attached,
    record_started,
    stacks_of,
    waiting,
)
from support.stack_text import could_be_share, is_complete, names, user_stacks

# Three points take thousands of samples, and a quiet machine.
SECONDS = 3 if INSTALLED else 0.4
CALLS = {"10us": 60, "100ms": 600_000} if INSTALLED else {"10us": 60}


def true_shares(printed):
    """A machine's speed drifts too much for a few long calls, so those are timed too."""
    laps = [float(line) for line in re.findall(r"^\d+\.\d+$", printed, re.M)]
    spent = [sum(laps[call + 1 :: 4]) - sum(laps[call::4]) for call in range(3)]
    return [each / sum(spent) for each in spent] if laps else [0.6, 0.3, 0.1]


def check_split(runtime, stacks, printed=""):
    language = runtime.language
    chains = [language.sixty, language.thirty, language.ten]
    owns = [runtime.own(stack) for stack in stacks]
    counts = [sum(own[-len(chain) :] == chain for own in owns) for chain in chains]
    total = sum(counts)
    assert total > 100
    # A frame that was read too late would show under another's caller.
    for own in owns:
        for chain in chains:
            assert chain[0] not in own or set(own[own.index(chain[0]) :]) <= set(chain)
    for count, share in zip(counts, true_shares(printed), strict=True):
        if INSTALLED:
            assert count / total == pytest.approx(share, abs=0.03)
        assert count and could_be_share(count, total, share)
    working = [stack for stack in stacks if runtime.own(stack)]
    assert sum(map(is_complete, working)) >= 0.95 * len(working)


@each_runtime()
@each_user
@pytest.mark.parametrize("call", CALLS)
def test_a_started_program_has_its_split(sonde, runtime, is_root, call):
    command = runtime.split(CALLS[call], SECONDS)
    stacks = stacks_of(as_user(sonde, is_root), *command, options=["-F", 1999])
    check_split(runtime, stacks, Path("told.txt").read_text())


@each_runtime()
@each_user
@pytest.mark.parametrize("call", CALLS)
def test_an_attached_program_has_its_split(sonde, runtime, is_root, call):
    with waiting(runtime.split(CALLS[call], SECONDS, "wait"), is_root) as process:
        record_attached(as_user(sonde, is_root), process, "-F", 1999)
        process.stdin.close()
        assert process.wait() == 0
    check_split(runtime, user_stacks(as_user(sonde, is_root)), Path("printed.txt").read_text())


@each_runtime()
@each_user
def test_a_program_in_a_container_has_its_split(sonde, runtime, is_root):
    """It has ids of its own, and its program is at a path that only it sees."""
    program, *arguments = runtime.split(60, SECONDS)
    home = Path(shutil.which(program)).resolve().parent.parent
    inside = Path(shutil.which(program)).resolve().relative_to(home)
    Path("home").mkdir()
    start = f'mount --rbind {home} home && exec home/{inside} "$@"'
    unshare = ["unshare", *["--map-root-user"] * (not is_root), "--pid", "--fork", "--mount-proc"]
    command = [*unshare, "sh", "-c", start, "-", *arguments]
    if as_user(Tool("env"), is_root)(*unshare, "true", check=False).returncode:
        pytest.skip("missing kernel feature: namespaces for this user")
    check_split(runtime, stacks_of(as_user(sonde, is_root), *command, options=["-F", 1999]))


@each_runtime()
def test_every_view_has_the_language(sonde, perf, runtime):
    language, hottest = runtime.language, runtime.language.sixty[0]
    place = f"{language.source}:{runtime.line_of('THE HOT LINE')}"
    record_started(sonde, *runtime.split(60, 0.5))
    listing = sonde("annotate", "--stdio", hottest).stdout
    assert float(re.search(r"([\d.]+) : \d+ .*THE HOT LINE", listing)[1]) > 10

    os.remove(language.source)
    assert place in sonde("report", "--stdio", "-g", "none", "--sort", "srcline").stdout
    lines = sonde("script", "-F", "ip,sym,srcline").stdout
    assert f"{language.source}:{runtime.line_of('THE CALL')}\n" in lines
    assert hottest in sonde("export", "--format", "folded", "-o", "-").stdout
    sonde("flame", "-o", "flame.svg")
    assert f">{language.name}</text>" in Path("flame.svg").read_text()
    count = [len(tool("script", "-G", "-F", "tid").stdout.split()) for tool in (sonde, perf)]
    assert count[0] == count[1] > 0


@each_runtime()
def test_the_native_stack_alone_can_be_had(sonde, sonde_as_perf, runtime):
    command = runtime.split(1000, 0.1)
    for tool, options in [(sonde, ["--runtimes=off"]), (sonde_as_perf, ["-g"])]:
        stacks = stacks_of(tool, *command, options=options)
        assert stacks and not any(map(runtime.own, stacks))


@each_runtime()
def test_top_has_the_language(sonde, runtime):
    with waiting(runtime.split(1000, 600, "wait"), os.geteuid() == 0) as process:
        print(file=process.stdin, flush=True)
        with open("top.txt", "w") as out:
            top = sonde.start("top", "--stdio", "-g", "-d", 0.2, "-p", process.pid, stdout=out)
        try:
            wait_until(lambda: runtime.language.sixty[0] in Path("top.txt").read_text())
        finally:
            top.terminate()
            top.wait()


@each_runtime()
@each_user
def test_the_program_runs_on_when_sonde_is_killed(sonde, runtime, is_root):
    with waiting(runtime.split(1000, 600, "wait"), is_root) as process:
        print(file=process.stdin, flush=True)
        for delay in (0.05, 0.15, 0.3):
            options = ["-F", 9999, "-o", "perf.data", "-p", process.pid]
            with as_user(sonde, is_root).start("record", *options) as recorder:
                time.sleep(delay)
                recorder.send_signal(signal.SIGKILL)
            clock = (~process.pid << 3) | 2  # The kernel's id of its CPU time.
            goal = time.clock_gettime(clock) + 0.02
            wait_until(lambda: time.clock_gettime(clock) > goal)  # noqa: B023
        assert process.poll() is None


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language.package)
def test_an_unknown_version_gives_native_stacks_and_one_line(sonde, language):
    unknown = [each for each in installed(language) if each.version in language.unknown_versions]
    if not unknown:
        pytest.skip("optional input: SONDE_RUNTIMES holds no version that sonde does not know")
    told = record_started(sonde, *unknown[0].split(1000, 0.2))
    assert told.count("has native stacks only") == 1
    stacks = user_stacks(sonde)
    assert stacks and not any(map(unknown[0].own, stacks))


def test_version_1_of_the_stored_functions_opens(sonde):
    stacks = user_stacks(sonde, TESTS / "fixtures/functions-v1.data", "-f")
    assert ["Mill.grind", "main", "<module>"] in [names(stack)[:3] for stack in stacks]
