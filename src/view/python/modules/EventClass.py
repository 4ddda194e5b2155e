"""Samples as objects. Raw data of the size of an Intel PEBS record is taken for one."""

import struct

EVTYPE_GENERIC, EVTYPE_PEBS, EVTYPE_PEBS_LL, EVTYPE_IBS = range(4)

_PEBS_SIZE, _LOAD_LATENCY_SIZE = 144, 176


class PerfEvent:
    event_num = 0

    def __init__(
        self,
        name: str,
        comm: str,
        dso: str,
        symbol: str,
        raw_buf: bytes,
        ev_type: int = EVTYPE_GENERIC,
    ) -> None:
        PerfEvent.event_num += 1
        self.name, self.comm, self.dso, self.symbol = name, comm, dso, symbol
        self.raw_buf, self.ev_type = raw_buf, ev_type

    def show(self) -> None:
        print(
            f"PMU event: name={self.name:>12}, symbol={self.symbol:>24}, "
            f"comm={self.comm:>8}, dso={self.dso:>12}"
        )


class PebsEvent(PerfEvent):
    pebs_num = 0

    def __init__(
        self,
        name: str,
        comm: str,
        dso: str,
        symbol: str,
        raw_buf: bytes,
        ev_type: int = EVTYPE_PEBS,
    ) -> None:
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        PebsEvent.pebs_num += 1
        self.flags, self.ip, self.ax, self.bx, self.cx = struct.unpack_from("5Q", raw_buf)
        self.dx, self.si, self.di, self.bp, self.sp = struct.unpack_from("5Q", raw_buf, 40)


class PebsNHM(PebsEvent):
    pebs_nhm_num = 0

    def __init__(
        self,
        name: str,
        comm: str,
        dso: str,
        symbol: str,
        raw_buf: bytes,
        ev_type: int = EVTYPE_PEBS_LL,
    ) -> None:
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        PebsNHM.pebs_nhm_num += 1
        self.status, self.dla, self.dse, self.lat = struct.unpack_from("4Q", raw_buf, _PEBS_SIZE)


def create_event(name: str, comm: str, dso: str, symbol: str, raw_buf: bytes) -> PerfEvent:
    kind = {_PEBS_SIZE: PebsEvent, _LOAD_LATENCY_SIZE: PebsNHM}.get(len(raw_buf), PerfEvent)
    return kind(name, comm, dso, symbol, raw_buf)
