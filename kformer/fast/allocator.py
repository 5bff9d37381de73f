"""Making glibc keep the memory that tensors free."""

import ctypes
import os
import platform

# The numbers of `mallopt`'s settings.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back, only to fault its pages in at the next step.

    This affects the whole process, so it is never done on import. `KFORMER_TUNE_ALLOCATOR=0` turns
    it off.
    """
    if os.environ.get("KFORMER_TUNE_ALLOCATOR") == "0" or platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 1 << 30)
    mallopt(_M_TRIM_THRESHOLD, (1 << 31) - 1)
    mallopt(_M_ARENA_MAX, 1)
