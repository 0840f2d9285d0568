"""A stable sort of rows by x, in linear time and nearly without branches.

The keys deal the rows into more slots than there are rows, which tells most of them
apart. Comparing x settles the rest.
"""

from libc.stdint cimport UINT32_MAX, int32_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from nativeml.isotonic._column cimport Column
from nativeml.isotonic._map cimport KeyMap
from nativeml.tree._buffer cimport allocate
from nativeml.tree._sort cimport Item, sort_items

import numpy as np

cdef enum:
    SLOTS_PER_ROW = 2
    MOVES_PER_ROW = 4  # After so many, an insertion sort is the wrong tool.


def sort_in_cache(
    Column x not None, Column y not None, Column weights not None, KeyMap map not None
):
    """Return the lines x, y and, if there are any, weights, in order of x.

    Rows of zero weight are left out. Returns None if an x of the others is not finite.
    """
    cdef Py_ssize_t i, size = x.size
    columns = np.empty((3 if weights.size else 2, size))
    cdef double[:, ::1] view = columns
    cdef double* x_out = &view[0, 0]
    cdef double* y_out = &view[1, 0]
    cdef double* weights_out = &view[2, 0] if weights.size else NULL
    cdef void* spare = allocate(size * SPARE_BYTES)
    cdef bint finite
    with nogil:
        x.take(0, NULL, size, x_out)
        y.take(0, NULL, size, y_out)
        if weights.size:
            weights.take(0, NULL, size, weights_out)
            size = 0
            for i in range(x.size):
                if weights_out[i] > 0:
                    x_out[size], y_out[size] = x_out[i], y_out[i]
                    weights_out[size] = weights_out[i]
                    size += 1
        finite = sort_part(
            map, Part(0, size, 0, UINT32_MAX), x_out, y_out, weights_out, spare
        )
    free(spare)
    if not finite:
        return None
    return columns if size == x.size else columns[:, :size].copy()


cdef bint sort_part(
    KeyMap map, Part part, double* x, double* y, double* weights, void* spare
) noexcept nogil:
    """Sort a part of three columns in place, or return False if an x is not finite.

    `weights` may be NULL.
    """
    cdef Py_ssize_t i, size = part.size
    cdef double* copy = <double*>spare
    cdef uint32_t* places = <uint32_t*>(copy + size)
    cdef int32_t* rows = <int32_t*>(copy + 4 * size)
    x += part.start
    if not map.write_keys(x, size, places):
        return False
    find_places(part, places, places + size, places + 2 * size)
    memcpy(copy, x, size * sizeof(double))
    for i in range(size):
        x[places[i]], rows[places[i]] = copy[i], <int32_t>i
    if not settle(x, rows, size):
        sort_by_value(x, rows, size, <Item*>spare)
    permute(y + part.start, rows, size, copy)
    if weights != NULL:
        permute(weights + part.start, rows, size, copy)
    return True


cdef void find_places(
    Part part, uint32_t* keys, uint32_t* ranks, uint32_t* slots
) noexcept nogil:
    """Replace each key by its place in the order of their slots."""
    cdef Py_ssize_t i, n_slots = SLOTS_PER_ROW * part.size
    cdef uint32_t slot, start = 0, width = part.high - part.low
    cdef uint64_t scale = (<uint64_t>n_slots << 32) // (width + 1ULL)
    memset(slots, 0, n_slots * sizeof(uint32_t))
    # No store here has an address that comes from a counter: on some processors every
    # later load would wait for it. The limit guards against an x that another thread
    # changed after it was given its part.
    for i in range(part.size):
        slot = keys[i] = <uint32_t>(min(keys[i] - part.low, width) * scale >> 32)
        ranks[i] = slots[slot]
        slots[slot] = ranks[i] + 1
    for i in range(n_slots):
        slots[i], start = start, start + slots[i]
    for i in range(part.size):
        keys[i] = slots[keys[i]] + ranks[i]


cdef void permute(
    double* values, const int32_t* rows, Py_ssize_t size, double* copy
) noexcept nogil:
    cdef Py_ssize_t i
    memcpy(copy, values, size * sizeof(double))
    for i in range(size):
        values[i] = copy[rows[i]]


cdef bint settle(double* x, int32_t* rows, Py_ssize_t size) noexcept nogil:
    """Sort both by x if they are nearly in order, and return whether they were."""
    cdef Py_ssize_t i, place, moves_left = MOVES_PER_ROW * size
    cdef double value
    cdef int32_t row
    for i in range(1, size):
        if x[i] < x[i - 1]:
            value, row, place = x[i], rows[i], i
            while place > 0 and value < x[place - 1]:
                x[place], rows[place] = x[place - 1], rows[place - 1]
                place -= 1
            x[place], rows[place] = value, row
            moves_left -= i - place
            if moves_left < 0:
                return False
    return True


cdef void sort_by_value(
    double* x, int32_t* rows, Py_ssize_t size, Item* items
) noexcept nogil:
    """The way for values that the keys fail to tell apart."""
    cdef Py_ssize_t i
    for i in range(size):
        items[i] = Item(x[i], rows[i])
    sort_items(items, size, items + size)
    for i in range(size):
        x[i], rows[i] = items[i].value, items[i].row
