"""trace, against programs whose calls are known and against strace."""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import PROGRAMS, ROOT, run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="kernel feature: tracepoints need root")
HEAD = r"^ +\d+\.\d{3} \( *\d+\.\d{3} ms\): known_calls/\d+ "


@pytest.fixture(scope="module")
def known(program):
    return program(PROGRAMS / "known_calls.c", "-O1", "-pthread", "-Wno-unused-result")


def trace(sonde, *args, **options):
    """The lines of a trace, with single spaces before each result."""
    result = sonde("trace", "-o", "trace.txt", *args, check=False, **options)
    assert result.returncode in (0, 7), result.stderr
    return re.sub(r"\) +=", ") =", Path("trace.txt").read_text())


def objects(sonde, *args):
    sonde("trace", "--json", "-o", "trace.json", *args, check=False)
    return [json.loads(line) for line in Path("trace.json").read_text().splitlines()]


def check_known_arguments(text):
    names = re.findall(
        r'access\(filename: "missing-(\d+)", mode: R\|X\) = -1 ENOENT \(No such', text
    )
    assert names == [str(i) for i in range(200)]
    for call in [
        r'access(filename: "a \"b\"\x0a\x1b[2J\xff", mode: F) = -1 ENOENT',
        "access(filename: 0x8, mode: F) = -1 EFAULT",
        'access(filename: "untouched", mode: F) = -1 ENOENT',
        'openat(dfd: CWD, filename: "name", flags: RDWR|CREAT|CLOEXEC, mode: 0640) = 3',
        "fsync(fd: 20) = -1 EBADF",
        "socket(family: LOCAL, type: STREAM|NONBLOCK) = 3",
        "rt_sigreturn() = 0",
        "syscall_500(arg0: 0x1, arg1: 0x2) = -1 ENOSYS",
    ]:
        assert re.search(HEAD + re.escape(call), text, re.MULTILINE), call
    for part in [
        "uservaddr: { .family: LOCAL, path: no-socket }",
        "umyaddr: { .family: INET, port: 0, addr: 127.0.0.1 }",
        "sig: USR1) = 0",
        "rqtp: { .tv_sec: 0, .tv_nsec: 300000000 }",
        "exit_group(error_code: 7) = ?",
    ]:
        assert part in text


def test_arguments_are_those_of_the_call(sonde, known, here):
    text = trace(sonde, known)
    check_known_arguments(text)
    assert f"fsync(fd: 20<{here}/name>) = 0" in text


def test_a_recording_has_the_strings_too(sonde, perf, known):
    assert sonde("trace", "record", "-o", "perf.data", known, check=False).returncode == 7
    check_known_arguments(trace(sonde, "-i", "perf.data"))
    assert perf("script", "-F", "event").stdout.count("raw_syscalls:sys_enter") > 200


def test_a_recording_of_perfs_has_pointers(sonde, perf, known):
    perf("trace", "record", "-o", "perf.data", known, check=False)
    text = trace(sonde, "-i", "perf.data", "-e", "access")
    assert len(re.findall(r"access\(filename: 0x[0-9a-f]+, mode: R\|X\)", text)) == 200


def test_output_goes_to_standard_error_and_the_status_is_the_commands(sonde):
    result = sonde("trace", "-e", "write", "sh", "-c", "echo hi; exit 3", check=False)
    assert (result.returncode, result.stdout) == (3, "hi\n")
    assert re.fullmatch(
        r'.* sh/\d+ write\(fd: 1<pipe:\[\d+\]>, buf: "hi\\n", count: 3\) += 3\n', result.stderr
    )


@pytest.mark.parametrize(
    "options, expected",
    [
        (["-e", "fsync, kill"], {"fsync": 2, "kill": 1}),
        (["-e", "*sync"], {"fsync": 2}),
        (["-e", "f*", "-e", "!*stat*,futex"], {"fsync": 2}),
        (["-e", "fsync,kill", "--failure"], {"fsync": 1}),
        (["-e", "kill,*sleep", "--duration", "290"], {"clock_nanosleep": 1}),
        (["-e", "access", "--max-events", "5"], {"access": 5}),
    ],
)
def test_selection(sonde, known, options, expected):
    assert Counter(call["name"] for call in objects(sonde, *options, known)) == expected


def test_negation_keeps_the_rest(sonde, known):
    names = {call.get("name") for call in objects(sonde, "-e", "!access,kill", known)}
    assert {"fsync", "syscall_500"} <= names and not {"access", "kill"} & names


def test_summary(sonde, known):
    text = trace(sonde, "--errno-summary", known)
    assert "fsync(" not in text
    assert re.search(r"^   fsync +2 +1( +\d+\.\d{3}){4} +\d+\.\d\d%\n\t+EBADF: 1$", text, re.M)
    (sleep,) = [
        row for row in objects(sonde, "-S", "-e", "*sleep", known) if row["type"] == "summary"
    ]
    assert sleep["calls"] == 1 and sleep["min_ns"] == sleep["total_ns"] >= 300_000_000


def strace_calls(*command):
    """(name, errno or None, first string) of each call that returned."""
    run("strace", "-ff", "-qq", "-s4096", "-o", "strace", *command, check=False)
    for path in Path().glob("strace.*"):
        for name, arguments, errno in re.findall(
            r"^(\w+)\((.*)\) += (?:-1 (E\w+)|\w).*$", path.read_text(), re.MULTILINE
        ):
            string = re.search(r'"([^"]*)"', arguments)
            yield name, errno or None, string and string[1]


@pytest.mark.parametrize("scene", ["ls", "git", "server"])
def test_counts_errors_and_paths_agree_with_strace(sonde, known, scene):
    if scene == "git":
        run(
            "sh",
            "-c",
            f"cp -r {ROOT}/docs repo && cd repo && git init -q && git add . && touch -d 2020-01-01 * && git status",
        )
    command = {
        "ls": ["ls", "-R", ROOT / "src"],
        "git": ["git", "-C", "repo", "--no-optional-locks", "status"],
        "server": [known, "server"],
    }[scene]
    # Threads and memory allocation race, so these differ from run to run.
    unsteady = {"futex", "mmap", "munmap", "mprotect", "wait4"} if scene == "server" else set()
    theirs = [call for call in strace_calls(*command) if call[0] not in unsteady]
    lines = objects(sonde, "-S", *command)

    calls, errors = Counter(), Counter()
    for row in lines:
        if row["type"] == "summary" and row["name"] not in unsteady:
            calls[row["name"]] += row["calls"]
            errors.update({(row["name"], errno): n for errno, n in row["errnos"].items()})
    assert calls == Counter(name for name, _, _ in theirs)
    assert errors == Counter((name, errno) for name, errno, _ in theirs if errno)

    with_paths = {"openat", "access", "newfstatat", "statx", "chdir"}
    assert Counter(
        (call["name"], call["args"]["filename"])
        for call in lines
        if call["type"] == "syscall" and call["name"] in with_paths
    ) == Counter((name, path) for name, _, path in theirs if name in with_paths)


def test_losses_are_reported_and_never_pair_two_calls(sonde, known):
    lines = objects(sonde, "-m", "2", "-e", "lseek", known, "seek")
    assert any(line["type"] == "lost" for line in lines)
    paired = [line for line in lines if "duration_ns" in line]
    assert all(call["args"]["offset"] == call["result"] for call in paired)


def test_the_default_rings_keep_every_call(sonde, known):
    text = trace(sonde, "-e", "lseek", known, "seek")
    offsets = re.findall(r"offset: (\d+), whence: SET\) = \1\n", text)
    assert len(offsets) == 300000


def test_stacks_are_complete(sonde, known):
    (call,) = objects(sonde, "--call-graph", "dwarf", "-e", "getppid", known)
    symbols = [frame["symbol"] for frame in call["stack"]]
    assert "ask_for_parent" in symbols and "main" in symbols and symbols[-1] == "_start"
    frames = trace(sonde, "--max-stack", "2", "-e", "getppid", known).splitlines()[1:]
    assert len(frames) == 2 and frames[1] == f"{' ' * 39}ask_for_parent ({known})"


def test_other_events_mix_in_with_their_filter(sonde, known):
    marker = ["--event", f"usdt:{known}:known:step", "--filter", "arg1 == 1 || arg1 == 3"]
    lines = trace(sonde, "--no-sys", *marker, known).splitlines()
    assert [re.fullmatch(r" +\d+\.\d{3} \S+:step\(.*arg1: (\d)\)", line)[1] for line in lines] == [
        "1",
        "3",
    ]
    mixed = objects(sonde, "-e", "getppid,exit_group", *marker, known)
    assert [line["type"] for line in mixed] == ["syscall", "event", "event", "syscall"]


def test_page_faults(sonde, known):
    text = trace(sonde, "--no-syscalls", "-F", "all", known)
    assert re.search(
        HEAD + r"minfault \[\w+\+0x\w+\] => /\S+libc\.so\.6@0x\w+ \(x\.\)$", text, re.M
    )


def test_a_running_process_and_its_exclusion(sonde, known):
    with subprocess.Popen([known, "beat"]) as first, subprocess.Popen([known, "beat"]) as second:
        try:
            both = ["-p", f"{first.pid},{second.pid}", "--max-events", "20", "-e", "access"]
            calls = objects(sonde, *both, "--filter-pids", first.pid)
        finally:
            first.kill()
            second.kill()
    assert {call["pid"] for call in calls} == {second.pid}
    assert calls[-1]["args"]["filename"] == "beat"


@pytest.mark.parametrize(
    "words, message",
    [
        (["-e", "opnat", "true"], "did you mean 'openat'?"),
        (
            ["-e", "read", "--filter", "fd == 1", "true"],
            "must follow an -e that names a tracepoint",
        ),
        (["--no-syscalls", "true"], "nothing to trace"),
        (["-i", "perf.data", "true"], "-i takes no command"),
        (["no-such-program"], "no-such-program"),
    ],
)
def test_mistakes(sonde, words, message):
    assert message in sonde.fails("trace", *words)


def test_an_ordinary_user_is_told_what_is_missing(sonde):
    assert "hint: " in sonde.unprivileged().fails("trace", "--kernel-syscall-graph", "true")
    assert "hint: " in sonde.unprivileged().fails("trace", "-e", "sched:sched_switch", "true")
