"""Stand-ins for machines that are not at hand.

    icelake = on(ICE_LAKE)                 # The fixture of conftest.py.
    icelake.sonde("record", "-o", "perf.data", "./app")
    assert icelake.opened[-1].attr.precise_ip == 0

tests/programs/stand_in.c, preloaded into sonde, asks a `Machine` about each perf_event_open. The
machine refuses in the kernel's order: bits that it does not know, permission, and then the rules of
the PMU. What passes is opened on the real kernel, with cpu-clock in place of a hardware event. So
this shows what sonde asks for and how it takes the answers, but no hardware's numbers.
A tracing PMU writes the bytes that a test gives it: see `StandIn.playing`.

For another PMU, give a machine its sysfs tree and a rule: a function from a `Request` to an errno,
or None. A rule may also change `request.real`, the attr that the real kernel will get.
"""

import ctypes
import errno
import os
import socket
import struct
import tempfile
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from support import Tool, counts, perfdata, spe

HARDWARE, SOFTWARE, TRACEPOINT, CACHE, RAW, BREAKPOINT = range(6)
CPU_CLOCK, DUMMY, BPF_OUTPUT = 0, 9, 10
FORMAT_LOST, WEIGHT_STRUCT = 1 << 4, 1 << 24
SLOTS, SHARES_OF_SLOTS = 0x400, range(0x8000, 0x8800, 0x100)
CPUS = sorted(os.sched_getaffinity(0))
ONLINE = os.cpu_count()

_CODES = {"I": ctypes.c_uint32, "i": ctypes.c_int32, "Q": ctypes.c_uint64, "H": ctypes.c_uint16}


class Attr(ctypes.Structure):
    _fields_ = [
        ("type", ctypes.c_uint32),
        ("size", ctypes.c_uint32),
        *((name, _CODES["Q"]) for name in ("config", "period", "sample_type", "read_format")),
        *((name, _CODES["Q"], width) for name, width in perfdata.ATTR_FLAGS.items()),
        ("newer_flags", _CODES["Q"], 64 - sum(perfdata.ATTR_FLAGS.values())),
        *((name, _CODES[code]) for name, code in perfdata.ATTR_TAIL.items()),
        ("newer_members", ctypes.c_uint8 * 144),
    ]


@dataclass
class Request:
    attr: Attr
    real: Attr
    pid: int
    cpu: int
    uid: int
    leader: "Request | None"
    pmu: str | None = None  # Its name in sysfs, unless it is one of the real kernel's.
    errnum: int = 0


# The release that brought each part of an attr.
NOVELTIES = [
    ((5, 1), lambda attr: attr.ksymbol or attr.bpf_event),
    ((5, 4), lambda attr: attr.aux_output),
    ((5, 7), lambda attr: attr.cgroup or attr.sample_type & perfdata.CGROUP),
    ((5, 9), lambda attr: attr.text_poke),
    ((5, 11), lambda attr: attr.sample_type & (perfdata.DATA_PAGE_SIZE | perfdata.CODE_PAGE_SIZE)),
    ((5, 12), lambda attr: attr.build_id or attr.sample_type & WEIGHT_STRUCT),
    ((5, 13), lambda attr: attr.remove_on_exec or attr.inherit_thread or attr.sigtrap),
    ((6, 0), lambda attr: attr.read_format & FORMAT_LOST),
    ((6, 12), lambda attr: attr.inherit and attr.sample_type & perfdata.READ),
    ((6, 19), lambda attr: attr.defer_callchain or attr.defer_output),
]

# The same for x86-64's system calls: the number, the errno, and perhaps an argument and its value.
NEWER_CALLS = [
    ((5, 2), (430, errno.ENOSYS)),  # fsopen
    ((5, 3), (434, errno.ENOSYS)),  # pidfd_open
    ((5, 6), (437, errno.ENOSYS)),  # openat2
    ((5, 6), (318, errno.EINVAL, 2, 4)),  # getrandom with GRND_INSECURE
    ((5, 8), (157, errno.EINVAL, 1, 38)),  # prctl about CAP_PERFMON
    ((5, 9), (436, errno.ENOSYS)),  # close_range
]


@dataclass(frozen=True)
class Machine:
    name: str
    release: tuple = (6, 12)
    pmus: dict = field(default_factory=dict)  # As in sysfs.
    rules: tuple = ()
    cpus: int = ONLINE  # Those past the real ones are idle.
    paranoid: int = 2  # From 3 on, as in Debian's kernels.
    refused_calls: tuple = ()
    files: dict = field(default_factory=dict)  # By absolute path.

    def but(self, **changes):
        return replace(self, **changes)

    def refusal(self, request):
        attr = request.attr
        if any(self.release < since and uses(attr) for since, uses in NOVELTIES):
            return errno.EINVAL
        allowed_up_to = 0 if request.pid == -1 else 2 if attr.exclude_kernel else 1
        if request.uid and self.paranoid > allowed_up_to:
            return errno.EACCES
        if attr.type in (SOFTWARE, TRACEPOINT, BREAKPOINT):
            return None
        number = attr.config >> 32 or RAW if attr.type in (HARDWARE, CACHE) else attr.type
        request.pmu = next((n for n, pmu in self.pmus.items() if pmu["type"] == number), None)
        if not request.pmu:
            return errno.ENOENT
        real = request.real
        real.type, real.config, real.precise_ip = SOFTWARE, CPU_CLOCK, 0
        return next(filter(None, (rule(self, request) for rule in self.rules)), None)


def within_precision(machine, request):
    most = machine.pmus[request.pmu].get("caps", {}).get("max_precise", 0)
    return errno.EOPNOTSUPP if request.attr.precise_ip > most else None


def on_its_own_kind_of_core(machine, request):
    own = machine.pmus[request.pmu]["cpus"]
    first, last = map(int, own.split("-"))
    if request.cpu >= 0 and not first <= request.cpu <= last:
        return errno.ENOENT
    return (
        errno.EINVAL if request.leader and request.leader.pmu not in (None, request.pmu) else None
    )


def behind_slots(machine, request):
    attr, leader = request.attr, request.leader
    is_share = attr.type == RAW and attr.config in SHARES_OF_SLOTS
    return errno.EINVAL if is_share and not (leader and leader.attr.config == SLOTS) else None


def precise_through_ibs(machine, request):
    """AMD's core PMU hands a precise event to IBS, which cannot leave out any level."""
    attr = request.attr
    if attr.precise_ip > 2:
        return errno.EOPNOTSUPP
    excludes = attr.exclude_kernel or attr.exclude_user or attr.exclude_hv or attr.exclude_guest
    return errno.EINVAL if attr.precise_ip and excludes else None


def traces(machine, request):
    """A tracing PMU has no samples of its own, and takes no frequency and no precision."""
    if request.pmu not in TRACING_PMUS:
        return None
    request.real.config = DUMMY
    return errno.EINVAL if request.attr.freq or request.attr.precise_ip else None


def ibs_at_every_level(machine, request):
    attr = request.attr
    excludes = attr.exclude_kernel or attr.exclude_user or attr.exclude_hv or attr.exclude_guest
    return errno.EINVAL if request.pmu == "ibs_op" and excludes and not attr.config2 & 1 else None


def loads_behind_their_helper(machine, request):
    """Sapphire Rapids gives a load's source only in a group that mem-loads-aux leads."""
    attr, leader = request.attr, request.leader
    is_led = leader and leader.attr.config == 0x8203
    needs_it = attr.config == 0x1CD and attr.sample_type & perfdata.DATA_SOURCE
    return errno.ENODATA if needs_it and not is_led else None


def _bits(word="config", **terms):
    return {name: f"{word}:{bits}" for name, bits in terms.items()}


def _intel_core(number, branches=32, topdown=True, **more):
    shares = ["retiring", "bad-spec", "fe-bound", "be-bound"]
    events = {f"topdown-{name}": f"event=0,umask={0x80 + n:#x}" for n, name in enumerate(shares)}
    return {
        "type": number,
        "format": counts.INTEL_FORMAT,
        "events": counts.INTEL_EVENTS
        | {"mem-stores": "event=0xd0,umask=0x82"}
        | (events | {"slots": "event=0,umask=4"} if topdown else {}),
        "caps": {"branches": branches, "max_precise": 3},
        **more,
    }


ICE_LAKE = Machine(
    "ice-lake", pmus=counts.INTEL | {"cpu": _intel_core(4)}, rules=(within_precision, behind_slots)
)
HYBRID = Machine(
    "hybrid",
    pmus={
        "cpu_core": _intel_core(4, cpus=f"0-{CPUS[0]}"),
        "cpu_atom": _intel_core(10, topdown=False, cpus=f"{CPUS[0] + 1}-{ONLINE - 1}"),
    },
    rules=(on_its_own_kind_of_core, within_precision, behind_slots),
)
AMD = Machine("amd", pmus=counts.AMD, rules=(precise_through_ibs,))
HASWELL = Machine("haswell", pmus={"cpu": _intel_core(4, 16, False)}, rules=(within_precision,))
LINUX_4_18, LINUX_5_4, LINUX_5_10, LINUX_5_15 = (
    HASWELL.but(name=f"linux-{major}.{minor}", release=(major, minor))
    for major, minor in [(4, 18), (5, 4), (5, 10), (5, 15)]
)
DEBIAN = Machine("debian", release=(6, 1), paranoid=3)
# Docker's default profile, and an old one once it lets perf_event_open through.
SECCOMP = Machine("seccomp", refused_calls=((298, errno.EPERM), (321, errno.EPERM)))
CONTAINER = HASWELL.but(
    name="container", refused_calls=tuple((n, errno.EPERM) for n in (321, 430, 434, 437))
)
CPUS_256 = ICE_LAKE.but(name="256-cpus", cpus=256)

_HELPED = _intel_core(4)
_HELPED["events"] |= {"mem-loads-aux": "event=0x03,umask=0x82"}
SAPPHIRE_RAPIDS = Machine(
    "sapphire-rapids", pmus={"cpu": _HELPED}, rules=(within_precision, loads_behind_their_helper)
)
AMD_WITH_IBS = AMD.but(
    name="amd-ibs",
    pmus=AMD.pmus | {"ibs_op": {"type": 11, "format": _bits(cnt_ctl=19, l3missonly=16)}},
    rules=(precise_through_ibs, ibs_at_every_level),
)

_ETM = {
    "trcidr": {
        "trcidr0": "0x28000ea1",
        "trcidr1": "0x4100f422",
        "trcidr2": "0x20001088",
        "trcidr8": 0,
    },
    "mgmt": {"trcauthstatus": "0x8c"},
}
TRACING_PMUS = {
    "intel_pt": {
        "type": 6,
        "format": _bits(pt=0, cyc=1, mtc=9, tsc=10, noretcomp=11, branch=13)
        | _bits(mtc_period="14-17", psb_period="24-27"),
        "caps": {"mtc": 1, "mtc_periods": "249", "psb_cyc": 1, "psb_periods": "3f"},
        "tsc_art_ratio": "100:2",
        "max_nonturbo_ratio": 12,
    },
    "cs_etm": {
        "type": 8,
        "format": _bits(cycacc=12, contextid=14, contextid1=14, contextid2=15, timestamp=28)
        | _bits("config2", sinkid="0-31"),
        "sinks": {"tmc_etr0": "0x9bc2a1f4"},
        **{f"cpu{cpu}": _ETM for cpu in range(ONLINE)},
    },
    "arm_spe_0": {
        "type": 9,
        "cpumask": f"0-{ONLINE - 1}",
        "format": _bits(ts_enable=0, pa_enable=1, jitter=16, load_filter=33, store_filter=34)
        | _bits("config2", min_latency="0-11"),
        "caps": {"min_interval": 1024},
    },
}
INTEL_PT, CORESIGHT, ARM_SPE = (
    Machine(name, pmus={name: pmu}, rules=(traces,)) for name, pmu in TRACING_PMUS.items()
)


ARM_SPE = ARM_SPE.but(
    files={"/sys/devices/system/cpu/cpu0/regs/identification/midr_el1": spe.NEOVERSE_N1}
)


class StandIn:
    """A machine at work. `.sonde` runs on it, and `.requests` has what that has asked for."""

    _HEAD = struct.Struct("6i")

    def __init__(self, machine, sonde, library, directory):
        self.machine, self.requests, self._by_fd = machine, [], {}
        self._directory, self._chunks = directory, 0
        self._describe(directory)
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(directory / "kernel"))
        (directory / "kernel").chmod(0o777)
        self._listener.listen()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

        calls = [call for since, call in NEWER_CALLS if machine.release < since]
        calls = [(*call, -1, 0)[:4] for call in (*calls, *machine.refused_calls)]
        settings = {
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
            "LD_PRELOAD": library,
            "SYSFS_PATH": directory / "sys",
            "STAND_IN": directory,
            "STAND_IN_RELEASE": "{}.{}.0".format(*machine.release),
            "STAND_IN_CPUS": machine.cpus,
            "STAND_IN_LACKS": "dynamic_events" if machine.release < (5, 0) else "",
            "STAND_IN_REFUSED": " ".join(":".join(map(str, call)) for call in calls),
        }
        for name in machine.pmus.keys() & TRACING_PMUS.keys():
            settings["STAND_IN_AUX_TYPE"] = machine.pmus[name]["type"]
        self.sonde = Tool(sonde.path, ["env", *(f"{k}={v}" for k, v in settings.items())])

    @property
    def opened(self):
        return [request for request in self.requests if not request.errnum]

    @property
    def sampled(self):
        """The sampling events that were opened for a target, without trials and BPF's output."""
        sampling = [request for request in self.opened if request.pid and request.attr.period]
        return [
            each
            for each in sampling
            if (each.attr.type, each.attr.config) != (SOFTWARE, BPF_OUTPUT)
        ]

    def playing(self, traced, *chunks, area=CPUS[0]):
        """A command in which `traced`, tests/programs/traced.c, runs until the `chunks` are played."""
        staged = Path(tempfile.mkdtemp(dir=self._directory))
        staged.chmod(0o777)
        for chunk in chunks:
            (staged / f"{area}.{self._chunks}").write_bytes(chunk)
            self._chunks += 1
        return ["taskset", "-c", str(CPUS[0]), str(traced), str(staged), f"{self._directory}/aux"]

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def _describe(self, directory):
        machine = self.machine
        counts.write_tree(directory / "sys/bus/event_source/devices", machine.pmus)
        (directory / "sys/devices").symlink_to("/sys/devices")
        files = directory / "files"
        counts.write_tree(files / "proc/sys/kernel", {"perf_event_paranoid": machine.paranoid})
        counts.write_tree(
            files / "sys/devices/system/cpu",
            {"online": f"0-{machine.cpus - 1}"},
        )
        for path, text in machine.files.items():
            (files / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (files / path[1:]).write_text(text)

    def _serve(self):
        while True:
            try:
                caller, _ = self._listener.accept()
            except OSError:
                return
            with caller:
                self._answer(caller)

    def _answer(self, caller):
        data = caller.recv(4096)
        pid, cpu, group_fd, flags, uid, _ = self._HEAD.unpack_from(data)
        attr, real = (Attr.from_buffer_copy(data, self._HEAD.size) for _ in range(2))
        request = Request(attr, real, pid, cpu, uid, self._by_fd.get(group_fd))
        request.errnum = self.machine.refusal(request) or 0
        self.requests.append(request)
        if cpu >= ONLINE:
            cpu, real.type, real.config = 0, SOFTWARE, DUMMY
            real.mmap = real.mmap2 = real.comm = real.task = real.context_switch = 0
        caller.send(self._HEAD.pack(pid, cpu, group_fd, flags, uid, request.errnum) + bytes(real))
        if (fd := int.from_bytes(caller.recv(4), "little", signed=True)) >= 0:
            self._by_fd[fd] = request
