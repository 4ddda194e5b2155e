"""Traces of Arm's Statistical Profiling Extension, packet by packet."""

import struct

RETIRED, L1_ACCESS, L1_REFILL, TLB_ACCESS, TLB_WALK = (1 << n for n in range(1, 6))
MISPREDICTED, LLC_ACCESS, LLC_MISS, REMOTE = (1 << n for n in range(7, 11))
OTHER, LOAD, STORE, BRANCH = b"\x48\0", b"\x49\0", b"\x49\1", b"\x4a\1"
FROM_L1, FROM_PEER, FROM_OTHER_SOCKET = 0, 9, 13
NEOVERSE_N1, KUNPENG_920 = "0x00000000413fd0c1", "0x00000000481fd010"
NOW = int.from_bytes(b"TIMENOW!", "little")  # The stand-in puts the time in its place.


def word(header, value):
    return struct.pack("<BQ", header, value)


def operation(pc, time, kind=LOAD, address=0, *, events=RETIRED | L1_ACCESS, source=None, **more):
    """One record; without a `time`, it has an end mark. Also: context, level, latency, physical."""
    record = word(0xB0, pc % 2**56 | more.get("level", 0) << 61 | 1 << 63)
    if "context" in more:
        record += struct.pack("<BI", 0x64, more["context"])
    record += kind + struct.pack("<BHBHBH", 0x52, events, 0x99, 7, 0x98, more.get("latency", 55))
    if address:
        record += word(0xB2, address) + word(0xB3, more.get("physical", 0x5000) | 1 << 63)
    if source is not None:
        record += bytes([0x43, source])
    return record + bytes(2) + (word(0x71, time) if time else b"\1")
