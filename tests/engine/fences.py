"""Turns an access beyond an array into a crash of the process, with the kernels as they are shipped.

Numba's own bounds checks would miss the vector loads and stores. So each array gets a mapping of its own, and
lies flush against a stretch of addresses that may not be touched.
"""

import ctypes
import math
import mmap
import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np

from natgrad import simd

_FENCE = 2**28
_NO_ACCESS = 0
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def fenced_zeros(shape, dtype, at_end):
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * _FENCE, mmap.MAP_PRIVATE), np.uint8)
    for fence in (0, _FENCE + room):
        assert _mprotect(memory.ctypes.data + fence, _FENCE, _NO_ACCESS) == 0
    return memory[_FENCE + (room - size) * at_end :][:size].view(dtype).reshape(shape)


@contextmanager
def fenced(at_end):
    """Meanwhile, new arrays of zeros touch a fence with their ends, or else with their starts."""
    holders = [module for name, module in sys.modules.items() if name.startswith("natgrad.")]
    holders = [module for module in holders if getattr(module, "zeros", None) is simd.zeros]
    with ExitStack() as stack:
        for module in (np, *holders):
            usual = np.float64 if module is np else np.float32
            stack.enter_context(
                mock.patch.object(
                    module, "zeros", lambda shape, dtype=usual: fenced_zeros(shape, dtype, at_end)
                )
            )
        yield
