"""record: targets, options, output forms and ends. perf reads the files wherever it can."""

import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import CASES, run, wait_until
from support.recording import (
    FAULTS,
    OUT,
    PIPES,
    attached,
    build_toucher,
    has_ended,
    leaves,
    obedient,
    order,
    running,
    stacks,
    touches,
)

FAMILY = ("main", 10, "thread", 20, "child", 30)
ALL_OF_FAMILY = {"main": 10, "thread": 20, "child": 30}


@pytest.fixture(scope="module")
def toucher(program):
    return build_toucher(program)


def attr_of(perf):
    return perf("evlist", "-v", "-i", "perf.data").stdout


def test_default_recording(sonde, perf, toucher):
    with open(os.devnull, "w") as nowhere:
        said = sonde("record", toucher, "spin", 150, stdout=nowhere).stderr
    assert Path("perf.data").stat().st_mode & 0o777 == 0o600
    assert re.search(r"sample_freq }: 999, .*CALLCHAIN.* clockid: 1", attr_of(perf))
    assert "STACK_USER" not in attr_of(perf)
    assert ("cpu-clock" in said) == attr_of(perf).startswith("cpu-clock")
    assert re.search(r"\d+\.\d% of stacks complete, 0 samples lost", said)
    found = stacks(perf)
    assert f"perf.data ({len(found)} samples)" in said
    spinning = [stack for stack in found if stack[0] == "spin"]
    assert len(spinning) > 50
    assert all("main" in stack and stack[-1] == "_start" for stack in spinning)
    assert leaves(sonde)["spin"] == len(spinning)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["-g"],
        ["-z"],
        ["--call-graph", "fp"],
        ["--call-graph", "dwarf,64000", "-g", "--aio", "--sample-cpu", "--mmap-pages", "16M"],
        ["-d", "-W", "-T", "-P", "-R", "-s", "--phys-data", "--namespaces", "--switch-events"],
        ["-e", "cpu-clock/period=1000000/", "--group", "-g", "--buildid-all"],
    ],
    ids=" ".join,
)
def test_threads_and_children_are_sampled_exactly(sonde, perf, toucher, options):
    if "--phys-data" in options and os.geteuid():
        pytest.skip("kernel feature: physical addresses need root")
    sonde("record", *OUT, *FAULTS, *options, toucher, *FAMILY)
    found = touches(perf)
    assert touches(sonde) == found
    if "--group" in options:
        assert "{" in perf("evlist", "-g", "-i", "perf.data").stdout
        assert all(0 <= found[who] - count <= 3 for who, count in ALL_OF_FAMILY.items())
    else:
        assert found == ALL_OF_FAMILY


@pytest.mark.parametrize("option", ["-i", "--per-thread"])
def test_no_inherit(sonde, toucher, option):
    sonde("record", *OUT, *FAULTS, option, toucher, *FAMILY)
    assert touches(sonde) == {"main": 10}


def test_period(sonde, toucher):
    sonde("record", *OUT, "-e", "page-faults:u", "-c", 10, "--per-thread", toucher, "main", 1000)
    assert touches(sonde) == {"main": 100}


def test_sampled_group_is_stored_once(sonde, perf, toucher):
    sonde("record", *OUT, "-g", "-e", "{page-faults,minor-faults}:uS", "-c", 1, toucher, "main", 10)
    assert touches(perf) == touches(sonde) == {"main": 20}


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_attach(sonde, perf, toucher, flag):
    with obedient(toucher) as target:
        order(target, "main 7")
        (helper,) = {int(tid) for tid in os.listdir(f"/proc/{target.pid}/task")} - {target.pid}
        with attached(sonde, *FAULTS, "-g", flag, target.pid if flag == "-p" else helper):
            for words in "main 10", "thread 20", "child 30":
                order(target, words)
    assert touches(perf) == (ALL_OF_FAMILY if flag == "-p" else {"thread": 20})
    assert all("await_orders" in s for s in stacks(sonde) if s[0] == "touch_in_thread")


def test_attached_recording_ends_with_its_target(sonde, toucher):
    with (
        obedient(toucher) as target,
        running(sonde.start("record", *OUT, *FAULTS, "-p", target.pid)) as recorder,
    ):

        def is_recorded():
            order(target, "main 1")
            return "touch" in sonde("script", "-i", "perf.data", check=False).stdout

        wait_until(is_recorded)
        order(target, "thread 20")
        target.kill()
        assert recorder.wait() == 0
    assert touches(sonde)["thread"] == 20


def test_many_threads_raise_the_descriptor_limit(sonde, toucher):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    crowd = min(300, hard // (4 * os.cpu_count()))
    with obedient(toucher) as target:
        order(target, f"crowd {crowd}")
        with attached(sonde.under("prlimit", "--nofile=64:"), *FAULTS, "-p", target.pid):
            order(target, "thread 20")
    assert touches(sonde) == {"thread": 20}


def test_exit_status_and_old_file(sonde, toucher):
    Path("perf.data").write_text("earlier")
    assert sonde("record", *OUT, toucher, "exit", 42, check=False).returncode == 42
    assert Path("perf.data.old").read_text() == "earlier"
    killed = sonde("record", *OUT, "sh", "-c", "kill -KILL $$", check=False)
    assert killed.returncode == 128 + signal.SIGKILL
    assert "Killed" in killed.stderr


def test_a_missing_command_replaces_nothing(sonde):
    Path("perf.data").write_text("earlier")
    result = sonde("record", *OUT, "no-such-command", check=False)
    assert result.returncode == 127
    assert "cannot run no-such-command: No such file" in result.stderr
    assert Path("perf.data").read_text() == "earlier"


def test_a_bad_output_runs_nothing(sonde):
    assert "cannot create absent/x" in sonde.fails("record", "-o", "absent/x", "touch", "ran")
    assert not Path("ran").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly(sonde, perf, toucher, stop):
    with running(sonde.start("record", *OUT, *FAULTS, toucher, **PIPES)) as recorder:
        order(recorder, "main 10")
        recorder.send_signal(stop)
        assert recorder.wait() == -stop
        assert recorder.stdout.read() == ""  # The command has gone too.
    assert touches(perf) == {"main": 10}
    assert str(toucher) in perf("buildid-list", "-i", "perf.data").stdout


def test_stop_after_ends_the_command(sonde):
    said = sonde("record", *OUT, "--stop-after", "0.2", "sh", "-c", "echo $$; exec sleep 600")
    assert not said.stdout or has_ended(int(said.stdout))
    assert "Captured and wrote" in said.stderr


def test_control(sonde, toucher):
    os.mkfifo("ctl")
    os.mkfifo("ack")
    options = ["-D", "-1", "--control", "fifo:ctl,ack"]
    with (
        running(sonde.start("record", *OUT, *FAULTS, *options, toucher, **PIPES)) as recorder,
        open("ctl", "w") as commands,
        open("ack") as acks,
    ):
        for command, words in [
            ("ping", "main 1"),
            ("enable", "main 20"),
            ("disable page-faults:u", "main 300"),
            (" Enable\r", "thread 5"),
            ("stop", None),
        ]:
            print(command, file=commands, flush=True)
            assert acks.readline() == "ack\n"
            if words:
                order(recorder, words)
        assert recorder.wait() == 0
    assert touches(sonde) == {"main": 20, "thread": 5}


def test_delay(sonde, toucher):
    sonde("record", *OUT, *FAULTS, "-D", 600000, toucher, "main", 10)
    assert not leaves(sonde)
    delayed = sonde.start(
        "record", *OUT, *FAULTS, "-D", 20, toucher, **PIPES, stderr=subprocess.PIPE
    )
    with running(delayed):
        while delayed.stderr.readline() != "sonde: Events enabled\n":
            assert delayed.poll() is None
        order(delayed, "main 10")
        delayed.communicate()
    assert touches(sonde) == {"main": 10}
    assert "Events disabled" in sonde("record", *OUT, "-D", "0-20", "sleep", 600).stderr


def test_pipe(sonde, perf, toucher):
    script = f"echo chatter; exec {toucher} main 10"
    piped = sonde("record", *FAULTS, "sh", "-c", script, text=False)
    assert b"chatter" in piped.stderr
    assert not Path("perf.data").exists()
    for tool in perf, sonde:
        text = tool("script", "-i", "-", "-F", "ip,sym", input=piped.stdout, text=False).stdout
        assert text.count(b"touch_in_main") == 10


def test_overwrite_keeps_the_latest(sonde, perf, toucher):
    one_cpu = sonde.under("taskset", "-c", min(os.sched_getaffinity(0)))
    orders = "main", 100, "child", 5000, "thread", 20
    one_cpu("record", *OUT, *FAULTS, "--overwrite", "-m", "16K", toucher, *orders)
    found = touches(perf)
    assert found.keys() == {"child", "thread"}
    assert found["thread"] == 20
    assert 300 < found["child"] < 16384 / 40


def test_max_size(sonde, toucher):
    said = sonde("record", *OUT, *FAULTS, "--max-size", "100K", toucher, "main", 10**12).stderr
    assert "size limit" in said
    assert 100 << 10 <= Path("perf.data").stat().st_size < 120 << 10
    assert touches(sonde)["main"] > 2000


def test_registers(sonde, perf, toucher):
    assert " SP " in sonde("record", "--user-regs=?").stdout.upper()
    sonde("record", *OUT, *FAULTS, "-g", "--user-regs=sp", "-Isp", toucher, "main", 1)
    text = perf("script", "-i", "perf.data", "-F", "iregs,uregs").stdout
    pairs = re.findall(r"ABI:2 +SP:(\w+) +ABI:2 +SP:(\w+)", text, re.I)
    assert pairs
    assert all(interrupted == user for interrupted, user in pairs)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-F 1000"], r"sample_freq }: 1000, .* freq: 1"),
        (["-k", "CLOCK_MONOTONIC_RAW"], r"clockid: 4"),
        (["--all-user"], r"exclude_kernel: 1"),
        (["--call-graph", "none"], r"sample_type: IP\|TID\|TIME\|PERIOD,"),
        (["--call-graph", "fp,8", "-g"], r"sample_max_stack: 8$"),
        (["--call-graph=dwarf", "-g"], r"STACK_USER.* sample_stack_user: 8192"),
        (["-e", "cpu-clock"], r"sample_type: IP\|TID\|TIME\|PERIOD,"),
        (["-e", "cpu-clock/call-graph=fp,freq=50/", "-F99"], r"}: 50, .*CALLCHAIN"),
    ],
    ids=str,
)
def test_attr(sonde, perf, options, expected):
    sonde("record", *OUT, *options, "true")
    assert re.search(expected, attr_of(perf))


def test_cycles_fall_back_to_a_clock(sonde, perf):
    said = sonde("record", *OUT, "-e", "cycles:u", "true").stderr
    assert attr_of(perf).startswith("cpu-clock:u: type: 1") == ("using cpu-clock" in said)


def test_aligned_compression(sonde, toucher):
    sonde("record", *OUT, *FAULTS, "--compressed2", toucher, "main", 10)
    assert "COMPRESSED2" in sonde("report", "--stats", "-i", "perf.data").stdout
    assert touches(sonde) == {"main": 10}


def test_configured_meaning_of_g(sonde, perf):
    Path(".perfconfig").write_text("[call-graph]\nrecord-mode = dwarf\ndump-size = 4096\n")
    sonde("record", *OUT, "-g", "true")
    assert "sample_stack_user: 4096" in attr_of(perf)


def test_stacks_of_a_thread_stay_complete(sonde, toucher):
    """Once the root of a thread's stack is known, less of each copy is taken from the ring."""
    with running(sonde.start("record", *OUT, *FAULTS, "-g", toucher, **PIPES)) as recorder:
        order(recorder, "thread 30")
        wait_until(lambda: touches(sonde))
        order(recorder, "thread 30")
        recorder.communicate()
    found = [stack for stack in stacks(sonde) if stack[0] == "touch_in_thread"]
    assert len(found) == 60
    assert found[0][-1] != "[truncated]"
    assert all(stack == found[0] for stack in found)


def test_frequency_limit(sonde, perf):
    said = sonde("record", *OUT, "-e", "cpu-clock", "-F", 10**9, "true").stderr
    assert f"}}: {re.search(r'maximum of ([0-9]+) Hz', said)[1]}," in attr_of(perf)
    assert "above" not in sonde("record", *OUT, "-e", "cpu-clock", "-F", "max", "true").stderr
    assert "max_sample_rate" in sonde.fails("record", *OUT, "-F", 10**9, "--strict-freq", "true")


def test_defaults_under_the_name_perf(sonde_as_perf, perf):
    sonde_as_perf("record", *OUT, "true")
    assert "sample_freq }: 4000, sample_type: IP|TID|TIME|PERIOD," in attr_of(perf)
    sonde_as_perf("record", *OUT, "-g", "true")
    assert "CALLCHAIN" in attr_of(perf)
    assert "65535" not in attr_of(perf)


def test_build_ids_and_cache(sonde, perf, toucher):
    sonde("record", *OUT, *FAULTS, "-B", toucher, "main", 1)
    assert "<" not in perf("script", "-i", "perf.data", "--show-mmap-events").stdout
    assert touches(sonde) == {"main": 1}
    sonde("record", *OUT, *FAULTS, "-N", toucher, "main", 1)
    assert not list(Path().glob(".debug/**/elf"))
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", toucher).stdout)[1]
    assert build_id in perf("buildid-list", "-i", "perf.data").stdout
    sonde("record", *OUT, *FAULTS, toucher, "main", 1)
    assert list(Path().glob(f".debug/**/{build_id}/elf"))


def test_a_program_that_is_gone_at_once_has_names(sonde, toucher):
    shutil.copy(toucher, "brief")
    with running(sonde.start("record", *OUT, *FAULTS, "-N", "./brief", **PIPES)) as recorder:
        order(recorder, "main 10")
        os.unlink("brief")
        wait_until(lambda: "touch" in sonde("script", "-i", "perf.data").stdout)
        recorder.communicate()
    assert touches(sonde) == {"main": 10}


def test_unprivileged(sonde, program):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("kernel feature: perf_event_paranoid is not 2")
    user = sonde.unprivileged()
    said = user("record", *OUT, "-g", program(CASES / "fp-leaf-caller/main.c", "-O2")).stderr
    assert "the kernel's samples and stacks are left out" in said
    found = [stack for stack in stacks(user) if stack != ["[kernel]"]]
    assert len(found) > 50
    assert sum("main" in stack for stack in found) > 0.9 * len(found)
    user("record", *OUT, "--call-graph", "dwarf", "true")
    user.under("prlimit", "--memlock=0")("record", *OUT, "-m", 4, "true")

    refusal = user.fails("record", *OUT, "-e", "cpu-clock:k", "true")
    assert "observing the kernel is not permitted while kernel.perf_event_paranoid is 2" in refusal
    assert "perf_event_paranoid=1" in refusal and "CAP_PERFMON" in refusal
    assert "ulimit -l" in user.under("prlimit", "--memlock=0").fails("record", *OUT, "-m1G", "true")
    if not os.geteuid():
        assert "another user" in user.fails("record", *OUT, "-p", os.getpid())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-F", "0"], "above 0"),
        (["-F99", "-c5"], "not both"),
        (["-p", "4194305"], "cannot attach to process 4194305"),
        (["-p", "x"], "'x'"),
        (["-u", "no-such-user"], "no user 'no-such-user'"),
        (["-C", "60000"], "CPU 60000 is not online"),
        (["--call-graph", "dwraf"], "not auto, fp, dwarf, lbr or none"),
        (["--call-graph", "dwarf,70000"], "65528"),
        (["-m", "8,8"], "AUX"),
        (["-S"], "intel_pt//"),
        (["-k", "sundial"], "'sundial' is not"),
        (["-D", "20-10"], "must rise"),
        (["-D", "-2"], "is not MS"),
        (["-Iquux"], "unknown register 'quux'"),
        (["-e", "duration_time"], "cannot be sampled"),
        (["-e", "cpu-clock", "-b"], "cannot record these branches"),
        (["-e", "cpu-clock", "-G", "x"], "add -a"),
        (["--control", "fifo:absent"], "mkfifo"),
        (["--switch-output=5"], "a time such as"),
        (["--wall", "--overwrite"], "--wall must see every switch"),
    ],
    ids=str,
)
def test_bad_input(sonde, options, expected):
    assert expected in sonde.fails("record", *OUT, *options, "touch", "ran")
    assert not os.listdir()
