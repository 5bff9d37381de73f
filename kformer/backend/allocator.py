"""Telling glibc to keep freed memory, which makes training on a CPU much faster."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel, and the next step faults its pages in again.

    This affects the whole process, so it is never done on import, and `KFORMER_TUNE_ALLOCATOR=0` turns it off.
    """
    if os.environ.get("KFORMER_TUNE_ALLOCATOR") == "0" or platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 1 << 30)
    mallopt(_M_TRIM_THRESHOLD, (1 << 31) - 1)
    mallopt(_M_ARENA_MAX, 1)
