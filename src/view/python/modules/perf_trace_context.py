"""What a script can ask about the sample that it is handling."""

from __future__ import annotations

import linecache as _linecache
import pickle as _pickle
import struct as _struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The one context: a number that describes the current sample, and the socket to sonde.
perf_script_context: list[Any] = []

_LINE, _INSTRUCTION = range(2)
_answers: dict[tuple[int, int], Any] = {}


def _ask(context: list[Any], topic: int) -> Any:
    place = context[0] >> 24
    if not place:  # No sample is being handled.
        return (None, 0) if topic == _LINE else None
    question = (topic, place - 1)
    if question not in _answers:
        context[1].write(_struct.pack("II", *question))
        _answers[question] = _pickle.load(context[1])
    return _answers[question]


def common_pc(context: list[Any]) -> int:
    return int(context[0] & 0xFF)


def common_flags(context: list[Any]) -> int:
    return int(context[0] >> 8 & 0xFF)


def common_lock_depth(context: list[Any]) -> int:
    return int((context[0] >> 16 & 0xFF ^ 0x80) - 0x80)


def perf_sample_insn(context: list[Any]) -> bytes | None:
    return _ask(context, _INSTRUCTION) or None


def perf_sample_srcline(context: list[Any]) -> tuple[str | None, int]:
    file, line = _ask(context, _LINE)
    return file, line


def perf_sample_srccode(context: list[Any]) -> tuple[str | None, int, str | None]:
    file, line = perf_sample_srcline(context)
    text = _linecache.getline(file, line) if file else ""
    return file, line, text.rstrip("\n") if text else None


def perf_set_itrace_options(context: list[Any], itrace_options: str) -> int:
    """Always fails: sonde decodes no trace of instructions."""
    return -1
