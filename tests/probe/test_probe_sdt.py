"""SDT markers."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from support import CASES, PROGRAMS, run
from support.probes import counts, hits, kernel_probes, needs_root, own_copy

pytestmark = needs_root
SHOP = CASES / "sdt-arguments/main.c"


@pytest.mark.parametrize("build", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")], ids="".join)
def test_every_argument_is_delivered(sonde, program, build):
    app = own_copy(program(SHOP, build[1], compiler=build[0]))
    group = f"sdt_{app.name}"
    sonde(
        "probe",
        "-x",
        app,
        *(f"--add={group}:{n}=%sdt_sh*:{n}" for n in ("order", "refund", "restock")),
    )
    try:
        seen = hits(sonde, [f"{group}:*"], app)
    finally:
        sonde("probe", "-d", f"{group}:*")
    assert len({hit.pop("arg5") for hit in seen[:10]}) == 1
    orders = [dict(arg1=42, arg2=-7, arg3=i + 1, arg4=1000 - i) for i in range(10)]
    assert seen == orders + [{"arg1": n} for n in (1, 2, 3, 4, 1, 1, 1, 2, 2)]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_argument_as_a_string(sonde, program, level):
    app = own_copy(program(SHOP, level))
    seen = hits(sonde, [f"usdt:{app}:shop:order id=arg3 arg5:string"], app)
    assert [(hit["arg1"], hit["id"], hit["arg5"]) for hit in seen] == [
        (42, i + 1, "apple") for i in range(10)
    ]
    assert "it has 5" in sonde.fails("stat", "-e", f"usdt:{app}:shop:order arg6:string", app)


def test_markers_for_one_run(sonde, program):
    app = own_copy(program(SHOP, "-O2"))
    expected = {"order": 10, "refund": 4, "restock": 5}
    seen = counts(sonde, [f"usdt:{app}:shop:*"], app)
    assert seen == {f"usdt:{app}:shop:{name}": count for name, count in expected.items()}
    assert "did you mean 'refund'" in sonde.fails("stat", "-e", f"usdt:{app}:shop:refnud", app)

    assert "buildid-cache --add" in sonde.fails("stat", "-e", "%sdt_shop:order", "env", app)
    sonde("buildid-cache", "--add", app)
    assert all(f"sdt_shop:{name}" in sonde("list", "sdt").stdout for name in expected)
    for command in [app], ["env", app]:
        seen = counts(sonde, ["%sdt_shop:re*"], *command)
        assert seen == {"sdt_shop:refund": 4, "sdt_shop:restock": 5}
    assert not kernel_probes(app)


def test_markers_of_a_command_and_its_libraries_need_no_scan(sonde, program):
    shutil.copy(program(SHOP, "-O2", "-shared", "-fPIC"), "libshop.so")
    run("gcc", "-o", "linked", "-L.", "-lshop", "-Wl,-rpath,$ORIGIN")
    for app in own_copy(program(SHOP, "-O2")), "./linked":
        lines = sonde("trace", "--no-sys", "--event", "sdt_shop:*", app).stderr.splitlines()
        names = [re.fullmatch(r" +\d+\.\d{3} sdt_shop:(\w+)\(.*\)", line)[1] for line in lines]
        assert names == ["order"] * 10 + ["refund"] * 4 + ["restock"] * 5


def test_perf_reads_the_cache(sonde, perf, program):
    app = own_copy(program(SHOP, "-O2"))
    sonde("buildid-cache", "--add", app)
    assert perf("probe", "--cache", "-l").stdout == sonde("probe", "--cache", "-l").stdout != ""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="optional input: x86 assembly")
@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_rare_operand_forms(sonde, program, flag):
    app = own_copy(program(PROGRAMS / "probe_markers.c", "-O2", flag))
    assert hits(sonde, [f"usdt:{app}:forms:*"], app) == [
        dict(arg1=22, arg2=33, arg3=-5, arg4=6),
        dict(arg1=0x7E, arg2=0x34, arg3=0x347E, arg4=0x12347E, arg5=-3),
        dict(arg1=1, arg4=9),
        dict(arg1=7, arg2=0, arg2_missing=1),
        dict(arg1=0x100000007, arg2=2, arg2_missing=0),
    ]
    notices = sonde("probe", "-x", app, "-D", "%beyond").stderr
    assert "arg2 (8@(%rax,%rbx,8)) is left out" in notices
    assert "arg3 (8f@%xmm0) is left out" in notices


def test_debians_python(sonde):
    python = shutil.copy(Path("/usr/bin/python3").resolve(), "python3")
    collect = "import gc; gc.disable(); [gc.collect(1) for _ in range(7)]"
    seen = hits(sonde, [f"usdt:./{python}:python:gc__start"], f"./{python}", "-S", "-c", collect)
    assert seen.count({"arg1": 1}) == 7


def test_debians_libstdcxx(sonde, program, here):
    shutil.copy(run("g++", "-print-file-name=libstdc++.so.6").stdout.strip(), "libstdc++.so.6")
    app = program(CASES / "return-probe-throw/main.cpp", "-O2")
    events = [f"usdt:./libstdc++.so.6:libstdcxx:{name}" for name in ("throw", "catch")]
    seen = counts(sonde, events, "env", f"LD_LIBRARY_PATH={here}", app)
    assert list(seen.values()) == [50, 50]


@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-fuse-ld=mold", "-fuse-ld=lld -no-pie"])
def test_a_semaphore_on_a_page_that_two_segments_share(sonde, program, flags):
    app = own_copy(program(CASES / "sdt-semaphore-lld/main.c", "-O2", *flags.split()))
    marker = f"usdt:{app}:cache:miss"
    assert [hit["arg1"] for hit in hits(sonde, [marker], app)] == list(range(0, 21, 3))
    assert sonde("stat", "-r", 2, "-e", marker, app).stdout == "fired 7 times\n" * 2


@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-fuse-ld=mold", "-fuse-ld=lld -no-pie"])
def test_such_a_semaphore_in_children_and_in_a_probe_that_stays(sonde, program, flags):
    app = own_copy(program(CASES / "sdt-semaphore-lld/main.c", "-O2", *flags.split()))
    many = ["sh", "-c", f"for i in $(seq 20); do {app} & done; wait"]
    assert list(counts(sonde, [f"usdt:{app}:cache:miss"], *many).values()) == [140]
    sonde("probe", "-x", app, f"--add=sdt_{app.name}:miss=%sdt_cache:miss")
    try:
        assert list(counts(sonde, [f"sdt_{app.name}:miss"], *many).values()) == [140]
    finally:
        sonde("probe", "-d", f"sdt_{app.name}:*")


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_such_a_semaphore_in_a_library(sonde, here, linker):
    library = here / "libcache.so"
    flags = [f"-fuse-ld={linker}", "-O2", "-fPIC", "-shared"]
    run("gcc", *flags, "-o", library, CASES / "sdt-semaphore-lld/main.c")
    run("gcc", "-o", "app", library)
    assert list(counts(sonde, [f"usdt:{library}:cache:miss"], "./app").values()) == [7]


def test_such_a_semaphore_is_left_alone_in_a_process_that_is_not_observed(sonde, program):
    app = own_copy(program(CASES / "sdt-semaphore-lld/main.c", "-O2", "-fuse-ld=lld"))
    os.mkfifo("begun")
    counting = sonde.start("stat", "-e", f"usdt:{app}:cache:miss", "sh", "-c", "cat begun")
    with open("begun", "w"):
        assert run(app).stdout == "fired 0 times\n"
    assert counting.wait() == 0
