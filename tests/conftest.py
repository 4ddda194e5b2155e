"""Fixtures for every test. Each test runs in a fresh directory, which is also its HOME."""

import hashlib
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support import CASES, PROGRAMS, ROOT, SANITIZER_EXIT, TESTS, Tool, run
from support.machines import StandIn


def pytest_addoption(parser):
    parser.addoption("--sonde", default=ROOT / "build/sonde", help="the binary to test")
    parser.addoption("--without-slow", action="store_true", help="leave out tests marked slow")


def pytest_configure(config):
    if config.option.without_slow:
        chosen = config.option.markexpr
        config.option.markexpr = f"({chosen}) and not slow" if chosen else "not slow"
    os.environ.update(
        DEBUGINFOD_URLS="",
        LC_ALL="C.UTF-8",
        ASAN_OPTIONS=f"exitcode={SANITIZER_EXIT}:allocator_may_return_null=1",
        TSAN_OPTIONS=f"exitcode={SANITIZER_EXIT}:allocator_may_return_null=1",
        UBSAN_OPTIONS=f"exitcode={SANITIZER_EXIT}:print_stacktrace=1",
    )
    # Compilers managed by rustup find their toolchain through the real HOME.
    os.environ.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    os.environ.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    os.environ.setdefault("CCACHE_DIR", os.environ["XDG_CACHE_HOME"] + "/ccache")
    os.environ["PERF_CONFIG_NOSYSTEM"] = "1"
    # A shell has its background jobs ignore this, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The files that take minutes start first, or one worker would end long after the others."""
    longest = [
        {item.path for item in items if item.get_closest_marker(marker)}
        for marker in ("packaging", "guest")
    ]
    items.sort(key=lambda item: [item.path not in paths for paths in longest])


@pytest.fixture(scope="session")
def build_dir(request):
    return Path(request.config.getoption("--sonde")).resolve().parent


@pytest.fixture(scope="session", autouse=True)
def scratch():
    """A directory that an unprivileged user can enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="sonde-test-") as name:
        os.chmod(name, 0o777)
        os.environ["HOME"] = name
        yield Path(name)


@pytest.fixture(scope="session")
def new_dir(scratch):
    """new_dir() makes a directory that anyone may write to, for fixtures of any scope."""

    def make():
        path = Path(tempfile.mkdtemp(dir=scratch))
        path.chmod(0o777)
        return path

    return make


@pytest.fixture(autouse=True)
def here(new_dir, monkeypatch):
    path = new_dir()
    monkeypatch.chdir(path)
    monkeypatch.setenv("HOME", str(path))
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(scope="session")
def sonde(build_dir, new_dir):
    folder = new_dir()
    for library in build_dir.glob("libsonde-heap.so"):
        shutil.copy(library, folder)
    return Tool(shutil.copy(build_dir / "sonde", folder))


@pytest.fixture(scope="session")
def sonde_as_perf(sonde, new_dir):
    link = new_dir() / "perf"
    link.symlink_to(sonde.path)
    return Tool(link)


class Perf(Tool):
    def __call__(self, *args, **options):
        """Following BPF programs makes perf wait up to a second at the end of a recording."""
        if args[:1] == ("record",):
            args = ("record", "--no-bpf-event", *args[1:])
        return super().__call__(*args, **options)


@pytest.fixture(scope="session")
def perf():
    """The real perf. It mounts tracefs when it likes, so root runs it with private mounts."""
    return Perf(shutil.which("perf") or "perf", [] if os.geteuid() else ["unshare", "--mount"])


@pytest.fixture(scope="session")
def program(scratch):
    """program(CASES / "deep-stack/main.c", "-O2") compiles once, and returns the binary's path."""

    def compile_once(source, *flags, compiler=None, name=None):
        source = Path(source)
        compiler = compiler or {".c": "gcc", ".cpp": "g++", ".rs": "rustc"}.get(
            source.suffix, "gcc"
        )
        name = name or (source.parent.name if source.stem == "main" else source.stem)
        key = hashlib.sha256(repr((source, flags, compiler)).encode()).hexdigest()[:12]
        binary = scratch / key / name
        if not binary.exists():
            binary.parent.mkdir(exist_ok=True)
            run(compiler, "-g", "-o", binary, source, *flags)
        return binary

    return compile_once


@pytest.fixture(scope="session")
def leaf(program):
    return program(CASES / "fp-leaf-caller/main.c", "-O2")


@pytest.fixture(scope="session")
def leaf_recording(sonde, leaf, new_dir):
    path = new_dir() / "perf.data"
    sonde("record", "-o", path, leaf)
    return path


@pytest.fixture
def on(sonde, program, new_dir):
    """on(machine) starts a stand-in for one of the machines of support/machines.py."""
    started = []

    def start(machine):
        if machine.cpus < 2:
            pytest.skip("kernel feature: a second CPU")
        flags = [PROGRAMS / "stand_in_aux.c", "-O1", "-shared", "-fPIC"]
        library = program(PROGRAMS / "stand_in.c", *flags, name="stand_in.so")
        started.append(StandIn(machine, sonde, library, new_dir()))
        return started[-1]

    yield start
    for stand_in in started:
        stand_in.close()


@pytest.fixture(scope="session")
def corpus():
    """The directory of public recordings, with their expected.json."""
    if not os.environ.get("SONDE_CORPUS"):
        pytest.skip("optional input: SONDE_CORPUS does not name the directory of public recordings")
    return Path(os.environ["SONDE_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def guest(sonde, new_dir):
    """guest(script, *files) runs a shell script as root in a fresh QEMU guest.

    The script starts in a directory that holds copies of the files, with sonde on PATH. That
    directory is returned, with what the script wrote there. A boot is slow: call this from one
    module-scoped fixture, and let many tests read the results. options=["--dbg"] or ["--arm64"]
    go to in-guest, and binary= replaces the sonde under test.
    """

    def boot(script, *files, options=(), binary=None):
        shared = new_dir()
        (shared / "bin").mkdir()
        shutil.copy(binary or sonde.path, shared / "bin/sonde")
        for file in files:
            shutil.copy(file, shared)
        (shared / "script.sh").write_text(f'PATH="$PWD/bin:$PATH"\nset -eux\n{script}')
        in_guest = [TESTS / "guest/in-guest", *options, "--rw", shared]
        run(*in_guest, "--", "sh", "script.sh", cwd=shared, timeout=None)
        return shared

    return boot
