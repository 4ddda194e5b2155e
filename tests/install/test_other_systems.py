"""The portable archive and the Debian package on other releases and kernels: `make test-machines`."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import CASES, PROGRAMS, ROOT, TESTS, Tool, run

pytestmark = [
    pytest.mark.machines,
    pytest.mark.packaging,
    pytest.mark.skipif(os.geteuid() != 0, reason="kernel feature: chroot needs root"),
]
SUITES = ["bullseye", "trixie"]

# Each command once. It is given ./leaf and ./app, and leaves what it printed in files.
EVERY_COMMAND = """
sonde version --build-options >version
sonde help record >help
sonde doctor libraries >doctor
sonde list >list
sonde record -o perf.data ./leaf 2>record
sonde report --stdio >report
sonde script >script
sonde annotate --stdio leaf >annotate
sonde flame -o flame.html
sonde export --format folded >folded
sonde export --format pprof -o pprof
sonde diff perf.data perf.data >diff
sonde record --heap -o heap.data ls 2>heap
sonde evlist >evlist
sonde buildid-list >buildid-list
sonde buildid-cache --add leaf
sonde archive
sonde inject --unwind -i perf.data -o unwound.data
sonde stat -e page-faults ./leaf 2>stat
./app -1 & sonde top --stdio -p $! --stop-after 3 >top || true; kill $!
{ for _ in $(seq 100); do grep -qs heavy browser && break; sleep 1; done; echo q; } |
    TERM=xterm script -qfec 'sonde report' browser >/dev/null
sonde trace -o trace -e openat cat version
sonde latency -x app -o latency work -- ./app 10
sonde probe -x app -D 'work%return' >probe
sonde record --wall -o wall.data sleep 0.3; sonde export -i wall.data >wall
sonde data convert --to-json samples.json
sonde config report.children=true; sonde config >config

"""
SHOWN = {
    "help": "--call-graph",
    "list": "cpu-clock",
    "report": r"\] heavy",
    "script": r" _start\+",
    "annotate": r" ret\b",
    "flame.html": "heavy",
    "folded": r"_start;.*;main;heavy;leaf \d",
    "diff": "leaf",
    "heap": r"[1-9][\d.]*kB allocated",
    "evlist": "cpu-clock|cycles",
    "buildid-list": r"[0-9a-f]{40} .*/leaf",
    "stat": r"\d +page-faults",
    "top": r"\] work",
    "browser": r"(?s)\x1b\[\?1049h.*heavy",
    "trace": r'openat\(.*"version"',
    "latency": r"work.*\b10\b",
    "probe": r"^r.*/app:0x",
    "wall": r"__libc_start_main.*nanosleep",
    "samples.json": '"symbol": "leaf"',
    "config": "report.children=true",
}


def check_every_command(folder, left_out=()):
    for name, pattern in SHOWN.items():
        if name not in left_out:
            assert re.search(pattern, (folder / name).read_text(errors="replace")), name
    check_stacks(folder)
    assert left_out or "OFF" not in (folder / "version").read_text()
    assert set(re.findall(r"install the package (\w+)", (folder / "doctor").read_text())) <= {
        "libdebuginfod1"
    }
    assert ".build-id/" in run("tar", "tf", folder / "perf.data.tar.bz2").stdout


def check_stacks(folder):
    assert (
        float(re.search(r"([\d.]+)% of stacks complete", (folder / "record").read_text())[1]) > 98
    )
    assert re.search(SHOWN["folded"], (folder / "folded").read_text())


def in_root(suite, root):
    return Tool("sh", [TESTS / "guest/in-root", suite, root])


@pytest.fixture(scope="module")
def programs(program):
    """Built for the oldest glibc, as they are to run wherever sonde does."""
    old = run(ROOT / "scripts/old-glibc").stdout.split()
    return [
        program(CASES / "fp-leaf-caller/main.c", "-O2", *old, name="leaf"),
        program(PROGRAMS / "recipe_app.c", "-O1", *old, name="app"),
    ]


@pytest.fixture(scope="module")
def archive():
    return Path(run("make", "portable", cwd=ROOT, timeout=None).stdout.split()[-1])


def test_the_archive_is_small_and_has_its_licences(archive):
    assert archive.stat().st_size < 8 << 20
    run("tar", "xf", archive, "--strip-components=1")
    sources = Path("licences/README").read_text()
    for name in ("elfutils", "libiberty", "zydis", "capstone", "libbpf", "ncurses"):
        assert name in sources and list(Path("licences").glob(f"*{name}*"))
    for path in [Path("bin/sonde"), *Path("lib/sonde").iterdir()]:
        assert str(ROOT).encode() not in path.read_bytes()


def test_the_archive_runs_on_glibc_2_28(archive, programs):
    sysroot = re.search(r"--sysroot=(\S+)", run(ROOT / "scripts/old-glibc").stdout)[1]
    run("tar", "xf", archive, "--strip-components=1")
    loader = [f"{sysroot}/lib64/ld-linux-x86-64.so.2", "--library-path", f"{sysroot}/lib64"]
    sonde = Tool(Path("bin/sonde").absolute(), loader)
    Path("record").write_text(sonde("record", "-o", "perf.data", programs[0]).stderr)
    Path("folded").write_text(sonde("export", "--format", "folded").stdout)
    check_stacks(Path())
    assert re.search(SHOWN["annotate"], sonde("annotate", "--stdio", "leaf").stdout)


@pytest.mark.parametrize("suite", SUITES)
def test_the_archive_in_a_fresh_root(suite, archive, programs, here):
    shell = in_root(suite, "root")
    shell("-c", "true")
    for file in (archive, *programs):
        shutil.copy(file, "root/tmp")
    unpack = (
        f"mkdir '/opt/any place'; tar xf {archive.name} -C '/opt/any place' --strip-components=1"
    )
    shell("-euxc", f"{unpack}; ln -s '/opt/any place/bin/sonde' /usr/bin\n{EVERY_COMMAND}")
    check_every_command(here / "root/tmp")


@pytest.mark.parametrize("suite, release", zip(SUITES, ["5.10.", "6.12."], strict=True))
def test_the_archive_on_another_kernel(suite, release, archive, programs, guest):
    script = f"""rm bin/sonde; tar xf {archive.name} -C /tmp; PATH=$(echo /tmp/sonde-*/bin):$PATH
        uname -r >release
        {EVERY_COMMAND}
        sonde sched record -o sched.data sleep 1; sonde sched latency -i sched.data >sched
        sonde kmem record -o kmem.data true; sonde kmem stat -i kmem.data >kmem
        sonde script -s count.py >python; sonde kallsyms vfs_read >kallsyms
        sonde probe -a vfs_read; sonde stat -e probe:vfs_read cat release 2>kprobe"""
    Path("count.py").write_text("def process_event(sample): print(sample.get('symbol'))")
    files = [archive, *programs, "count.py"]
    folder = guest(script, *files, options=["--suite", suite, "--timeout", "1700"])
    assert (folder / "release").read_text().startswith(release)
    check_every_command(folder)
    assert "leaf" in (folder / "python").read_text().split()
    assert "vfs_read" in (folder / "kallsyms").read_text()
    assert "sleep" in (folder / "sched").read_text()
    assert re.search(r"bytes allocated: +[1-9]", (folder / "kmem").read_text())
    assert re.search(r"[1-9]\d* +probe:vfs_read", (folder / "kprobe").read_text())


def check_without_bpf_and_zydis(user):
    """Only the commands that decode x86 code are lost, and the strings of trace."""
    lines = EVERY_COMMAND.splitlines()
    decoding = [line for line in lines if re.match("sonde (annotate|latency) ", line)]
    user("-euxc", "\n".join(line for line in lines if line not in decoding))
    check_every_command(Path("user/tmp"), left_out=["annotate", "latency", "trace"])
    for line in decoding:
        assert "not in this build" in user.fails("-c", line)
    traced = user("-c", "sonde trace -e openat true").stderr
    assert "BPF is not in this build" in traced and "openat(" in traced


@pytest.mark.parametrize("suite, lacks", [("bullseye", ["bpf", "libzydis"]), ("trixie", [])])
def test_the_package_builds_and_installs(suite, lacks, programs):
    builder, user = in_root(suite, "builder"), in_root(suite, "user")
    builder("-c", "apt-get update -qq && apt-get install -qq -y make")
    ignored = shutil.ignore_patterns(".git", "build", "__pycache__", ".*_cache")
    shutil.copytree(ROOT, "builder/tmp/sonde", ignore=ignored)
    options = shlex.quote(os.environ.get("DEB_BUILD_OPTIONS", ""))
    builder("-c", f"DEB_BUILD_OPTIONS={options} make -C sonde deb", timeout=None)

    user("-c", "apt-get update -qq")
    for file in (*Path("builder/tmp/sonde/build/deb").glob("sonde_*.deb"), *programs):
        shutil.copy(file, "user/tmp")
    user("-c", "apt-get install -qq -y ./sonde_*.deb")
    assert re.findall(r"(\w+): \[ OFF", user("-c", "sonde version --build-options").stdout) == lacks
    assert user("-c", "sonde doctor libraries").stdout.count("not in this build") == len(lacks)
    if lacks:
        check_without_bpf_and_zydis(user)
    else:
        user("-euxc", EVERY_COMMAND)
        check_every_command(Path("user/tmp"))
