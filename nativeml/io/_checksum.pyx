"""zlib's CRC-32, several times faster. Otherwise it takes half the time of loading.

A CRC is a remainder, so subtracting multiples of its polynomial leaves it unchanged.
One multiple has only five terms, x^300 + x^155 + x^117 + x^89 + 1, and so has its 64th
power, which acts on whole words. Dividing by that takes four XORs a word and leaves 300
words for zlib (Russell 2024, "Chorba: A novel CRC32 implementation").
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memmove, memset

import zlib

cdef enum:
    DEGREE = 300
    BLOCK = 2048


def crc32(const uint64_t[::1] words, uint32_t start):
    """Return ``zlib.crc32(words, start)``."""
    if words.shape[0] < DEGREE:
        return zlib.crc32(words, start)
    cdef Py_ssize_t i, size, done = 0, n_divided = words.shape[0] - DEGREE
    # The quotient: its latest words, then room for a block of new ones.
    cdef uint64_t[DEGREE + BLOCK] window
    cdef uint64_t[DEGREE] remainder
    memset(window, 0, DEGREE * sizeof(uint64_t))
    for i in range(4):  # zlib adds the inverse of `start` to the first four bytes.
        (<uint8_t*>window)[i] = <uint8_t>(~start >> 8 * i)

    with nogil:
        while done < n_divided:
            size = min(<Py_ssize_t>BLOCK, n_divided - done)
            for i in range(size):
                window[DEGREE + i] = words[done + i] ^ carried(window + i)
            memmove(window, window + size, DEGREE * sizeof(uint64_t))
            done += size
        memset(window + DEGREE, 0, DEGREE * sizeof(uint64_t))
        for i in range(DEGREE):
            remainder[i] = words[done + i] ^ carried(window + i)
    return zlib.crc32((<char*>remainder)[:sizeof(remainder)], 0xFFFFFFFFU)


cdef inline uint64_t carried(const uint64_t* quotient) noexcept nogil:
    """What the 300 words from `quotient` on take from the word after them."""
    return quotient[0] ^ quotient[89] ^ quotient[117] ^ quotient[155]
