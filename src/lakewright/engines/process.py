"""Tune a process for conversion. The command line and Spark's workers do, but not the Python API."""

import atexit
import ctypes
import gc
import sys
from functools import cache

from lakewright.limits import MIB

_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # Python's default has it sweep every row of a workbook many times

_M_MXFAST, _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = 1, -1, -3
_GLIBC_OPTIONS = {
    _M_MXFAST: 0,  # Sorting out an XML tree's freed nodes later takes as long as parsing it.
    _M_MMAP_THRESHOLD: 32 * MIB,  # With these two, each block of text reuses the last one's pages.
    _M_TRIM_THRESHOLD: 64 * MIB,
}


@cache
def tune_process() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Collecting on the way out would only delay the prompt.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _GLIBC_OPTIONS.items():
            mallopt(option, value)


def start_arrow_without_pandas() -> None:
    """Hide pandas while pyarrow looks for it, which takes a quarter of a start. `to_pandas` looks again."""
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)


class _WithoutPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
