"""What trace shows of buffers, structures, sockets and signals, through BPF and through ptrace."""

import codecs
import http.server
import json
import os
import platform
import re
import signal
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

import pytest
from support import PROGRAMS, ROOT, optional_tool, run, wait_until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="kernel feature: tracepoints need root")
FIXTURES = ROOT / "tests/fixtures"
CLASSES = """file desc network process signal ipc memory creds clock pure stat lstat fstat %stat
statfs fstatfs %statfs"""


@pytest.fixture(scope="module")
def said(program):
    return program(PROGRAMS / "said.c", "-O1", "-pthread", "-Wno-unused-result")


@pytest.fixture
def user(sonde, here):
    here.chmod(0o777)
    return sonde.unprivileged()


@pytest.fixture(params=[pytest.param("bpf", marks=needs_root), "ptrace"])
def tracer(request, sonde, user):
    return sonde if request.param == "bpf" else user


def calls(tool, *args):
    """The lines without their heads, and what the command printed."""
    result = tool("trace", "-o", "trace.txt", *args, check=False)
    assert result.returncode in (0, 7), result.stderr
    text = re.sub(r"\) +=", ") =", Path("trace.txt").read_text())
    return re.sub(r"^.*?\): \S+/\d+ ", "", text, flags=re.M), result.stdout


def check(text, *lines):
    """In @lines, # stands for a number and * for anything."""
    for line in lines:
        pattern = re.escape(line).replace(r"\#", r"-?\w+").replace(r"\*", ".*")
        assert re.search(f"^{pattern}$", text, re.M), f"{line}\nis not in\n{text}"


STRUCTURES = [
    "fstat(fd: 3<*said>, statbuf: { .mode: REG|0640, .size: 18 }) = 0",
    'statx(dfd: CWD, filename: "./said", *buffer: { .mode: REG|0640, .size: 18 }) = 0',
    "socketpair(family: LOCAL, type: DGRAM, usockvec: [3, 4]) = 0",
    "*poll(ufds: [{ .fd: 4, .events: IN, .revents: IN }, { .fd: 3, .events: IN }], nfds: 2*) = 1",
    "epoll_ctl(*op: ADD, fd: 4<UNIX:[#->#]>, event: { .events: IN|ET, .data: 0x1234 }) = 0",
    "epoll_*wait(*events: [{ .events: IN, .data: 0x1234 }], maxevents: 1*) = 1",
    "accept(*{ .family: INET, port: #, addr: 127.0.0.1 }, upeer_addrlen: [16]) = #",
    "rt_sigaction(sig: USR1, act: { .handler: #, .mask: [INT TERM], .flags: RESTART*) = 0",
    "rt_sigprocmask(how: BLOCK, nset: [INT TERM], sigsetsize: 8) = 0",
    "--- SIGUSR1 { .code: TKILL, .pid: #, .uid: # } ---",
    "--- SIGSEGV { .code: MAPERR, .addr: 0x10 } ---",
    "+++ killed by SIGSEGV +++",
    "wait4(upid: -1, stat_addr: [killed by SIGSEGV]) = # (said)",
    "+++ exited with 0 +++",
    "+++ exited with 7 +++",
]
BUFFERS = [
    r'write(fd: 3<*>, buf: "secret \"\\\n\x00\xff", count: 12) = 12',
    'writev(*vec: [{ .base: "one", .len: 3 }, { .base: "two", .len: 3 }], vlen: 2) = 6',
    'preadv(*vec: [{ .base: "onet", .len: 4 }, { .base: "wo", .len: 100 }]*) = 6',
    'write(fd: 3<*>, buf: "secret", count: 6) = 6',
    'read(fd: 3<*>, buf: "", count: 100) = 0',
    "read(fd: -1, buf: 0x#, count: 100) = -1 EBADF *",
    'write(fd: 3<*>, buf: "01234567890123456789012345678901"..., count: 20000) = 20000',
    'sendmsg(*{ .iov: [{ .base: "hello", .len: 5 }], .control: [{ .rights: [2] }] }) = 5',
    'recvmsg(*{ .base: "hel", .len: 3 }], .control: [{ .rights: [6] }], .flags: TRUNC }) = 3',
    'sendmmsg(*[{ .iov: [{ .base: "ab", .len: 2 }] }, { .iov: [{ .base: "cde", .len: 3 }] }]*',
    'recvmmsg(*[{ .iov: [{ .base: "ab", .len: 5 }] }, { .iov: [{ .base: "cde", .len: 5 }] }]*',
    "setsockopt(*optval: [1], optlen: 4) = 0",
    'execve(filename: "/bin/true", argv: ["true", "a b", ""], envp: #) = 0',
]


def pings(ports):
    client, server = (f"127.0.0.1:{port}" for port in ports.split())
    return (
        f'sendto(fd: 50<TCP:[{client}->{server}]>, buff: "ping", len: 4) = 4',
        f'recvfrom(fd: 51<TCP:[{server}->{client}]>, ubuf: "ping", size: 10) = 4',
    )


def test_what_was_said(tracer, said):
    text, ports = calls(tracer, said)
    check(text, *STRUCTURES, *BUFFERS, *pings(ports))
    assert text.startswith(f'execve(filename: "{said}", argv: ["')
    assert text.count("--- SIG") == 2 and "continued" not in text


@pytest.mark.parametrize("limit", [0, 1, 8192, 19999, 65536])
def test_string_limit(tracer, said, limit):
    text, _ = calls(tracer, "--string-limit", limit, "-e", "write", said)
    shown = f'"{("0123456789" * 2000)[:limit]}"{"..." * (limit < 20000)}' if limit else "0x#"
    check(text, f"write(fd: 3<*>, buf: {shown}, count: 20000) = 20000")


WRITEV = "import os; os.writev(os.open('/dev/null', 1), [b'%02d' % i * 8000 for i in range(60)])"


def test_a_call_that_fills_many_records(tracer):
    text, _ = calls(
        tracer, "--string-limit=16000", "-e", "writev", "/usr/bin/python3", "-Sc", WRITEV
    )
    assert re.findall(r'"(\d+)"', text) == [f"{i:02}" * 8000 for i in range(60)]


@needs_root
def test_without_the_kernels_types(sonde, said):
    hide = 'mount -t tmpfs none /sys/kernel/btf 2>/dev/null; exec "$@"'
    text, _ = calls(sonde.under("unshare", "--mount", "sh", "-c", hide, "-"), said)
    check(text, *BUFFERS)
    assert "+++" not in text


def test_a_long_argv_is_cut(tracer):
    text, _ = calls(tracer, "-e", "execve", "true", "x" * 32, "y" * 33, *range(200))
    check(
        text, f'execve(*["true", "{"x" * 32}", "{"y" * 32}"..., "0", *, "124", ...], envp: #) = 0'
    )


@needs_root
def test_a_recording_has_buffers_only_if_asked(sonde, said):
    sonde("trace", "record", "-o", "perf.data", said, check=False)
    text, _ = calls(sonde, "-i", "perf.data")
    check(text, *STRUCTURES, "write(fd: 3<*>, buf: 0x#, count: 12) = 12")
    assert not re.search(rb"secret|hello|a b\0|0123456789012", Path("perf.data").read_bytes())

    made = sonde("trace", "record", "-o", "perf.data", "--string-limit=32", said, check=False)
    check(calls(sonde, "-i", "perf.data")[0], *STRUCTURES, *BUFFERS, *pings(made.stdout))
    check(calls(sonde, "-i", "perf.data", "--string-limit=2")[0], 'write(*"se"..., count: 12) = 12')


def test_recordings_of_each_version_open(sonde):
    first, _ = calls(sonde, "-f", "-i", FIXTURES / "syscall-copies-v1.data")
    check(
        first,
        'access(filename: "missing-199", mode: R|X) = -1 ENOENT *',
        'access(filename: "untouched", mode: F) = -1 ENOENT *',
        "bind(*umyaddr: { .family: INET, port: 0, addr: 127.0.0.1 }, addrlen: 16) = 0",
        "clock_nanosleep(*rqtp: { .tv_sec: 0, .tv_nsec: 300000000 }) = 0",
    )
    second, _ = calls(sonde, "-f", "-i", FIXTURES / "syscall-copies-v2.data")
    check(second, *STRUCTURES, *BUFFERS, *pings("# #"))
    touching, _ = calls(sonde, "-f", "-i", FIXTURES / "syscall-copies-v2.data", "-P", "./said")
    assert len(touching.splitlines()) == 11


@needs_root
def test_under_the_name_perf_the_lines_are_perfs(sonde_as_perf, said):
    for args in [said], ["-f", "-i", FIXTURES / "syscall-copies-v2.data"]:
        text, _ = calls(sonde_as_perf, "-S", *args)
        check(text, "write(*buf: 0x#, count: 12) = 12", "fstat(*statbuf: 0x#) = 0")
        assert not re.search(r"^(---|\+\+\+| All )|TCP|argv: \[", text, re.M)


@needs_root
def test_a_socket_from_before_the_trace_has_its_ends(sonde, said):
    with subprocess.Popen([said, "ping"], stdout=subprocess.PIPE, text=True) as process:
        try:
            heard = pings(process.stdout.readline())[1].removesuffix(" = 4")
            lines = Path("trace.txt")
            with sonde.start("trace", "-e", "%network", "-o", lines, "-p", process.pid) as tool:
                try:
                    wait_until(lambda: lines.exists() and heard in lines.read_text())
                finally:
                    tool.terminate()
        finally:
            process.kill()


def test_the_summary_ends_with_all_threads(tracer):
    text, _ = calls(tracer, "-s", "-e", "execve", "sh", "-c", "/bin/true; /bin/true; :")
    assert re.search(r"\n All 3 threads, \d+ events, 100.0%\n\n(.+\n){3} +execve +3 .*\n+\Z", text)


@pytest.mark.parametrize("path", ["said", "./x/../said", "HERE//said"])
def test_path(tracer, said, here, path):
    text, _ = calls(tracer, "-P", path.replace("HERE", str(here)), said)
    names = "openat write writev preadv fstat statx mmap write read write close"
    assert re.findall(r"^\w+|^\W", text, re.M) == names.split()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="kernel feature: 32-bit x86 programs")
def test_a_32_bit_program(tracer, program):
    narrow = program(PROGRAMS / "narrow_calls.c", "-m32", "-nostdlib", "-static", "-fno-pic")
    try:
        run(narrow)
    except OSError:
        pytest.skip("kernel feature: 32-bit x86 programs")
    text, _ = calls(tracer, "-e", "%file,write*,getuid32", narrow)
    check(
        text,
        'open(filename: "/dev/null", flags: WRONLY) = 3',
        'write(fd: 3</dev/null>, buf: "narrow", count: 6) = 6',
        'writev(*[{ .base: "one", .len: 3 }, { .base: "two", .len: 3 }], vlen: 2) = 6',
        "getuid32() = #",
        'execve(filename: "/bin/true", argv: ["true", "wide"]) = 0',
    )
    assert "continued" not in text


@pytest.mark.parametrize("name", CLASSES.split())
def test_classes_are_straces(user, said, name):
    def names(text):
        return set(re.findall(r"^(\w+)\(", text, re.M))

    theirs = names(run("strace", "-e", f"%{name}", said, "every", check=False).stderr)
    never_implemented = {"getpmsg", "putpmsg"}
    assert names(calls(user, "-e", f"%{name}", said, "every")[0]) == theirs - never_implemented


def test_ptrace_says_once_that_it_is_slower_and_keeps_the_status(user):
    result = user("trace", "-e", "exit_group", "sh", "-c", "/bin/true; exit 3", check=False)
    assert result.returncode == 3 and result.stderr.count("slower") == 1
    assert result.stderr.count("exit_group(") == 2


CALLERS = """
import os, threading
def inner(): os.access("marker", 0)
def outer(): inner()
outer()
thread = threading.Thread(target=outer)
thread.start()
thread.join()
os.wait() if os.fork() else outer()
"""


def test_ptrace_gives_stacks_with_pythons_frames(user):
    Path("callers.py").write_text(CALLERS)
    words = "--call-graph", "dwarf", "-P", "marker", "/usr/bin/python3", "-S", "callers.py"
    user("trace", "--json", "-o", "out.json", *words)
    found = [call["stack"] for thread in read_json("out.json").values() for call in thread]
    stacks = [" ".join(frame.get("symbol", "?") for frame in stack) for stack in found]
    assert len(stacks) == 3 and not any("truncated" in stack for stack in stacks)
    assert sorted(re.findall(r" inner outer .*?(<module>|Thread.run)", "\n".join(stacks))) == [
        "<module>",
        "<module>",
        "Thread.run",
    ]


def test_through(tracer, program):
    naps = program(PROGRAMS / "two_sleeps.c", "-O2")
    text, _ = calls(tracer, "-s", "--through", "short_nap", naps)
    assert re.findall(r"^ +(\w*nanosleep|execve) +(\d+)", text, re.M) == [("clock_nanosleep", "1")]


def test_an_exec_by_another_thread(tracer, said):
    check(
        calls(tracer, said, "exec")[0], 'execve(*["true", "a b", ""]*) = 0', "+++ exited with 0 +++"
    )


def test_ptrace_leaves_a_stopped_program_stopped(user):
    script = "echo $$; kill -STOP $$; cat note"
    with user.start("trace", "-o", "trace.txt", "sh", "-c", script, stdout=subprocess.PIPE) as tool:
        pid = int(tool.stdout.readline())
        wait_until(lambda: "--- SIGSTOP" in Path("trace.txt").read_text())
        Path("note").write_text("continued")
        os.kill(pid, signal.SIGCONT)
        assert tool.stdout.read() == b"continued"


@pytest.mark.parametrize("attempt", range(8))
def test_the_program_runs_on_unharmed_if_sonde_is_killed(user, said, attempt):
    with user.start("trace", "-o", "trace.txt", said, "count", stdout=subprocess.PIPE) as tool:
        try:
            wait_until(
                lambda: Path("trace.txt").exists() and "USR1" in Path("trace.txt").read_text()
            )
        finally:
            tool.kill()
            tool.wait()
            Path("stop").touch()
        assert tool.stdout.read() == b"all arrived\n"


@pytest.fixture
def url():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(bytes(range(256)))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(params=["git", "curl", "python"])
def command(request, url):
    if request.param == "curl":
        return [optional_tool("curl"), "-q", "--noproxy", "*", "-so", "/dev/null", url]
    if request.param == "python":
        return ["/usr/bin/python3", "-c", "import json"]
    run(
        "sh",
        "-c",
        f"cp -r {ROOT}/docs repo && cd repo && git init -q && git add a* && chmod -R a+rwX .",
    )
    return ["git", "-c", "safe.directory=*", "-C", "repo", "status"]


def read_json(path):
    """Each thread's calls."""
    threads = defaultdict(list)
    for line in map(json.loads, Path(path).read_text().splitlines()):
        assert line["type"] != "lost"
        if line["type"] == "syscall":
            threads[line["tid"]].append(line)
    return threads


def as_said(line):
    """A call's name, strings and result, from a line of either tool."""
    name, arguments, result = re.fullmatch(
        r"(\w+)\((.*)\) += (?:(?:-1|\?) (?=E))?(\S+).*", line
    ).groups()
    arguments = re.sub(r'.release: ".*"', "", arguments)
    found = re.findall(r'"((?:[^"\\]|\\.)*)"(\.\.\.)?|, (?:addr|path): (\S+) }', arguments)
    strings = [(codecs.escape_decode(quoted or bare)[0], cut) for quoted, cut, bare in found]
    if re.fullmatch(r"0[0-7]+", result):
        result = str(int(result, 8))
    return name, strings, int(result, 0) if result[0].isdigit() else result


@needs_root
def test_every_call_string_and_buffer_agrees_with_strace(sonde, command):
    """Both watch one run, so even random bytes and addresses must agree."""
    strace = ["strace", "-ff", "-qq", "-xx", "-s200", "-e", "signal=none", "-o", "strace"]
    sonde(
        "trace",
        "--string-limit=200",
        "-o",
        "all.txt",
        "-e",
        "!ptrace,process_vm_readv",
        *strace,
        *command,
    )
    text = Path("all.txt").read_text()
    assert not re.search("^LOST", text, re.M)
    for path in Path().glob("strace.*"):
        theirs = [as_said(line) for line in path.read_text().splitlines()]
        lines = re.findall(rf"^.{{24,}}?/{path.suffix[1:]} (\w+\(.*)$", text, re.M)
        ours = [as_said(line) for line in lines]
        assert ours[-len(theirs) :] == theirs
        assert len(ours) == len(theirs) or theirs[0][0] == "execve"
    assert len(theirs) > 1


@needs_root
def test_ptrace_gives_the_same_lines(sonde, user, command):
    """Root's sonde watches the run that an ordinary user's traces."""
    Path("inner.json").touch()
    Path("inner.json").chmod(0o666)
    inner = [*user.argv, "trace", "--json", "-o", "inner.json", *command]
    sonde("trace", "--json", "-o", "outer.json", "-e", "!ptrace,waitid", *inner, check=False)
    outer, inner = read_json("outer.json"), read_json("inner.json")

    def said_in(thread):
        return [(call["name"], call["args"], call.get("result")) for call in thread]

    assert sum(map(len, inner.values())) > 50
    for tid, thread in inner.items():
        assert said_in(outer[tid][-len(thread) :]) == said_in(thread)
