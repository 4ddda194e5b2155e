"""The managed languages on real programs: whole stacks, the hottest functions beside each
language's own profiler, and how much recording slows a program. Run it in quiet, as root."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import time
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from measure import BUILD, SONDE, enter_directory, output_of

PROGRAMS = BUILD.parent / "bench/workloads/managed"
SHOP = ["/usr/bin/python3", str(PROGRAMS / "shop.py")]
STEADY = {
    "Python": [*SHOP, "inf"],
    "Java": ["java", str(PROGRAMS / "Words.java")],
    "Node": ["node", str(PROGRAMS / "transpile.js")],
    "Ruby": ["/usr/bin/ruby", str(PROGRAMS / "templates.rb")],
}
TYPESCRIPT = Path("/usr/share/nodejs/typescript")
POWERLESS = ["setpriv", "--bounding-set=-all"]
WARM_UP_SECONDS, WINDOW_SECONDS = 6, 0.025
LANGUAGE_ADDRESS = re.compile(r"5000[0-9a-f]{12}")
KERNEL_ADDRESS = re.compile(r"ffff[0-9a-f]{12}")

Shares = Counter[str]
Stack = list[tuple[str, str]]  # Addresses and names, from the leaf on.


def whole_stacks(sonde: str, name: str, command: list[str]) -> list[Stack]:
    record = [sonde, "record", "-q", "-o", "runtime.data", "--"]
    subprocess.run([*record, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    text = output_of(sonde, "script", "-i", "runtime.data", "-F", "ip,sym", "--no-inline")
    stacks = text.split("\n\n")[:-1]
    whole = [each for each in stacks if not re.search(r"\[(truncated|unknown \w+ frame)]", each)]
    print(f"\n{name}: {len(whole) / len(stacks):.2%} of {len(stacks)} stacks are whole", flush=True)
    return [re.findall(r"([0-9a-f]+) (.+)", each) for each in whole]


def innermost(stacks: Iterable[Stack]) -> Iterator[str]:
    """Of each stack's functions in the language."""
    for stack in stacks:
        yield from islice((name for at, name in stack if LANGUAGE_ADDRESS.fullmatch(at)), 1)


def compare_hottest(ours: Shares, peer: str, theirs: Shares) -> None:
    tens = [{name for name, _ in shares.most_common(10)} for shares in (ours, theirs)]
    print(f"{len(tens[0] & tens[1])} of the ten hottest are those of {peer}\n sonde   peer")
    for name in sorted(tens[0] | tens[1], key=lambda name: -ours[name]):
        print(f"{ours[name] / ours.total():6.1%} {theirs[name] / theirs.total():6.1%}  {name}")


def django(sonde: str) -> None:
    stacks = whole_stacks(sonde, "Django", [*SHOP, "20"])
    spy = ["py-spy", "record", "--rate", "200", "--format", "raw", "-o", "spy.txt"]
    # py-spy can fail after the program has ended, with its output written.
    subprocess.run([*spy, "--", *SHOP, "20"], capture_output=True)
    theirs: Shares = Counter()
    leaf = re.compile(r"([^;\s]+) \([^;\n]*\) (\d+)$", re.M)
    for name, count in leaf.findall(Path("spy.txt").read_text()):
        theirs[name] += int(count)
    # py-spy's names are not qualified.
    compare_hottest(Counter(name.split(".")[-1] for name in innermost(stacks)), "py-spy", theirs)


def javac(sonde: str) -> None:
    home = Path(shutil.which("javac") or "javac").resolve().parent.parent
    with zipfile.ZipFile(home / "lib/src.zip") as sources:
        files = [name for name in sources.namelist() if name.startswith("java.base/java/util/")]
        sources.extractall("jdk", files)
    flight = "-XX:StartFlightRecording=filename=flight.jfr,jdk.ExecutionSample#period=1ms"
    command = ["java", flight, "com.sun.tools.javac.Main", "-d", "classes", "-nowarn"]
    command += ["--patch-module", "java.base=jdk/java.base", *(f"jdk/{name}" for name in files)]
    # The flight recorder charges a page fault to the method that took it, and drops the samples
    # in stubs, in native code and in the JVM's own.
    leaves = innermost(
        [frame for frame in stack if not KERNEL_ADDRESS.fullmatch(frame[0])][:1]
        for stack in whole_stacks(sonde, "javac", command)
    )
    ours = Counter(name for name in leaves if "." in name)
    events = output_of(
        "jfr", "print", "--events", "ExecutionSample", "--stack-depth", 1, "flight.jfr"
    )
    theirs = Counter(re.findall(r"stackTrace = \[\s+([^\s(]+)\(", events))
    compare_hottest(ours, "the flight recorder", theirs)


def tsc(sonde: str) -> None:
    shutil.copy(TYPESCRIPT / "lib/tsc.js", "compiler.js")
    command = ["node", "--cpu-prof", "--cpu-prof-name=node.json", "/usr/bin/tsc", "--noEmit"]
    stacks = whole_stacks(sonde, "tsc", [*command, "--allowJs", "--checkJs", "compiler.js"])
    # Node's profiler counts the collector apart, and has stopped when it writes its file.
    apart = re.compile("Heap::Collect|RunAtExitCallbacks")
    ours = Counter(innermost(each for each in stacks if not apart.search(str(each))))
    profile = json.loads(Path("node.json").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
    theirs = Counter(names[node] or "(anonymous)" for node in profile["samples"])
    del theirs["(garbage collector)"], theirs["(program)"]
    compare_hottest(ours, "node --cpu-prof", theirs)


def rubocop(sonde: str) -> None:
    sources = map(str, Path("/usr/lib/ruby").glob("*/optparse.rb"))
    whole_stacks(sonde, "RuboCop", ["rubocop", "--cache", "false", *sources])


@contextmanager
def running(command: list[str]) -> Iterator[int]:
    with open("dots", "w") as dots, subprocess.Popen(command, stdout=dots) as program:
        try:
            time.sleep(WARM_UP_SECONDS)
            yield program.pid
        finally:
            program.kill()


def pace(seconds: float) -> float:
    """Dots a second."""
    start, dots = time.monotonic(), os.path.getsize("dots")
    time.sleep(seconds)
    return (os.path.getsize("dots") - dots) / (time.monotonic() - start)


def slowdown(pairs: list[tuple[float, float]]) -> str:
    """From paces alone and observed, with its standard error."""
    alone, observed = (statistics.fmean(paces) for paces in zip(*pairs, strict=True))
    error = statistics.stdev(left - right for left, right in pairs) / len(pairs) ** 0.5
    return f"{alone / observed - 1:+.1%} ± {error / observed:.1%}"


def slowdown_by_sonde(record: list[str], seconds: float) -> str:
    """The events are on and off in turn, so that a machine whose speed drifts is fair to both."""
    command = [*record, "-o", "runtime.data", "-D", "-1", "--control", "fd:0,1"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
    ) as recorder:

        def pace_after(order: bytes) -> float:
            assert recorder.stdin and recorder.stdout
            recorder.stdin.write(order)
            recorder.stdout.readline()
            time.sleep(WINDOW_SECONDS / 5)
            return pace(WINDOW_SECONDS)

        pace_after(b"enable\n")
        time.sleep(1)  # It loads what it needs.
        turns = range(int(seconds / WINDOW_SECONDS / 2.4))
        pairs = [(pace_after(b"disable\n"), pace_after(b"enable\n")) for _ in turns]
        recorder.terminate()
    return slowdown(pairs)


def slowdown_by_spy(pid: int, options: list[str], seconds: float) -> str:
    def observed() -> float:
        command = ["py-spy", "record", *options, "-d", "1", "-o", "spy.svg", "-p", str(pid)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL):
            time.sleep(0.3)
            return pace(0.7)

    return slowdown([(pace(0.7), observed()) for _ in range(max(int(seconds / 2), 2))])


def overhead(sonde: str, language: str, seconds: float) -> None:
    with running([*POWERLESS, *STEADY[language]]) as pid:
        record = [sonde, "record", "-p", str(pid)]
        ways = {
            "as root": record,
            "otherwise": [*POWERLESS, *record],
            "with no stacks": [*record, "--call-graph", "none"],
        }
        for name, command in ways.items():
            print(f"{language}, {name}: {slowdown_by_sonde(command, seconds)}", flush=True)


def spy_overhead(seconds: float) -> None:
    with running(STEADY["Python"]) as pid:
        for options in ("--rate 100", "--rate 999", "--rate 100 --native"):
            print(f"py-spy {options}: {slowdown_by_spy(pid, options.split(), seconds)}", flush=True)


def main() -> None:
    programs = {each.__name__: each for each in (django, javac, tsc, rubocop)}
    parts = [*programs, *STEADY, "py-spy"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--seconds", type=float, default=20, help="for each slowdown")
    parser.add_argument("--sonde", type=Path, default=SONDE)
    options = parser.parse_args()
    sonde = str(options.sonde.resolve())
    enter_directory()
    for part in options.parts:
        if part in programs:
            programs[part](sonde)
        elif part in STEADY:
            overhead(sonde, part, options.seconds)
        elif part == "py-spy":
            spy_overhead(options.seconds)
        else:
            parser.error(f"there is no part called {part}")


if __name__ == "__main__":
    main()
