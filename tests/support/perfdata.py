"""The one builder of recordings. It owes nothing to sonde's writer, and perf reads what it makes.

    recording = Recording(CPU | CALLCHAIN)
    enter = recording.tracepoint("raw_syscalls:sys_enter", {"long id": "q", "long args[6]": "6q"})
    recording.comm(7, "app")
    recording.mmap(7, 0x1000, 0x1000, "/bin/app")
    recording.sample(1000, event=enter, stack=[0x1010, 0x1800], raw={"id": 1, "args": [2, 0, 5]})
    recording.save()

Records are stored in the order of the calls, and times are in nanoseconds. The layouts are those
of linux/perf_event.h, and of perf's description of its file format.
"""

import os
import re
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

# What a sample holds: attr.sample_type.
IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID = (1 << n for n in range(10))
RAW, BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT, DATA_SOURCE = (1 << n for n in range(10, 16))
IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP = (1 << n for n in range(16, 22))
DATA_PAGE_SIZE, CODE_PAGE_SIZE = 1 << 22, 1 << 23

HARDWARE, SOFTWARE, TRACEPOINT = range(3)  # attr.type
KERNEL, USER = 1, 2  # A record's mode.
KERNEL_CONTEXT, USER_CONTEXT, DEFERRED_CONTEXT = 2**64 - 128, 2**64 - 512, 2**64 - 640

# Types of records.
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, LOST_SAMPLES, SWITCH = 1, 2, 3, 4, 7, 9, 10, 13, 14
SWITCH_CPU_WIDE, KSYMBOL, BPF_EVENT, CGROUP_PATH, CALLCHAIN_DEFERRED = 15, 17, 18, 19, 22
PIPE_ATTR, PIPE_TRACING_DATA, FINISHED_ROUND, AUXTRACE, PIPE_FEATURE = 64, 66, 68, 71, 80

# Feature sections.
TRACING_DATA, HOSTNAME, OSRELEASE, VERSION, ARCH, NRCPUS = 1, 3, 4, 5, 6, 7
EVENT_DESC, HAS_BRANCHES, GROUP_DESC, SAMPLE_TIME = 12, 15, 17, 21
CPU_PMU_CAPS, PMU_CAPS = 28, 31

MAGIC = int.from_bytes(b"PERFILE2", "little")
HEADER_SIZE = 104

# The members of an attr after its flags, and the flags with their widths, in order.
ATTR_TAIL = {
    "wakeup_events": "I",
    "bp_type": "I",
    "config1": "Q",
    "config2": "Q",
    "branch_sample_type": "Q",
    "sample_regs_user": "Q",
    "sample_stack_user": "I",
    "clockid": "i",
    "sample_regs_intr": "Q",
    "aux_watermark": "I",
    "sample_max_stack": "H",
}
ATTR_FLAGS = {
    name: 2 if name == "precise_ip" else 1
    for name in """disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv
    exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data
    sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2
    comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output
    cgroup text_poke build_id inherit_thread remove_on_exec sigtrap defer_callchain
    defer_output""".split()  # noqa: SIM905
}
SAMPLE_VALUES = set(
    """cpu period addr weight data_source transaction phys_addr cgroup data_page_size code_page_size
    aux user_stack read user_regs intr_regs branches raw callchain""".split()  # noqa: SIM905
)
COMMON_FIELDS = {
    "unsigned short common_type": "H",
    "unsigned char common_flags": "B",
    "unsigned char common_preempt_count": "B",
    "int common_pid": "i",
}


def padded(data):
    return data + bytes(-len(data) % 8)


def terminated(text):
    return padded(os.fsencode(text) + b"\0")


@dataclass
class Event:
    attr: bytes
    fields: int
    config: int
    name: str | None
    layout: dict = field(default_factory=dict)  # Of a tracepoint: {declaration: struct's code}.


class Recording:
    """Samples have IDENTIFIER, IP, TID and TIME, unless `without`, and the `fields` asked for.

    .records and .features, {number: bytes}, are there to be changed.
    """

    def __init__(self, fields=0, order="<", attr_size=128, without=0):
        self.fields = (IDENTIFIER | IP | TID | TIME | fields) & ~without
        self.order, self.attr_size = order, attr_size
        self.events, self.records, self.features = [], [], {}
        self.formats = defaultdict(list)  # By system.

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        """As a feature holds one: features[HOSTNAME] = recording.string("far")."""
        return self.pack("I", len(terminated(text))) + terminated(text)

    def bit_field(self, value, at, width=1):
        return value << (at if self.order == "<" else 64 - at - width)

    def event(self, kind=SOFTWARE, config=0, name=None, fields=0, period=1, read_format=0, **attr):
        """Returns the event's id: 1, 2... Other members and flags of the attr go by their names."""
        attr.setdefault("sample_id_all", 1)
        fields |= self.fields
        flags = at = 0
        for flag, width in ATTR_FLAGS.items():
            flags |= self.bit_field(attr.pop(flag, 0), at, width)
            at += width
        data = self.pack("II5Q", kind, self.attr_size, config, period, fields, read_format, flags)
        data += b"".join(self.pack(code, attr.pop(member, 0)) for member, code in ATTR_TAIL.items())
        assert not attr, f"an attr has no {attr}"
        data = data.ljust(self.attr_size, b"\0")[: self.attr_size]
        self.events.append(Event(data, fields, config, name))
        return len(self.events)

    def tracepoint(self, name, layout, print_format='""', config=None, fields=0, **attr):
        """An event "system:name" and its format. `layout` is {declaration: struct's code}.

        The fields follow the common ones with no padding. A "__data_loc" field has the code "I".
        """
        config = config or len(self.events) + 1
        system, short_name = name.split(":")
        text, offset = f"name: {short_name}\nID: {config}\nformat:\n", 0
        for part in (COMMON_FIELDS, layout):
            for declaration, code in part.items():
                size, signed = struct.calcsize("<" + code), int(code[-1] in "bhiq")
                text += (
                    f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
                )
                offset += size
            text += "\n"
        self.formats[system].append(f"{text}print fmt: {print_format}\n")
        event = self.event(TRACEPOINT, config, name, fields | RAW, **attr)
        self.events[-1].layout = COMMON_FIELDS | layout
        return event

    def record(self, kind, body=b"", misc=USER):
        self.records.append(self._record(kind, body, misc))

    def sample(self, time=0, ip=None, pid=7, event=1, *, tid=None, mode=USER, stack=(), **values):
        """`stack` is leaf first, and gives `ip` its default. Other values are 0 or empty unless given:

        cpu, period (1), addr, weight, data_source, transaction, phys_addr, cgroup, data_page_size,
        code_page_size, aux, user_stack (bytes); read, user_regs, intr_regs (words); branches (from,
        to, flags); raw (bytes, or a tracepoint's {field: value}); callchain (with its own contexts).
        """
        assert values.keys() <= SAMPLE_VALUES, f"a sample has no {values.keys() - SAMPLE_VALUES}"
        described, get, words = self.events[event - 1], values.get, self.words
        tid = pid if tid is None else tid
        if ip is None:
            ip = stack[0] if stack else 0x1000
        context = KERNEL_CONTEXT if mode == KERNEL else USER_CONTEXT
        chain, branches = get("callchain", [context, *(stack or [ip])]), get("branches", ())
        parts = {
            IDENTIFIER: lambda: words(event),
            IP: lambda: words(ip),
            TID: lambda: self.pack("ii", pid, tid),
            TIME: lambda: words(time),
            ADDR: lambda: words(get("addr", 0)),
            ID: lambda: words(event),
            STREAM_ID: lambda: words(event),
            CPU: lambda: self.pack("II", get("cpu", 0), 0),
            PERIOD: lambda: words(get("period", 1)),
            READ: lambda: words(*get("read", [0])),
            CALLCHAIN: lambda: words(len(chain), *chain),
            RAW: lambda: self._raw(described, tid, get("raw", {})),
            BRANCH_STACK: lambda: words(len(branches), *(w for each in branches for w in each)),
            REGS_USER: lambda: self._registers(get("user_regs", ())),
            STACK_USER: lambda: self._user_stack(padded(get("user_stack", b""))),
            WEIGHT: lambda: words(get("weight", 0)),
            DATA_SOURCE: lambda: words(get("data_source", 0)),
            TRANSACTION: lambda: words(get("transaction", 0)),
            REGS_INTR: lambda: self._registers(get("intr_regs", ())),
            PHYS_ADDR: lambda: words(get("phys_addr", 0)),
            CGROUP: lambda: words(get("cgroup", 0)),
            DATA_PAGE_SIZE: lambda: words(get("data_page_size", 0)),
            CODE_PAGE_SIZE: lambda: words(get("code_page_size", 0)),
            AUX: lambda: self._sized(padded(get("aux", b""))),
        }
        body = b"".join([part() for bit, part in parts.items() if described.fields & bit])
        self.record(SAMPLE, body, mode)

    def side(self, kind, body, pid, *, tid=None, time=1, cpu=0, event=1, misc=USER):
        """Any record of the kernel's but a sample. The methods below pass these keywords on."""
        trailer = {
            TID: self.pack("ii", pid, pid if tid is None else tid),
            TIME: self.words(time),
            ID: self.words(event),
            STREAM_ID: self.words(event),
            CPU: self.pack("II", cpu, 0),
            IDENTIFIER: self.words(event),
        }
        parts = (part for bit, part in trailer.items() if self.events[event - 1].fields & bit)
        self.record(kind, padded(body) + b"".join(parts), misc)

    def comm(self, pid, name, *, is_exec=False, **where):
        body = self.pack("ii", pid, where.get("tid", pid)) + terminated(name)
        self.side(COMM, body, pid, misc=USER | is_exec << 13, **where)

    def data(self, pid, start, length, path="//anon", offset=0, *, inode=0, shared=False, **where):
        """Memory that can be read and written."""
        body = self.pack("ii3Q", pid, where.get("tid", pid), start, length, offset)
        body += self.pack("IIQQII", 0, 0, inode, 0, 3, 1 if shared else 2)
        self.side(MMAP2, body + terminated(path), pid, misc=USER | 1 << 13, **where)

    def mmap(self, pid, start, length, path, offset=0, *, mode=USER, build_id=None, **where):
        """Executable memory. With a `build_id`, in hex and perhaps empty, the record is an MMAP2."""
        body = self.pack("ii3Q", pid, where.get("tid", pid), start, length, offset)
        if build_id is not None:
            identity, read_and_execute, private = bytes.fromhex(build_id), 5, 2
            body += self.pack("B3x20sII", len(identity), identity, read_and_execute, private)
        kind, misc = MMAP if build_id is None else MMAP2, mode | bool(build_id) << 14
        self.side(kind, body + terminated(path), pid, misc=misc, **where)

    def fork(self, pid, parent, **where):
        """A new thread is fork(pid, pid, tid=...)."""
        self._task(FORK, pid, parent, where)

    def exit(self, pid, parent=1, **where):
        self._task(EXIT, pid, parent, where)

    def switch(self, pid, *, out, preempted=False, other=None, **where):
        """`other`, the (pid, tid) that comes next or came before, makes it a whole CPU's record."""
        kind, body = (SWITCH_CPU_WIDE, self.pack("ii", *other)) if other else (SWITCH, b"")
        self.side(kind, body, pid, misc=out << 13 | preempted << 14, **where)

    def lost(self, count, pid=7, **where):
        self.side(LOST, self.words(where.get("event", 1), count), pid, misc=0, **where)

    def lost_samples(self, count, pid=7, **where):
        self.side(LOST_SAMPLES, self.words(count), pid, misc=0, **where)

    def cgroup(self, number, path, pid=7, **where):
        self.side(CGROUP_PATH, self.words(number) + terminated(path), pid, **where)

    def aux(self, data, offset=0, *, cpu=0, tid=-1):
        """A chunk of a hardware trace."""
        body = self.words(len(padded(data)), offset, 0) + self.pack(
            "IiiI", max(cpu, 0), tid, cpu, 0
        )
        self.records.append(self._record(AUXTRACE, body) + padded(data))

    def end_round(self):
        self.record(FINISHED_ROUND)

    def as_pipe(self):
        head = [self.words(MAGIC, 16)]
        for number, event in enumerate(self.events, 1):
            head.append(self._record(PIPE_ATTR, event.attr + self.words(number)))
        for number, body in self._all_features():
            if number == TRACING_DATA:
                size = self.pack("II", len(padded(body)), 0)
                head.append(self._record(PIPE_TRACING_DATA, size) + padded(body))
            else:
                head.append(self._record(PIPE_FEATURE, self.words(number) + padded(body)))
        return b"".join(head + self.records)

    def as_file(self):
        data, features = b"".join(self.records), self._all_features()
        ids = self.words(*range(1, len(self.events) + 1))
        attrs = b"".join(
            event.attr + self.words(HEADER_SIZE + 8 * i, 8) for i, event in enumerate(self.events)
        )
        attrs_at = HEADER_SIZE + len(ids)
        data_at = attrs_at + len(attrs)
        table, bodies = b"", b""
        for _, body in features:
            table += self.words(data_at + len(data) + 16 * len(features) + len(bodies), len(body))
            bodies += body
        header = self.words(MAGIC, HEADER_SIZE, self.attr_size + 16)
        header += self.words(attrs_at, len(attrs), data_at, len(data), 0, 0)
        header += self.words(sum(1 << number for number, _ in features), 0, 0, 0)
        return header + ids + attrs + data + table + bodies

    def save(self, path="perf.data"):
        Path(path).write_bytes(self.as_file())
        return path

    def _record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def _sized(self, data):
        return self.words(len(data)) + data

    def _registers(self, values):
        abi_64 = 2
        return self.words(abi_64 if values else 0, *values)

    def _user_stack(self, data):
        return self._sized(data) + (self.words(len(data)) if data else b"")

    def _raw(self, event, tid, data):
        if isinstance(data, dict):
            data = self._tracepoint_data(event, tid, data)
        data += bytes(-(len(data) + 4) % 8)
        return self.pack("I", len(data)) + data

    def _task(self, kind, pid, parent, where):
        body = self.pack("4iQ", pid, parent, where.get("tid", pid), parent, where.get("time", 1))
        self.side(kind, body, pid, **where)

    def _tracepoint_data(self, event, tid, given):
        if not event.layout:
            assert not given, "only a tracepoint has named fields"
            return b""
        values = {"common_type": event.config, "common_pid": tid} | given
        fixed, strings = b"", b""
        strings_at = struct.calcsize("<" + "".join(event.layout.values()))
        for declaration, code in event.layout.items():
            value = values.pop(re.search(r"(\w+)(\[\w*\])?$", declaration)[1], None)
            if isinstance(value, str):
                value = os.fsencode(value) + b"\0"
            if declaration.startswith("__data_loc") and isinstance(value, bytes):
                value, strings = len(value) << 16 | strings_at + len(strings), strings + value
            if isinstance(value, list):
                data = self.pack(f"{len(value)}{code[-1]}", *value)
            else:
                data = b"" if value is None else self.pack(code, value)
            fixed += data.ljust(struct.calcsize("<" + code), b"\0")
        assert not values, f"{event.name} has no {values}"
        return fixed + strings

    def _all_features(self):
        implied = {}
        if self.formats:
            implied[TRACING_DATA] = self._tracing_data()
        if any(event.fields & BRANCH_STACK for event in self.events):
            implied[HAS_BRANCHES] = b""
        if self.events and all(event.name for event in self.events):
            implied[EVENT_DESC] = self.pack("II", len(self.events), self.attr_size) + b"".join(
                event.attr + self.pack("I", 1) + self.string(event.name) + self.words(number)
                for number, event in enumerate(self.events, 1)
            )
        return sorted((implied | self.features).items())

    def _tracing_data(self):
        page = b"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        page += b"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
        data = b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        data += b"header_page\0" + self._sized(page) + b"header_event\0" + self._sized(b"")
        data += self.pack("II", 0, len(self.formats))
        for system, formats in self.formats.items():
            data += system.encode() + b"\0" + self.pack("I", len(formats))
            data += b"".join(self._sized(os.fsencode(text)) for text in formats)
        return data + self.pack("IIQ", 0, 0, 0)
