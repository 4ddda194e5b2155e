"""Count and sample Linux performance events, and read perf.data recordings."""

from . import _native
from ._events import Counts, Reading, count
from ._native import Error
from ._samples import Frame, Sample, Sampler, Source, open, sample

__all__ = [
    "Counts",
    "Error",
    "Frame",
    "Reading",
    "Sample",
    "Sampler",
    "Source",
    "count",
    "open",
    "sample",
]
__version__: str = _native.version().decode()
