"""Lists the rows whose flag is set, without a branch per row.

Eight flags are loaded before any row is stored: some processors hold a load back until
they know the addresses of all earlier stores.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef fused Code:
    uint8_t
    uint32_t


cdef inline Py_ssize_t list_flagged(
    const uint8_t* flags, uint8_t mask, Py_ssize_t first, Py_ssize_t count,
    int32_t* rows_out,
) noexcept nogil:
    """Write ``first + i`` wherever ``flags[i] & mask``, and return how many there are.

    One more entry than that may be overwritten.
    """
    cdef Py_ssize_t k, i = 0, n_listed = 0
    cdef uint8_t[8] held
    cdef uint64_t word
    while i + 8 <= count:
        memcpy(&word, flags + i, 8)
        if word & (mask * 0x0101010101010101ULL):
            memcpy(held, &word, 8)
            for k in range(8):
                rows_out[n_listed] = <int32_t>(first + i + k)
                n_listed += held[k] & mask != 0
        i += 8
    for k in range(i, count):
        rows_out[n_listed] = <int32_t>(first + k)
        n_listed += flags[k] & mask != 0
    return n_listed


cdef inline Py_ssize_t list_wanted(
    const Code* codes, Py_ssize_t stride, const uint8_t* is_wanted, Py_ssize_t count,
    int32_t* rows_out,
) noexcept nogil:
    """Write each i for which ``is_wanted[codes[i * stride]]`` is 1 rather than 0.

    Return how many there are. `rows_out` has room for `count`.
    """
    cdef Py_ssize_t k, i = 0, n_listed = 0
    cdef Py_ssize_t[8] held
    while i + 8 <= count:
        for k in range(8):
            held[k] = is_wanted[codes[(i + k) * stride]]
        for k in range(8):
            rows_out[n_listed] = <int32_t>(i + k)
            n_listed += held[k]
        i += 8
    for k in range(i, count):
        rows_out[n_listed] = <int32_t>k
        n_listed += is_wanted[codes[k * stride]]
    return n_listed
