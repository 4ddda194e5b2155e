"""Functions that share a name, and names that share their code."""

import re
import shutil
from pathlib import Path

import pytest
from support import CASES, PROGRAMS, TESTS, run
from support.binaries import names, place, symbols
from support.views import folded_stacks, rows

FOLDED = CASES / "icf-wrong-name/main.c"
FOLDING = ["-O2", "-ffunction-sections", "-Wl,--icf=all", "-Wl,--build-id"]
EITHER = re.compile(r"\[ambiguous: hash_(session_token \| hash_user|user \| hash_session_token)\]")


def record_and_delete(sonde, binary):
    """So that the names can come only from the recording."""
    shutil.copy(binary, "app")
    sonde("record", "-o", "perf.data", "-N", "./app")
    Path("app").unlink()


def callees(sonde, caller):
    found = (re.search(f";{caller};([^;]+)", stack) for stack in folded_stacks(sonde))
    return {match[1] for match in found if match}


def test_case_cxx_same_name(sonde, sonde_as_perf, program):
    record_and_delete(sonde, program(CASES / "cxx-same-name/main.cpp", "-O2"))
    called = callees(sonde, "main")
    assert called >= {"geo::area(Circle)", "geo::area(Square)"}
    assert len([name for name in called if name.startswith("{lambda at main.cpp:")]) == 2
    assert callees(sonde_as_perf, "main") >= {"geo::area", "operator()"}
    assert set(rows(sonde, "-S", "geo::area")) == {"geo::area(Circle)", "geo::area(Square)"}


def test_only_overloads_have_parameters(sonde, program):
    record_and_delete(sonde, program(PROGRAMS / "names/namesakes.cpp", "-O2"))
    called = callees(sonde, "main")
    assert called >= {"Cell::get()", "Cell::get() const", "Cell::alone"}
    assert called >= {"mix(unsigned int)", "mix(unsigned long)"}
    assert len([name for name in called if name.startswith("own at namesakes.cpp:")]) == 2


def test_annotate_takes_an_overload_by_its_parameters(sonde, program):
    binary = program(CASES / "cxx-same-name/main.cpp", "-O2")
    circle, square = (
        symbols(binary)[f"_ZN3geo4areaE6{shape}"][0] for shape in ("Circle", "Square")
    )
    place(binary, [circle, circle, square])

    def listed(name):
        listing = sonde("annotate", "--stdio", name).stdout
        return [int(address, 16) for address in re.findall(r"(\w{16}) <geo", listing)]

    assert listed("geo::area(Square)") == [square]
    assert listed("geo::area") == [circle, square]


@pytest.mark.parametrize("linker", ["lld", "gold", "mold"])
def test_folded_code_is_marked(sonde, sonde_as_perf, program, linker):
    binary = program(FOLDED, *FOLDING, f"-fuse-ld={linker}")
    place(binary, [symbols(binary)["hash_user"][0]])
    assert EITHER.fullmatch(*names(sonde)) and EITHER.fullmatch(*rows(sonde, "-S", "hash_user"))
    assert names(sonde_as_perf) == ["hash_session_token"]


@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_the_caller_tells_which_folded_function_ran(sonde, program, dwarf):
    record_and_delete(sonde, program(FOLDED, *FOLDING, "-fuse-ld=lld", dwarf))
    assert [name for name in callees(sonde, "main") if "hash" in name] == ["hash_user"]
    report = sonde("report", "--stdio", "--no-children").stdout
    assert "[.] hash_user" in report and "hash_session_token" not in report


def test_a_call_into_a_library_tells_without_dwarf(sonde, here):
    run("gcc", *FOLDING, "-fuse-ld=lld", "-shared", "-fPIC", "-Dmain=both", FOLDED, "-o", "libh.so")
    Path("app.c").write_text("int hash_user(int); int main(void) { return !hash_user(2); }")
    run("gcc", "-O2", "app.c", here / "libh.so", "-o", "built")
    record_and_delete(sonde, "built")
    assert "hash_user" in callees(sonde, "main")
    assert not any("hash_session_token" in stack for stack in folded_stacks(sonde))


def test_aliases_are_not_marked(sonde):
    Path("app.cpp").write_text(
        'extern "C" { int __work(void) { return 1; }\n'
        '[[gnu::weak, gnu::alias("__work")]] int work(void); }\n'
        'struct Cart { Cart(); }; Cart::Cart() { asm("nop"); } int main() {}\n'
    )
    run("g++", "-O2", "-fuse-ld=lld", "-Wl,--build-id", "app.cpp", "-o", "app")
    place("app", [symbols("app")[name][0] for name in ("work", "_ZN4CartC1Ev")])
    assert names(sonde) == ["__work", "Cart::Cart"]


def test_version_1_of_the_entries_for_shared_names(sonde):
    shutil.copy(TESTS / "fixtures/shared-names-v1.data", "perf.data")
    assert callees(sonde, "_start") == {"mix(int)", "mix(long)", "folded", "app+0x201290"}
