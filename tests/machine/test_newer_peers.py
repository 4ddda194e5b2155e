"""Debian 13's libpfm4, which knows a hybrid CPU, and the newest perf that Debian has for it."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import PROGRAMS, TESTS, Tool
from support.machines import HYBRID
from support.stack_text import names, user_stacks

pytestmark = [
    pytest.mark.machines,
    pytest.mark.skipif(os.geteuid() != 0, reason="kernel feature: chroot needs root"),
]

INSTALL = """
sed 's/ trixie / trixie-backports /' /etc/apt/sources.list >/etc/apt/sources.list.d/backports.list
apt-get update -qq
apt-get install -qq -y --no-install-recommends libpfm4 linux-perf/trixie-backports
"""


@pytest.fixture(scope="module")
def root(new_dir, program):
    path = new_dir() / "root"
    Tool("sh", [TESTS / "guest/in-root", "trixie", path])("-ec", INSTALL)
    flags = ["-O1", "-fno-omit-frame-pointer", "-DHOT=hot"]
    shutil.copy(program(PROGRAMS / "spin_for.c", *flags), path / "tmp")
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def new_perf(root):
    return Tool("perf", [TESTS / "guest/in-root", "trixie", root])


@pytest.mark.parametrize("options", ["-g", "-g -z", "-g --threads", "--call-graph fp,defer"])
def test_stacks_are_as_long_as_perf_has_them(sonde, root, new_perf, options):
    if "defer" in options and tuple(map(int, os.uname().release.split(".")[:2])) < (6, 19):
        pytest.skip("kernel feature: deferred call chains")
    name = Path.cwd().name
    new_perf("record", "-N", "--no-bpf-event", "-o", name, *options.split(), "./spin_for", 200)

    def depths(text):
        return sorted(len(sample.split()) for sample in text.split("\n\n") if sample)

    shown = ["script", "-F", "tid,ip"]
    # Where the user part of a chain never came, sonde alone adds its mark.
    ours = sonde(*shown, "-i", root / "tmp" / name).stdout.replace("ffffffffdead0000", "")
    assert depths(ours) == depths(new_perf(*shown, "-i", name).stdout)
    stacks = user_stacks(sonde, root / "tmp" / name, "--symfs", root)
    assert any(names(stack)[0] == "hot" for stack in stacks if stack)


def test_counts_beside_an_event_without_a_counter(sonde, root, new_perf):
    events = ["-x;", "-e", "page-faults,duration_time"]
    live = new_perf("stat", *events, "record", "-o", "counts", "true").stderr
    count = re.search(r"^\d+;;page-faults", live, re.M)[0]
    assert count in sonde("stat", "report", "-x;", "-i", root / "tmp/counts").stderr


@pytest.mark.parametrize(
    "kind, model, code", [("cpu_core", "adl_glc", 0x2C4), ("cpu_atom", "adl_grt", 0xF9C4)]
)
def test_each_kind_of_core_has_its_vendors_code(on, root, kind, model, code):
    """The library can be told of only one model at a time."""
    shutil.copy(next(root.glob("usr/lib/*/libpfm.so.4")), ".")
    laptop = on(HYBRID)
    sonde = laptop.sonde.under("env", f"LD_LIBRARY_PATH={Path.cwd()}", f"LIBPFM_FORCE_PMU={model}")
    sonde("stat", "-e", f"{kind}/br_inst_retired.near_call/", "true")
    assert {(request.pmu, request.attr.config) for request in laptop.opened} == {(kind, code)}
    other = "cpu_atom" if kind == "cpu_core" else "cpu_core"
    sonde.fails("stat", "-e", f"{other}/br_inst_retired.near_call/", "true")
