"""What every command shares: finding it, its help, and perf's way of writing options."""

import re
import subprocess

import pytest
from support import ROOT, run

# Those of perf 6.1 that print their options.
PERF_COMMANDS = [
    "annotate", "buildid-cache", "buildid-list", "diff", "evlist", "inject", "kmem", "list",
    "probe", "record", "report", "sched", "sched latency", "sched timehist", "script", "stat",
    "top", "trace", "version",
]  # fmt: skip


@pytest.fixture(scope="module")
def commands(sonde):
    return re.findall(r"^  ([a-z-]+)  ", sonde().stdout, re.MULTILINE)


def test_every_command_has_the_same_help_both_ways(sonde, commands):
    assert {"record", "report", "script"} <= set(commands)
    for command in commands:
        text = sonde("help", command).stdout
        assert f"Usage: sonde {command} " in text
        assert sonde(command, "--help").stdout == text


def test_version(sonde, sonde_as_perf):
    assert re.fullmatch(r"sonde version \d+\.\d+\.\d+\n", sonde("--version").stdout)
    assert sonde_as_perf("--version").stdout.startswith("perf version 6.1 (sonde ")
    assert "zstd: [ on  ]" in sonde("version", "--build-options").stdout


@pytest.mark.parametrize(
    "words, message",
    [
        (["reprot"], "did you mean 'report'?"),
        (["report", "--stido"], "did you mean '--stdio'?"),
        (["report", "-stdio"], "did you mean '--stdio'?"),
        (["report", "--s"], "--s is ambiguous"),
        (["report", "--stdio=1"], "--stdio takes no value"),
        (["record", "--freq"], "--freq needs a value"),
        (["record", "-Fx", "true"], "-F: 'x' is not"),
        (["sched", "latancy"], "did you mean 'latency'?"),
        (["kvm", "record"], "the :G modifier"),
        (["timechart"], "'timechart' command is not part of sonde"),
    ],
)
def test_a_mistake_is_named_with_the_nearest_remedy(sonde, words, message):
    assert message in sonde.fails(*words)


@pytest.mark.parametrize(
    "words",
    [
        ["-F99", "-gq"],
        ["-qgF", "99"],
        ["--freq=99", "-g", "--"],
        ["--fre", "99", "--no-quiet", "--call-g", "auto"],
        ["-F 99", "-g"],
    ],
)
def test_spellings_of_one_command_line(sonde, words):
    sonde("record", "-o", "perf.data", "-e", "cpu-clock", *words, "true", "-F1")
    attr = sonde("evlist", "-v").stdout.splitlines()[0]
    assert "sample_freq }: 99," in attr
    assert "CALLCHAIN" in attr


def test_a_closed_pipe_ends_the_output_quietly(sonde):
    with sonde.start("help", "record", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert child.stderr.read() == b""


def test_a_full_disk_is_an_error(sonde):
    with open("/dev/full", "w") as full:
        assert "No space left on device" in sonde.fails("help", stdout=full)


@pytest.mark.parametrize("command", PERF_COMMANDS)
def test_every_flag_of_perf_is_accounted_for(perf, build_dir, command):
    usage = perf(*command.split(), "-h", check=False)
    rows = re.findall(r"^ {4}(?:(-\w), | {4})?(--[\w-]+|-\w)", usage.stdout + usage.stderr, re.M)
    theirs = {flag for row in rows for flag in row if flag} - {"-h", "--help"}
    assert theirs
    table = run(build_dir / "tools/compatibility").stdout
    cells = re.findall(rf"^\| `{command}` \|([^|]*)", table, re.MULTILINE)
    ours = set(re.findall(r"--?[\w-]+", " ".join(cells)))
    ours |= {f"--{flag[5:]}" if flag.startswith("--no-") else f"--no-{flag[2:]}" for flag in ours}
    assert theirs - ours == set()


def test_the_compatibility_page_is_up_to_date(build_dir):
    page = (ROOT / "docs/perf-compatibility.md").read_text()
    assert page == run(build_dir / "tools/compatibility").stdout, "run 'make docs'"
