"""A frame has one name in every view and in the library."""

import gzip
import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import PROGRAMS, run
from support.protobuf import message, packed

SOURCE = PROGRAMS / "names/odd_frames.c"
# Static, so that the signal's trampoline has a symbol without libc's debug package.
FLAGS = ["-O2", "-static", "-falign-functions=1", "-fno-toplevel-reorder", "-fno-reorder-functions"]
EVERY_FAULT = ["-e", "minor-faults:u", "-c", "1"]
FAULTS = 50
INLINED = " (inlined)"
STACK = (
    "touch (inlined)",
    "touch_all",
    "work (inlined)",
    "on_signal",
    "__restore_rt",
    "crash (inlined)",
    "never_returns",
    "give_up (inlined)",
    "ends_in_a_call",
    "main",
)
UNMARKED = tuple(name.removesuffix(INLINED) for name in STACK)
HOLDERS = tuple(name for name in STACK if INLINED not in name)


def line_of(mark):
    (line,) = [n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if mark in text]
    return line


@pytest.fixture(scope="module")
def binary(program):
    built = program(SOURCE, *FLAGS)
    symbols = {
        line.split()[-1]: line.split() for line in run("nm", "-S", built).stdout.splitlines()
    }
    start, size = (int(number, 16) for number in symbols["ends_in_a_call"][:2])
    assert start + size == int(symbols["never_called"][0], 16)
    return built


@pytest.fixture(scope="module", params=["auto", "dwarf", "injected"])
def recording(request, sonde, binary, new_dir):
    """Unwound while recording, while reading, and by inject in a file that sonde did not sign."""
    path = new_dir() / "perf.data"
    mode = "auto" if request.param == "auto" else "dwarf"
    sonde("record", "-o", path, *EVERY_FAULT, "--call-graph", mode, binary)
    if request.param != "injected":
        return path
    version = sonde("--version").stdout.split()[-1]
    signature, content = f"sonde {version}".encode(), path.read_bytes()
    assert signature in content
    path.write_bytes(content.replace(signature, f"other {version}".encode()))
    sonde("inject", "--unwind", "-i", path, "-o", path.with_name("unwound.data"))
    return path.with_name("unwound.data")


# Each reader yields the stack of each sample, leaf first.


def report(sonde, path, *flags):
    graph = ["--stdio", "--no-children", "-g", "folded,0,callee,count"]
    text = sonde("report", "-i", path, *graph, *flags).stdout
    for count, stack in re.findall(r"^(\d+) (.*)", text, re.M):
        yield from [stack.split(";")] * int(count)


def script(sonde, path, *flags):
    text = sonde("script", "-i", path, "-F", "ip,sym", *flags).stdout
    for block in text.split("\n\n"):
        yield re.findall(r"^\s+[0-9a-f]+ (.*)", block, re.M)


def script_inline(sonde, path):
    return script(sonde, path, "--inline")


def trace(sonde, path):
    text = sonde("trace", "-i", path, "--call-graph", "dwarf", stderr=subprocess.STDOUT).stdout
    for block in text.split("minor-faults"):
        yield [
            name + mark
            for name, mark in re.findall(r"^ +(\S+)(?:( \(inlined\))| \(/)", block, re.M)
        ]


def trace_json(sonde, path):
    sonde("trace", "-i", path, "--json", "-o", "trace.json")
    for line in Path("trace.json").read_text().splitlines():
        frames = json.loads(line).get("stack", [])
        yield [frame.get("symbol", "") + INLINED * ("inlined" in frame) for frame in frames]


def library(sonde, path, build_dir):
    for line in run(build_dir / "tests/unit/library_frames", path).stdout.splitlines():
        yield line.split(";")[2:]


def flame(sonde, path):
    """The column of boxes under the one of `touch`."""
    svg = ElementTree.fromstring(sonde("flame", "-i", path, "--format", "svg", "-o", "-").stdout)
    boxes = []
    for group in svg.iterfind(".//{*}g"):
        name, count = re.match(r"(.*) \((\d+) ", group.find("{*}title").text).groups()
        x, y, width = (float(group.find("{*}rect").get(key)) for key in ("x", "y", "width"))
        boxes.append((y, x, x + width, name, int(count)))
    ((_, left, right, _, count),) = [box for box in boxes if box[3] == "touch"]
    yield from [[box[3] for box in sorted(boxes) if box[1] < (left + right) / 2 < box[2]]] * count


def export(sonde, path, form):
    return sonde("export", "-i", path, "--format", form, text=False).stdout


def folded(sonde, path):
    for line in export(sonde, path, "folded").decode().splitlines():
        stack, count = line.rsplit(" ", 1)
        yield from [stack.split(";")[::-1]] * int(count)


def jsonl(sonde, path):
    return (json.loads(line)["stack"] for line in export(sonde, path, "jsonl").splitlines())


def speedscope(sonde, path):
    file = json.loads(export(sonde, path, "speedscope"))
    (thread,) = file["profiles"]
    for stack, weight in zip(thread["samples"], thread["weights"], strict=True):
        yield from [[file["shared"]["frames"][frame]["name"] for frame in stack[::-1]]] * weight


def firefox(sonde, path):
    (thread,) = json.loads(export(sonde, path, "firefox"))["threads"]
    for stack in thread["samples"]["stack"]:
        names = []
        while stack is not None:
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            names.append(thread["stringArray"][thread["funcTable"]["name"][function]])
            stack = thread["stackTable"]["prefix"][stack]
        yield names


def pprof(sonde, path):
    """The numbers are those of profile.proto."""
    profile = message(gzip.decompress(export(sonde, path, "pprof")))
    names = {f[1][0]: profile[6][f[2][0]].decode() for f in map(message, profile[5])}
    locations = {
        location[1][0]: [names[message(line)[1][0]] for line in location[4]]
        for location in map(message, profile[4])
    }
    for sample in map(message, profile[2]):
        stack = [name for location in packed(sample[1][0]) for name in locations[location]]
        yield from [stack] * packed(sample[2][0])[0]


def in_touch_all(stacks):
    """Counts those stacks, up to main."""
    return Counter(
        tuple(stack[: stack.index("main") + 1]) for stack in stacks if "touch_all" in stack
    )


def test_every_view_and_the_library_agree(sonde, recording, build_dir):
    found = {"library": in_touch_all(library(sonde, recording, build_dir))}
    expected = {"library": {STACK: FAULTS}}
    for stack, views in [
        (STACK, [report, script_inline, trace, trace_json]),
        (UNMARKED, [flame, folded, jsonl, speedscope, firefox, pprof]),
    ]:
        for view in views:
            found[view.__name__] = in_touch_all(view(sonde, recording))
            expected[view.__name__] = {stack: FAULTS}
    assert found == expected


def test_no_inline_leaves_the_holders(sonde, recording):
    for view in report, script:
        assert in_touch_all(view(sonde, recording, "--no-inline")) == {HOLDERS: FAULTS}


def test_frame_pointer_chains_have_inlined_functions_only_when_asked(sonde, program):
    binary = program(SOURCE, *FLAGS, "-fno-omit-frame-pointer")
    sonde("record", "-o", "perf.data", *EVERY_FAULT, "--call-graph", "fp", binary)

    def leaves(view, *flags):
        return [stack[0] for stack in view(sonde, "perf.data", *flags) if "touch_all" in stack]

    for view in report, script:
        assert leaves(view) == ["touch_all"] * FAULTS
    for view in report, script:
        assert leaves(view, "--inline") == ["touch (inlined)"] * FAULTS


@pytest.mark.parametrize("inlines", ["--inline", "--no-inline"])
def test_a_caller_has_the_line_of_its_call(sonde, recording, inlines):
    line = f"odd_frames.c:{line_of('THE LAST CALL')}"
    text = sonde("script", "-i", recording, "-F", "ip,sym,srcline", inlines).stdout
    assert text.count(line) >= FAULTS
    graph = ["--stdio", "--no-children", "-g", "folded,0,callee,srcline"]
    assert line in sonde("report", "-i", recording, *graph, inlines).stdout


def test_resolve_gives_the_holder_with_the_line_of_the_instruction(recording, build_dir):
    lines = run(build_dir / "tests/unit/library_frames", recording).stdout.splitlines()
    resolved = [line.split(";")[:2] for line in lines if ";touch_all;" in line]
    assert resolved == [[str(line_of("THE FAULT")), "touch_all"]] * FAULTS


def test_top_has_the_same_frames(sonde, binary):
    with subprocess.Popen([binary, "again"]) as workload:
        options = [*EVERY_FAULT, "-g", "--stdio", "-d", "0.1", "-E", "100", "-p", workload.pid]
        options += ["--stop-after", "60"]
        with sonde.start("top", *options, stdout=subprocess.PIPE, text=True) as top:
            missing = set(STACK)
            try:
                for line in top.stdout:
                    missing.discard(line.partition("[.] ")[2].strip())
                    if not missing:
                        break
            finally:
                workload.kill()
            top.communicate()
    assert not missing
