"""Scratch tables, cut from one large array.

NumPy asks the system for huge pages for such an array. Faulting in small pages, as
separate tables would, takes as long as a whole fit.
"""

cimport cython
from libc.stdint cimport uint8_t

import numpy as np

cdef enum:
    CACHE_LINE = 64


@cython.final
cdef class Arena:
    """Hands out memory that lives as long as it does, `block_size` bytes at a time."""

    def __cinit__(self, size_t block_size):
        self.blocks, self.block_size = [], block_size

    cdef void* take(self, size_t n_bytes) except NULL:
        cdef uint8_t[::1] block
        cdef size_t padded = n_bytes + CACHE_LINE
        if padded > self.n_free:
            self.blocks.append(np.empty(max(padded, self.block_size), np.uint8))
            block = self.blocks[len(self.blocks) - 1]
            self.free, self.n_free = <char*>&block[0], block.shape[0]
        cdef char* start = self.free + -<size_t>self.free % CACHE_LINE
        self.free += padded
        self.n_free -= padded
        return start
