"""No command replaces a file that it reads, and one that fails leaves its output as it was."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import run, wait_until
from support.machines import ICE_LAKE
from support.recording import running

EARLIER = b"earlier\n"
# What a command needs after its options, when it is given no recording.
OPERANDS = dict.fromkeys(["record", "stat", "stat record", "mem record", "c2c record"], ("true",))
# Without -i, others may watch the whole machine.
READ_PERF_DATA = {"archive", "export", "flame", "stat"}
CONTENTS = {
    "--folded": b"main;work 1\n",
    "--metrics-file": b'[{"MetricName": "A", "MetricExpr": "1"}]',
}


@pytest.fixture(scope="module")
def writers(sonde, build_dir):
    """The other options that take a file, for each command with an --output in its table."""
    found = {}
    table = run(build_dir / "tools/completions", "fish").stdout
    for line in re.findall(r"^.* -l output .*", table, re.MULTILINE):
        command = " ".join(re.findall(r"subcommand_from ([\w-]+)", line))
        options = re.findall(r"(--[\w-]+)[ =]FILES?\b", sonde(*command.split(), "--help").stdout)
        found[command] = sorted(set(options) - {"--output"})
    assert {"record", "stat", "flame", "export", "trace", "inject", "archive"} <= set(found)
    return found


@pytest.fixture
def readers(sonde, writers, leaf_recording):
    """Each command that turns a recording into a file, and a recording that suits it."""
    sonde("stat", "record", "-o", "counts", "-e", "task-clock", "true")
    shutil.copy(leaf_recording, "samples")
    waits = "import threading; threading.Event().wait(0.02)"
    sonde("record", "--wall", "--runtimes=off", "-o", "waits", "/usr/bin/python3", "-Sc", waits)
    special = {
        "stat": (["stat", "-o", "out", "report"], "counts"),
        "lock contention": (["lock", "contention", "--user", "--output", "out"], "waits"),
    }
    return [
        special.get(command, ([*command.split(), "--output", "out"], "samples"))
        for command, options in writers.items()
        if "--input" in options or command == "stat"
    ]


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refuses(sonde, *words, **options):
    before = files()
    assert "would be lost" in sonde.fails(*words, **options), words
    assert files() == before, words


@pytest.mark.parametrize("way", ["name", "link", "symlink", "stdin", "descriptor", "default"])
def test_no_command_replaces_its_recording(sonde, readers, way):
    for words, recording in readers:
        if way == "default" and words[0] not in READ_PERF_DATA:
            continue
        shutil.copy(recording, "out")
        {"link": os.link}.get(way, os.symlink)("out", "perf.data")
        named = {"name": "./out", "stdin": "-", "descriptor": "/dev/stdin"}.get(way, "perf.data")
        with open("out", "rb") as stdin:
            refuses(sonde, *words, *([] if way == "default" else ["-i", named]), stdin=stdin)
        os.unlink("perf.data")


def test_no_command_replaces_a_part_of_a_directory(sonde, readers):
    os.mkdir("parts")
    os.symlink("parts/data", "out")
    for words, recording in readers:
        shutil.copy(recording, "parts/data")
        refuses(sonde, *words, "-i", "parts")


def test_no_command_replaces_the_file_of_another_option(sonde, on, writers, leaf_recording):
    shutil.copy(leaf_recording, "perf.data")
    for command, options in writers.items():
        for option in set(options) - {"--input"}:
            if command == "latency":  # It would need the right to probe.
                continue
            Path("out").write_bytes(CONTENTS.get(option, b"ffffffff81000000 T _text\n"))
            rest = OPERANDS.get(command, [] if option == "--folded" else ["-i", "perf.data"])
            tool = on(ICE_LAKE).sonde if command in ("mem record", "c2c record") else sonde
            refuses(tool, *command.split(), option, "out", "--output", "out", *rest)


@pytest.mark.parametrize(
    "line",
    [
        "export --format jsonl --comms other,file://out.old -o out.old",
        "flame --folded folded --diff out.old -o out.old",
        "flame --folded flame.html",
        "inject -i perf.data.old -o perf.data",
        "record --vmlinux out.old -o out true",
        "flame --diff perf.data.old -- true",
        "export --format jsonl -o program",
        "stat -o program ./program",
    ],
)
def test_inputs_that_are_less_plain(sonde, leaf, leaf_recording, line):
    for name in ("perf.data", "perf.data.old"):
        shutil.copy(leaf_recording, name)
    for name in ("out", "out.old", "folded", "flame.html"):
        Path(name).write_text("main;work 1\n")
    shutil.copy(leaf, "program")
    refuses(sonde, *line.split())


def test_a_missing_input_or_a_failed_write_changes_nothing(sonde, readers):
    Path("out").write_bytes(EARLIER)
    Path("out.old").write_bytes(EARLIER * 2)
    before = files()
    for words, recording in readers:
        assert "nosuch" in sonde.fails(*words, "-i", "nosuch")
        if words[0] != "trace":  # Of these samples it has nothing to write.
            assert "writ" in sonde.under("prlimit", "--fsize=9").fails(*words, "-i", recording)
        assert files() == before, words


@pytest.mark.parametrize("size", [0, 8, 99, 17 << 20])
@pytest.mark.parametrize("command", ["record", "stat", "stat --append", "stat record", "trace"])
def test_a_live_command_that_fails_changes_nothing(sonde, command, size):
    Path("out").write_bytes(b"e" * size)
    before = files()
    sonde.fails(*command.split(), "-o", "out", "./nosuch")
    if "append" not in command:
        sonde.under("prlimit", "--fsize=9").fails(*command.split(), "-o", "out", "true")
    assert files() == before


def test_links_modes_and_devices_stay_what_they_are(sonde, leaf_recording):
    os.chmod(shutil.copy(leaf_recording, "perf.data"), 0o644)
    export = ("export", "-o")
    expected = sonde(*export, "/dev/stdout").stdout
    assert expected and not sonde(*export, "/dev/null").stdout
    Path("file").write_bytes(EARLIER)
    os.chmod("file", 0o640)
    for link, target in (("link", "file"), ("dangling", "new")):
        os.symlink(target, link)
        sonde(*export, link)
        assert os.readlink(link) == target and Path(target).read_text() == expected
    assert os.stat("file").st_mode & 0o777 == 0o640
    with open("redirected", "w+") as held:
        sonde(*export, "/dev/stdout", stdout=held)
        assert held.read() == expected
    with open("empty", "w+") as held:
        sonde(*export, "empty")
        assert held.read() == expected
    assert len(os.listdir()) == 7


@pytest.mark.parametrize("size", [8, 17 << 20])
def test_a_live_output_can_be_followed(sonde, size):
    out = Path("out")
    out.write_bytes(b"e" * size)
    words = ("stat", "-e", "task-clock", "-I", "20", "-o", out, "cat")
    with out.open() as follower, sonde.start(*words, stdin=subprocess.PIPE) as stat:
        wait_until(lambda: out.exists() and "task-clock" in out.read_text())
        assert size > 8 or "task-clock" in follower.read()
    assert stat.returncode == 0 and os.listdir() == ["out"]


def mode_of(path):
    return os.stat(path).st_mode & 0o777


def test_an_output_is_no_more_open_than_its_recording(sonde, readers):
    over_another = [(["export", "-o", "out"], "samples", earlier) for earlier in (b"", EARLIER)]
    for words, recording, earlier in [(*reader, None) for reader in readers] + over_another:
        os.chmod(recording, 0o600)
        Path("out").unlink(missing_ok=True)
        if earlier is not None:
            Path("out").write_bytes(earlier)
            os.chmod("out", 0o644)
        sonde(*words, "-i", recording, umask=0o022)
        assert mode_of("out") == (0o644 if words[0] == "stat" else 0o600), words


def test_an_output_is_as_open_as_all_of_its_inputs(sonde, leaf_recording):
    def made(*words, **options):
        Path("out").unlink(missing_ok=True)
        sonde(words[0], "-o", "out", *words[1:], umask=0o022, **options)
        return mode_of("out")

    for mode in 0o644, 0o640, 0o600:
        os.chmod(shutil.copy(leaf_recording, f"{mode:o}"), mode)
    assert made("export", "-i", "644") == 0o644
    assert made("export", "-i", "644", "-i", "640") == 0o640
    assert made("flame", "-i", "644", "--diff", "600") == 0o600
    assert made("export", "-i", "600") == made("flame", "--folded", "-", input="a;b 1\n") == 0o600
    assert made("stat", "-e", "task-clock", "true") == 0o644
    if not os.geteuid():
        assert made("trace", "true") == 0o600
        os.chown("640", 0, 12345)
        assert made("export", "-i", "640") == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="kernel feature: tracepoints need root")
def test_a_cut_trace_does_not_replace_a_whole_one(sonde):
    sonde("trace", "record", "-o", "perf.data", "true")
    sonde("trace", "-i", "perf.data", "-o", "out")
    before = files()
    for source in ["-i", "perf.data"], ["ls", "-l", "/"]:
        limited = sonde.under("prlimit", f"--fsize={len(before[Path('out')]) - 1}")
        assert "File too large" in limited.fails("trace", "-o", "out", *source)
        assert files() == before


@pytest.mark.parametrize("words", ["record -o -", "stat --log-fd 1 -I 10 -e task-clock"])
def test_a_signal_ends_the_wait_for_a_reader(sonde, words):
    ends = os.pipe()
    os.write(ends[1], bytes(fcntl.fcntl(ends[1], fcntl.F_SETPIPE_SZ, 4096)))
    with running(subprocess.Popen(["sleep", "100"])) as sleeper:
        target = [*words.split(), "-p", sleeper.pid]
        with running(sonde.start(*target, stdout=ends[1], stderr=subprocess.DEVNULL)) as command:
            status = Path(f"/proc/{command.pid}/status")
            wait_until(
                lambda: int(re.search(r"SigBlk:\s*(\w+)", status.read_text())[1], 16) & 0x4000
            )
            command.terminate()
            assert command.wait(30) == -signal.SIGTERM
    for end in ends:
        os.close(end)
