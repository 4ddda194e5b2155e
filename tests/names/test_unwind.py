"""Complete stacks: unwound while recording, and from perf's copies of the stack."""

import os
import shutil
import subprocess

import pytest
from support import CASES, PROGRAMS, ROOT, run
from support.detours import SOURCES, build_detours
from support.stack_text import (
    could_be_share,
    is_complete,
    leaves,
    names,
    record,
    record_briefly,
    through,
    user_stacks,
)

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]

every_build = pytest.mark.parametrize(("compiler", "level"), BUILDS)


@pytest.fixture
def deep_stack(program):
    return lambda compiler="gcc", level="-O2": program(
        CASES / "deep-stack/main.c", level, "-fomit-frame-pointer", compiler=compiler
    )


def stacks_in_spin(sonde, path="perf.data"):
    stacks = through(user_stacks(sonde, path), "spin")
    assert len(stacks) > 20
    return stacks


@every_build
def test_deep_stack_has_every_frame(sonde, deep_stack, compiler, level):
    record_briefly(sonde, [], deep_stack(compiler, level), 200)
    for stack in stacks_in_spin(sonde):
        assert stack[:202] == ["spin", *["descend"] * 200, "main"]
        assert stack[-1] == "_start"


def test_stack_beyond_the_copy_is_marked(sonde, deep_stack):
    record_briefly(sonde, ["--call-graph", "auto,65528"], deep_stack(), 400)
    for stack in stacks_in_spin(sonde):
        assert set(stack[1:-1]) == {"descend"}
        assert len(stack) > 200
        assert stack[-1] == "[truncated]"
    assert "[truncated]" in sonde("report", "--stdio").stderr


def test_perfs_short_copy_is_marked(sonde, perf, deep_stack):
    record_briefly(perf, ["-N", "-F", 999, "--call-graph", "dwarf"], deep_stack(), 100)
    for stack in stacks_in_spin(sonde):
        assert stack in (["spin", *["descend"] * count, "[truncated]"] for count in (31, 32))
    assert "deeper than the copy" in sonde("report", "--stdio").stderr


def test_frame_pointer_chain_at_the_kernels_limit_is_marked(sonde, perf, program):
    binary = program(CASES / "deep-stack/main.c", "-O0", "-fno-omit-frame-pointer")
    record_briefly(perf, ["-N", "-e", "cpu-clock:u", "-g"], binary, 200)
    for stack in stacks_in_spin(sonde):
        assert stack == ["spin", *["descend"] * 126, "[truncated]"]


@every_build
def test_leaf_without_a_frame_keeps_its_caller(sonde, program, compiler, level):
    flags = [level, "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer"]
    record(sonde, "-g", program(CASES / "fp-leaf-caller/main.c", *flags, compiler=compiler))
    callers = [tuple(stack[1:3]) for stack in through(user_stacks(sonde), "leaf")]
    assert set(callers) == {("heavy", "main"), ("light", "main")}
    assert could_be_share(callers.count(("heavy", "main")), len(callers), 0.75)


# Each function, and the callers that every one of its samples must have, in order.
DETOURS = {
    "through_vdso": ["main"],
    "through_plt": ["main"],
    "in_library": ["through_dlopen", "main"],
    "in_thread": [],
    "under_realigned": ["realigned", "main"],
    "called_back": ["inner_without_cfi", "framed_without_cfi", "main"],
    "bare_leaf": ["calls_bare_leaf", "main"],
    "after_exec": ["main"],
}


def assert_detours(stacks):
    for symbol, callers in DETOURS.items():
        found = through(stacks, symbol)
        assert found, symbol
        assert {tuple(stack[1 : len(callers) + 1]) for stack in found} == {tuple(callers)}, symbol
        assert "[truncated]" not in {stack[-1] for stack in found}, symbol
    assert {tuple(stack[1:3]) for stack in through(stacks, "never_returns")} == {
        ("in_child", "main")
    }
    in_handler = through(stacks, "in_handler")
    assert in_handler
    assert all("interrupted" in stack and stack[-1] == "_start" for stack in in_handler)
    in_vdso = [stack for stack in stacks if stack[0].dso == "[vdso]"]
    assert any("through_vdso" in names(stack) for stack in in_vdso)
    in_callees = [stack for stack in stacks if stack[0].symbol.startswith("next_number")]
    assert {tuple(names(stack)[1:3]) for stack in in_callees} == {("through_plt", "main")}


@every_build
def test_stacks_pass_through_every_kind_of_frame(sonde, program, compiler, level):
    record(sonde, "-F", 2999, *build_detours(program, compiler, level))
    assert_detours(user_stacks(sonde))


def test_perfs_copies_pass_through_them_too(sonde, perf, program):
    record(perf, "-N", "--call-graph", "dwarf,16384", *build_detours(program, "gcc", "-O2"))
    assert_detours(user_stacks(sonde))


@pytest.mark.parametrize("flags", [["-fno-asynchronous-unwind-tables", "-gz"], ["-fuse-ld=lld"]])
def test_debug_frame_and_a_plt_without_cfi(sonde, program, flags):
    record(sonde, "-F", 2999, *build_detours(program, "clang", "-O2", *flags))
    assert_detours(user_stacks(sonde))


def test_a_missing_binary_cuts_the_stack(sonde, perf, program):
    flags = ["-O2", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer"]
    shutil.copy(program(CASES / "fp-leaf-caller/main.c", *flags, compiler="gcc"), "gone")
    record_briefly(perf, ["-N", "-F", 999, "--call-graph", "dwarf"], "./gone")
    os.remove("gone")
    in_program = [stack for stack in user_stacks(sonde) if stack[0].dso.endswith("/gone")]
    assert {tuple(names(stack)) for stack in in_program} == {("[unknown]", "[truncated]")}


@pytest.mark.parametrize(
    "command",
    [
        ["/usr/bin/python3", SOURCES / "interpreter.py"],
        ["gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/src", "-c", *ROOT.glob("src/process/*.c")],
        ["sh", "-c", "head -c 1000000 /usr/bin/python3 | xz -T2 >/dev/null"],
    ],
    ids=["python3", "gcc", "xz"],
)
def test_the_systems_programs_unwind_to_their_entry(sonde, command):
    record(sonde, "--", *command)
    stacks = user_stacks(sonde)
    cut = [names(stack) for stack in stacks if not is_complete(stack)]
    assert len(stacks) > 100
    # One in a hundred, and five sigma of that.
    assert len(cut) <= len(stacks) / 100 + 5 * (len(stacks) / 100) ** 0.5, cut


def test_a_library_keeps_its_names_around_a_hole(sonde, program):
    flags = ["-O2", "-shared", "-fPIC", "-fno-toplevel-reorder", "-fno-ipa-icf"]
    library = program(SOURCES / "holed_library.c", *flags, name="libholed.so")
    record(sonde, program(SOURCES / "remap.c", "-O2"), library)
    stacks = [stack for stack in user_stacks(sonde) if stack[0].dso == str(library)]
    assert leaves(stacks)["before_hole"] > 5
    assert leaves(stacks)["after_hole"] > 5
    assert all("main" in names(stack) for stack in stacks if stack[0].symbol.endswith("_hole"))
    assert "after_hole" in sonde("report", "--stdio", "--no-children", "-g", "none").stdout


@pytest.mark.slow_guest
def test_arm64_stacks_have_names_on_this_host(sonde, guest, program):
    run(ROOT / "scripts/cross-arm64", timeout=None)
    flags = ["-mbranch-protection=standard", "-fno-omit-frame-pointer"]
    command = build_detours(program, "aarch64-linux-gnu-gcc", "-O2", *flags)
    script = f"sonde record -o perf.data {' '.join(command)}; rm detours *.so"
    binary = ROOT / "build/arm64/sonde"
    results = guest(script, *command, "liblinked.so", options=["--arm64"], binary=binary)
    assert_detours(user_stacks(sonde, results / "perf.data"))


@pytest.mark.parametrize("section", [".eh_frame", ".debug_frame"])
def test_damaged_unwind_tables_cost_no_memory(sonde, program, section):
    """The CFI of one function says that register 100,000,000 is saved, which would take 1.6 GB."""
    flags = ["-fno-asynchronous-unwind-tables"] if section == ".debug_frame" else []
    damaged = program(PROGRAMS / "unwind/damaged_cfi.c", "-O1", *flags)
    options = ["-o", "perf.data", "-e", "cpu-clock", "--call-graph", "auto", damaged]
    with sonde.start("record", *options, stderr=subprocess.PIPE, text=True) as recorder:
        said = recorder.stderr.read()
        _, status, usage = os.wait4(recorder.pid, 0)
    assert status == 0 and usage.ru_maxrss < 1 << 20
    assert f"the unwind tables of {damaged} are damaged" in said
    assert "damaged" in sonde("script", "-G", "-F", "ip,sym").stdout.split()
