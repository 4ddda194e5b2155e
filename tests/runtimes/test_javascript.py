"""What is particular to V8."""

import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from support.runtimes import (
    JAVASCRIPT,
    each_runtime,
    finish,
    record_started,
    stacks_of,
    start_recording,
)
from support.stack_text import could_be_share, is_complete, names, user_stacks

pytestmark = each_runtime(JAVASCRIPT)

WORK = """
const größe = {};
größe.計算 = function (total) {
	for (let turn = 0; turn < 1000; turn++) total = (total * 31 + turn) % 1009;
	return total;
};
function each(n) { größe.計算(n); }
function main() {
	const start = process.cpuUsage(), turns = [1, 2, 3];
	while (process.cpuUsage(start).user < 300000) turns.forEach(each);
}
main();
console.log("done");
require("fs").readFileSync(0);
"""


@pytest.mark.parametrize("flag", ["--jitless", "--no-opt", "--perf-prof"])
def test_each_tier_gives_each_frame_once(sonde, runtime, flag):
    Path("work.js").write_text(WORK)
    flags = [flag, *["--no-maglev"] * (runtime.version == "24")]  # It keeps no inlined calls.
    stacks = [
        names(s) for s in stacks_of(sonde, runtime.program, *flags, "work.js") if is_complete(s)
    ]
    working = [stack for stack in stacks if "größe.計算" in stack]
    wanted = ["größe.計算", "each", "main"]
    whole = [stack for stack in working if [name for name in stack if name in wanted][:3] == wanted]
    assert whole and could_be_share(len(whole), len(working), 0.99)
    assert not any("work.js" in name for stack in whole for name in stack)
    if flag == "--jitless":
        assert sum("Builtins_ArrayForEach" in stack for stack in whole) > 0.9 * len(whole)


YOUNG = """
const wait = () => require("fs").readSync(0, Buffer.alloc(1));
function make() {
	return function young() {
		for (let turn = 0; turn < 10000; turn++);
	};
}
console.log("ready");
wait();
for (const start = process.cpuUsage(); process.cpuUsage(start).user < 100000; ) make()();
for (let turn = 0; turn < 3e6; turn++) globalThis.garbage = [turn];
console.log("collected");
console.log("done");
wait();
"""


def test_a_closure_that_was_collected_before_it_was_read_has_its_name(sonde, runtime):
    Path("young.js").write_text(YOUNG)
    flags = ["--jitless", "--max-semi-space-size=1"]
    with start_recording(sonde, "-F", 499, "--", runtime.program, *flags, "young.js") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        finish(recorder, recorder)
    assert sum("young" in names(stack) for stack in user_stacks(sonde)) > 10


@pytest.mark.parametrize("flag", ["--jitless", "--always-sparkplug"])
def test_code_that_is_not_optimised_has_its_lines_if_v8_keeps_them(sonde, runtime, flag):
    flags = [flag, "--max-optimized-bytecode-size=0", "--no-enable-lazy-source-positions"]
    flags += ["--no-maglev"] * (runtime.version in ("22", "24", "26"))
    program, *arguments = runtime.split(600, 0.02)
    record_started(sonde, program, *flags, *arguments)
    shown = sonde("script", "-F", "ip,sym,srcline").stdout
    lines = Counter(re.findall(r" grind\n +split.js:(\d+)\n.* round\n +split.js:(\d+)", shown))
    hot, call = runtime.line_of("THE HOT LINE"), str(runtime.line_of("THE CALL"))
    # Where the interpreter's place is not to be had, the line is the function's first.
    assert lines[str(hot), call] > 0.5 * lines.total() > 0
    assert lines[str(hot + 1), call] < 0.05 * lines.total()


def test_a_stale_return_address_adds_no_caller(sonde, runtime):
    """Code that takes over a running loop has slots that it never writes."""
    program, *arguments = runtime.split(600_000, 0.8)
    # There, what Maglev has inlined counts as its caller.
    flags = ["--no-maglev-inlining"] if runtime.version == "24" else []
    stacks = stacks_of(sonde, program, *flags, *arguments)
    callers = {runtime.own(stack)[1] for stack in stacks if runtime.own(stack)[:1] == ["shake"]}
    assert callers == {"sift"}
