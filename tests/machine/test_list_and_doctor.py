"""What `list` and `doctor` say about this machine and about made-up ones."""

import json
import os
import re
from pathlib import Path

import pytest
from support import CASES
from support.counts import HYBRID, INTEL, counts, machine

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="the kernel's side needs root")


def listed(sonde, *words, **options):
    entries = json.loads(sonde("list", "--json", *words, **options).stdout)
    return {e.get("EventName") or e.get("MetricName") or e["MetricGroup"]: e for e in entries}


def test_the_marks_agree_with_stat(sonde):
    entries = listed(sonde, "hw", "sw", "cache")
    assert len(entries) == 10 + 15 + 32
    results = counts(sonde("stat", "-x;", "-e", ":u,".join(entries) + ":u", "true").stderr)
    for name, entry in entries.items():
        assert entry["Available"] == (results[f"{name}:u"] != "<not supported>"), name
        assert entry["BriefDescription"]


@needs_root
@pytest.mark.parametrize("word", ["sw", "hw", "duration_time", "sched:sched_wak*"])
def test_under_perfs_name_the_lines_are_perfs(sonde_as_perf, perf, word):
    ours, theirs = (set(tool("list", word).stdout.splitlines()) for tool in (sonde_as_perf, perf))
    assert ours == theirs


def test_globs_and_words(sonde):
    assert list(listed(sonde, "m*-faults")) == ["major-faults", "minor-faults"]
    assert "cpu-migrations" in listed(sonde, "MIGRAT")
    assert "Retiring_SMT" in listed(sonde, "metricgroup")["TopdownL1_SMT"]["BriefDescription"]
    assert sonde("list", "--raw-dump", "tool").stdout == "duration_time user_time system_time \n"
    assert "nothing matches" in sonde("list", "zzzzz").stderr


def test_pmus_with_their_events_and_terms(sonde):
    env = {**machine({"cpu": INTEL["cpu"], "hv": INTEL["hv"]}), "LIBPFM_FORCE_PMU": "skl"}
    entries = listed(sonde, "pmu", env=env)
    assert entries["mem-loads"]["Encoding"] == "cpu/event=0xcd,umask=0x1,ldlat=3/"
    assert "ldlat=0..0xffff" in entries["cpu/TERMS/"]["BriefDescription"]
    assert "0x2c4" in entries["br_inst_retired.near_call"]["Encoding"]
    assert "core=?" in sonde("list", "--details", "dispatches", env=env).stdout


def test_one_kind_of_core(sonde):
    entries = listed(sonde, "--cputype", "atom", "cpu_*/*", env=machine(HYBRID))
    assert {entry["Unit"] for entry in entries.values()} == {"cpu_atom"}


def test_metrics_say_what_they_lack(sonde):
    Path("m.json").write_text('[{"MetricName": "Mine", "MetricExpr": "cs / nothing"}]')
    entries = listed(sonde, "--metrics-file", "m.json", "metric")
    assert "nothing" in entries["Mine"]["Obstacle"] and entries["CPU_Utilization"]["Available"]


def test_markers_of_cached_binaries(sonde, program):
    assert "buildid-cache --add" in sonde("list", "sdt").stderr
    sonde("buildid-cache", "--add", program(CASES / "sdt-arguments/main.c", "-O2"))
    assert re.fullmatch(r"(  sdt_\w+:\w+ +\[SDT event\]\n)+", sonde("list", "sdt").stdout)


def verdicts(text):
    return dict(re.findall(r"^ *\d+: (.*?) *: (\S+)$", text, re.MULTILINE))


def test_event_parsing_shows_each_string(sonde):
    text = sonde("test", "-v", "Test event parsing").stdout
    tried = re.findall(r"running test \d+ '(.*)'", text)
    assert sum(string.startswith("mem:") for string in tried) == 27
    assert verdicts(text) == {"Test event parsing": "Ok"}


@needs_root
def test_root_passes(sonde):
    found = verdicts(sonde("doctor", "--skip", "whole CPUs,pmu,walked").stdout)
    assert list(found.values()) == ["Ok"] * 3 + ["Skip"] * 2 + ["Ok"] * 6 + ["Skip"]


def test_each_failure_has_its_fix(sonde):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel setting: perf_event_paranoid is not 2")
    result = sonde.unprivileged()("doctor", check=False)
    found = verdicts(result.stdout)
    assert result.returncode == 1 and found["Permissions: the kernel"] == "FAILED!"
    assert found["A recorded stack"] == found["Hardware breakpoints"] == "Ok"
    for advice in result.stdout.split("FAILED!")[1:]:
        assert re.match(r"\n.*\n +fix: .*sudo", advice)


def test_choosing_checks(sonde):
    assert list(verdicts(sonde("doctor", "1", "RING").stdout)) == [
        "Test event parsing",
        "Ring limit",
    ]
    assert len(sonde("doctor", "list").stdout.splitlines()) == 12
    assert "doctor list" in sonde.fails("doctor", "zzz")
