"""The managed runtimes under test, and the program of known split that each one runs."""

import functools
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from support import TESTS, Tool, run, wait_until
from support.stack_text import names, user_stacks

PROGRAMS = TESTS / "runtimes/programs"
# `make test-runtimes` names what scripts/install-runtimes has filled.
INSTALLED = "SONDE_RUNTIMES" in os.environ and Path(os.environ["SONDE_RUNTIMES"]).resolve()
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


class Language(NamedTuple):
    name: str
    package: str
    debians: str
    source: str
    # The language's own frames, leaf first, of the three shares.
    sixty: list[str]
    thirty: list[str]
    ten: list[str]
    unknown_versions: tuple[str, ...] = ()


PYTHON = Language(
    "Python",
    "python",
    "/usr/bin/python3",
    "split.py",
    ["Mill.grind", "main", "<module>"],
    ["sift.<locals>.shake", "sift", "through_c", "main", "<module>"],
    ["pack", "drive", "main", "<module>"],
    ("3.8",),
)
JAVA = Language(
    "Java",
    "openjdk",
    "java",
    "Split.java",
    ["Split$Mill.grind", "Split.round", "Split.main"],
    ["Split.shake", "Split.sift", "Split.round", "Split.main"],
    ["Split.pack", "Split.round", "Split.main"],
    ("8",),
)
JAVASCRIPT = Language(
    "JavaScript",
    "nodejs",
    "node",
    "split.js",
    ["grind", "round", "main", "(anonymous)"],
    ["shake", "sift", "round", "main", "(anonymous)"],
    ["pack", "round", "main", "(anonymous)"],
    ("16",),
)
RUBY = Language(
    "Ruby",
    "ruby",
    "/usr/bin/ruby",
    "split.rb",
    ["Mill#grind", "Object#main", "<main>"],
    ["block in Sieve.sift", "Sieve.sift", "Object#main", "<main>"],
    ["Object#pack", "Object#main", "<main>"],
    ("2.7",),
)
LANGUAGES = [PYTHON, JAVA, JAVASCRIPT, RUBY]


@functools.cache
def java_classes():
    folder = tempfile.mkdtemp(dir=Path.cwd().parent)
    os.chmod(folder, 0o755)
    run("javac", "--release", 8, "-Xlint:-options", "-d", folder, *PROGRAMS.glob("*.java"))
    return folder


class Runtime(NamedTuple):
    language: Language
    version: str
    program: str

    def __repr__(self):
        return f"{self.language.package}-{self.version}"

    def split(self, turns, seconds, *more):
        """The command for the program of known split, which is copied to the current directory."""
        shutil.copy(PROGRAMS / self.language.source, ".")
        start = [self.language.source]
        if self.language is JAVA:
            # What sonde gives a JVM that it starts, and tells the user to give any other.
            exact = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"] if more else []
            start = [*exact, "-XX:-UsePerfData", "-cp", java_classes(), "Split"]
        return [self.program, *start, turns, seconds, *more]

    def own(self, stack):
        """The names of the frames in that program's source."""
        return names(frame for frame in stack if Path(frame.dso).name == self.language.source)

    def line_of(self, mark):
        lines = (PROGRAMS / self.language.source).read_text().splitlines()
        return 1 + next(number for number, line in enumerate(lines) if mark in line)


def installed(language):
    folders = sorted(INSTALLED.glob(f"{language.package}-*")) if INSTALLED else []
    program = Path(language.debians).name
    return [
        Runtime(language, folder.name.split("-")[1], str(folder / "bin" / program))
        for folder in folders
    ]


def each_runtime(*languages):
    """Parametrizes `runtime`: Debian's of each language, and all that are installed."""
    found = [
        runtime
        for language in languages or LANGUAGES
        for runtime in [Runtime(language, "debian", language.debians), *installed(language)]
        if runtime.version not in language.unknown_versions
    ]
    return pytest.mark.parametrize("runtime", found, ids=repr)


each_user = pytest.mark.parametrize("is_root", [True, False], ids=["root", "user"])


def as_user(tool, is_root):
    if is_root and os.geteuid():
        pytest.skip("missing kernel feature: BPF, which only root may use")
    return tool if is_root else tool.unprivileged()


@contextmanager
def waiting(command, is_root):
    """A program that has said `ready`, and goes on when it gets a line."""
    tool = as_user(Tool(command[0]), is_root)
    with open("printed.txt", "w") as out, tool.start(*command[1:], stderr=out, **PIPES) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def has_caught_up(recorder):
    """Whether all its threads are found asleep, again and again."""
    for _ in range(3):
        time.sleep(0.03)
        if set(run("ps", "-Lo", "state=", "-p", recorder.pid).stdout.split()) - {"S", "Z"}:
            return False
    return True


def finish(recorder, program):
    """A program that says `done` stays until a slow recorder has read what it needs of it."""
    if "done\n" in program.stdout:
        enough = time.monotonic() + 20
        wait_until(lambda: has_caught_up(recorder) or time.monotonic() > enough)
    recorder.stdin.close()
    assert recorder.wait() == 0, Path("told.txt").read_text()
    return Path("told.txt").read_text()


def start_recording(sonde, *arguments):
    with open("told.txt", "w") as told:
        return sonde.start("record", "-o", "perf.data", *arguments, stderr=told, **PIPES)


def record_attached(sonde, process, *options):
    """From the line that lets it go on."""
    held = ["sh", "-c", "echo; exec cat"]
    with start_recording(sonde, *options, "-p", process.pid, "--", *held) as recorder:
        recorder.stdout.readline()
        print(file=process.stdin, flush=True)
        finish(recorder, process)


def record_started(sonde, *command, options=()):
    """Gives what sonde said."""
    with start_recording(sonde, *options, "--", *command) as recorder:
        return finish(recorder, recorder)


def stacks_of(sonde, *command, options=()):
    record_started(sonde, *command, options=options)
    return user_stacks(sonde)
