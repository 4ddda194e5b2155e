"""sonde as users get it: installed from a clone, as Debian packages and as a wheel.

Each is built from a copy of the tree that is deleted before the tests run.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import PROGRAMS, ROOT, TESTS, Tool, run

pytestmark = pytest.mark.packaging
BUILD_TIME = 1500


@pytest.fixture(scope="module")
def repository(new_dir):
    """The URL of a repository that holds the working tree, committed or not."""
    path = new_dir() / "sonde"
    shutil.copytree(
        ROOT, path, ignore=shutil.ignore_patterns(".git", "build", "__pycache__", ".*_cache")
    )
    identity = "-c user.name=test -c user.email=test@example.com"
    run("sh", "-c", f"git init -q && git add -A && git {identity} commit -qm copy", cwd=path)
    return f"file://{path}"


@pytest.fixture(scope="module")
def built(repository, new_dir):
    out = new_dir()
    clone = out / "clone"
    run("git", "clone", "-q", repository, clone)
    run("make", "install", f"PREFIX={out}/prefix", cwd=clone, timeout=BUILD_TIME)
    run(sys.executable, "-m", "venv", "--system-site-packages", out / "venv")
    pip = [out / "venv/bin/pip", "wheel", "--no-index", "--no-build-isolation"]
    run(*pip, "--wheel-dir", out, clone, timeout=BUILD_TIME)
    shutil.rmtree(clone)
    return out


@pytest.fixture(scope="module")
def prefix(built):
    return built / "prefix"


def check_main_job(tool, leaf):
    tool("record", "-g", "--call-graph", "auto", "-o", "perf.data", leaf)
    assert re.search(
        r"[678]\d\.\d\d% +0\.\d\d% +\[\.\] heavy", tool("report", "-g", "none", "-s", "sym").stdout
    )
    tool("flame", "-o", "flame.html")
    assert "heavy" in Path("flame.html").read_text()
    assert "not freed (exact)" in tool("record", "--heap=all", "-o", "heap.data", "ls").stderr


def test_the_installed_program_and_its_perf_link(prefix, leaf):
    check_main_job(Tool(prefix / "bin/sonde"), leaf)
    assert run(prefix / "libexec/sonde/perf", "--version").stdout.startswith("perf version")


@pytest.mark.slow
def test_the_packages_pass_lintian_and_work(repository, leaf):
    run("git", "clone", "-q", repository, "clone")
    run("make", "deb", cwd="clone", timeout=BUILD_TIME)
    for package in Path("clone").glob("build/deb/*.deb"):
        shutil.move(package, ".")
    shutil.rmtree("clone")
    packages = sorted(path for path in Path().glob("*.deb") if "dbgsym" not in path.name)
    assert [path.name.split("_")[0] for path in packages] == ["libsonde-dev", "libsonde0", "sonde"]
    run("lintian", "--fail-on", "error,warning", *packages)
    for package in packages:
        run("dpkg-deb", "--extract", package, "root")
    check_main_job(Tool(Path("root/usr/libexec/sonde/perf").absolute()), leaf)


def test_every_option_is_in_its_manual_page(sonde, prefix):
    for command in re.findall(r"^  ([a-z-]+)  ", sonde().stdout, re.MULTILINE):
        page = prefix / f"share/man/man1/sonde-{command}.1"
        shown = run("man", "--warnings", "-l", page, env={**os.environ, "MANWIDTH": "300"})
        assert shown.stderr == ""
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", sonde("help", command).stdout, re.M):
            assert option in shown.stdout


COMPLETIONS = [
    ("sonde repo", "report"),
    ("sonde record --stop-a", "--stop-after"),
    ("sonde sched timeh", "timehist"),
    ("sonde sched timehist --wake", "--wakeups"),
    ("sonde export --format spe", "speedscope"),
]


@pytest.mark.parametrize("line, word", COMPLETIONS)
def test_completions(prefix, line, word):
    share = prefix / "share"
    bash = f"""source {share}/bash-completion/completions/sonde
        COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _sonde; echo "${{COMPREPLY[@]}}" """
    assert run("bash", "-c", bash).stdout.split() == [word]
    fish = f"source {share}/fish/vendor_completions.d/sonde.fish; complete --do-complete '{line}'"
    assert run("fish", "--no-config", "-c", fish).stdout.split("\t")[0].strip() == word
    zsh = f"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath+={share}/zsh/site-functions; autoload compinit; compinit -uD; sonde() print ran-$@[-1]-it'
        zpty -w shell $'{line}\\t'; zpty -r shell shown '*ran-[a-z-]*-it'; print -r $shown"""
    assert f"ran-{word}-it" in run("zsh", "-fc", zsh, timeout=60).stdout


@pytest.fixture(scope="module")
def link(prefix, program):
    """Builds a program against the installed library, as pkg-config says to."""

    def build(source, compiler="gcc", static=False):
        environment = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        query = ["--cflags", "--libs", *["--static"] * static, "sonde"]
        flags = run("pkg-config", *query, env=environment).stdout.split()
        if static:
            flags[flags.index("-lsonde")] = "-l:libsonde.a"
        else:
            flags.append(f"-Wl,-rpath,{prefix}/lib")
        return Tool(
            program(source, "-O1", "-Wall", "-Werror", "-pthread", *flags, compiler=compiler)
        )

    return build


@pytest.mark.parametrize("compiler, static", [("gcc", False), ("g++", False), ("gcc", True)])
def test_the_examples(link, sonde, leaf, leaf_recording, compiler, static):
    def example(name):
        source = ROOT / f"examples/{name}.c"
        assert len(source.read_text().splitlines()) < 60
        return link(source, compiler, static)

    counts = dict(line.split() for line in example("count").unprivileged()().stdout.splitlines())
    faults = [int(value) for name, value in counts.items() if name.startswith("page-faults")]
    assert 1000 <= faults[0] < 1020

    stacks = example("read")(leaf_recording).stdout.splitlines()
    assert len(stacks) == len(
        sonde("script", "-G", "-F", "tid", "-i", leaf_recording).stdout.splitlines()
    )
    assert sum(stack.endswith(";main;heavy;leaf") for stack in stacks) > len(stacks) / 2

    sampler = example("sample")
    with subprocess.Popen([leaf]) as target:
        lines = sampler(target.pid).stdout.splitlines()
    assert lines.count("fp-leaf-caller leaf") > len(lines) / 2


def test_only_the_headers_functions_are_exported(prefix):
    declared = set(re.findall(r"\b(sonde_\w+)\(", (prefix / "include/sonde/sonde.h").read_text()))
    shared = run("nm", "--dynamic", prefix / "lib/libsonde.so").stdout
    assert (
        set(re.findall(r" T (\w+)@@SONDE_", shared))
        == set(re.findall(r" T (\w+)", shared))
        == declared
    )
    assert not re.findall(r" U (?:exit|printf|puts|perror|stdout|stderr)@", shared)
    assert (
        set(re.findall(r" [A-TV-Z] (\w+)", run("nm", prefix / "lib/libsonde.a").stdout)) == declared
    )


@pytest.fixture(scope="module")
def user(link):
    return link(PROGRAMS / "library_user.c", static=True).unprivileged()


def test_records_that_wrap(user):
    assert user("wrap").stdout == "count 2000 first 0 last 1999 in_order 1 lost 0\n"


def test_a_ring_that_overwrites_keeps_the_newest(user):
    count, first, last = map(int, re.findall(r"\d+", user("overwrite").stdout)[:3])
    assert 50 < count < 2000 and first > 0 and last == 1999


def test_pruning_keeps_a_threads_last_records(user):
    assert user("exit").stdout == "live before 1\nafter the exit 100\n"


def test_stacks_registers_and_lines(user):
    source = (PROGRAMS / "library_user.c").read_text().splitlines()
    (line,) = [number for number, text in enumerate(source, 1) if "THE LINE" in text]
    assert re.fullmatch(
        rf"touch from _start, library_user.c:{line}\nthe address is in (IP|pc)\n",
        user("names").stdout,
    )


def test_mistakes_are_errors_and_nothing_is_printed(user):
    result = user("mistakes")
    assert result.stderr == ""
    for cause in ["task-clok", "not open", "member that libsonde", "no event 1", "/dev/null"]:
        assert cause in result.stdout


def test_the_wheel(built, leaf_recording):
    (wheel,) = built.glob("sonde-*.whl")
    run(built / "venv/bin/pip", "install", "--no-index", wheel)
    environment = {**os.environ, "RECORDING": str(leaf_recording), "PYTEST_ADDOPTS": ""}
    shutil.copy(TESTS / "install/python_package.py", "test_package.py")
    result = run(
        built / "venv/bin/python",
        "-m",
        "pytest",
        "-q",
        "test_package.py",
        env=environment,
        check=False,
    )
    assert result.returncode == 0, result.stdout


def test_pip_installs_from_a_git_url(repository):
    run(sys.executable, "-m", "venv", "venv")
    run(
        "venv/bin/pip",
        "install",
        "--no-index",
        "--no-build-isolation",
        f"git+{repository}",
        timeout=BUILD_TIME,
    )
    script = "import sonde\nwith sonde.count('task-clock') as c: sum(range(10**5))\nprint(c['task-clock'])"
    assert int(run("venv/bin/python", "-c", script).stdout) > 0
