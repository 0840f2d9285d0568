"""An order-preserving map from x to buckets of about equal counts.

Scores pile up at both ends of their range, so x is first put on a logit scale between
the extremes of a sample. That scale is cut into equal cells, and a cell into as many
equal buckets as its share of the sample deserves. A poor map costs time, never
correctness.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from nativeml._intrinsics cimport (
    Pair,
    load_pair,
    pair_add,
    pair_max,
    pair_min,
    pair_of,
    pair_subtract,
    store_bits_difference,
    store_pair,
)
from nativeml.isotonic._column cimport BATCH, Column, value_at
from nativeml.isotonic._sort cimport shift_below

cdef enum:
    MAX_SAMPLE = 8192
    CELL_BITS = 20  # The resolution of a position inside a cell.


cdef inline bint find_logits(
    const Map* map, const double* x, Py_ssize_t count, uint64_t* logits_out
) noexcept nogil:
    """Put values on the logit scale, two at a time; return whether all are finite.

    The bits of a positive double are a piecewise linear logarithm of it.
    """
    cdef Pair low = pair_of(map.low, map.low), high = pair_of(map.high, map.high)
    cdef Pair floor = pair_of(map.floor, map.floor)
    cdef Pair ceiling = pair_of(map.ceiling, map.ceiling)
    cdef Pair values, zeros = pair_of(0, 0)
    cdef double[2] checks
    cdef Py_ssize_t i
    for i in range(0, count, 2):
        values = load_pair(x + i) if i + 1 < count else pair_of(x[i], x[i])
        zeros = pair_add(zeros, pair_subtract(values, values))
        values = pair_min(pair_max(values, low), high)
        store_bits_difference(
            logits_out + i, pair_subtract(values, floor), pair_subtract(ceiling, values)
        )
    store_pair(checks, zeros)
    return checks[0] == checks[1]


cdef inline bint find_positions(
    const Map* map, const double* x, Py_ssize_t count, uint64_t* positions_out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t origin = map.origin
    cdef int shift = map.shift
    cdef bint finite = find_logits(map, x, count, positions_out)
    for i in range(count):
        positions_out[i] = (positions_out[i] - origin) >> shift
    return finite


cdef bint map_to_buckets(
    const Map* map, const double* x, Py_ssize_t count, uint32_t* codes_out
) noexcept nogil:
    """Write the buckets of up to `BATCH` values; return whether all are finite."""
    cdef uint64_t[BATCH] positions
    cdef const Cell* cell
    cdef Py_ssize_t i
    cdef bint finite = find_positions(map, x, count, positions)
    for i in range(count):
        cell = &map.cells[positions[i] >> CELL_BITS]
        codes_out[i] = <uint32_t>(
            (positions[i] * cell.slope + cell.intercept) >> CELL_BITS
        )
    return finite


cdef void draw_map(Map* map, Column x, Py_ssize_t n_buckets) noexcept nogil:
    """Fit `map` to a sample of `x` so that it yields numbers below `n_buckets`."""
    cdef double[MAX_SAMPLE] sample
    cdef uint64_t[BATCH] positions
    cdef uint32_t[MAX_CELLS] counts
    cdef Py_ssize_t i, batch, count
    cdef Py_ssize_t size = min(x.size // 16 + 4, <Py_ssize_t>MAX_SAMPLE)
    cdef Py_ssize_t n_cells = min(size // 4, <Py_ssize_t>MAX_CELLS)
    draw_sample(x, sample, size)
    draw_scale(map, sample, size, n_cells)

    for i in range(n_cells):
        counts[i] = 0
    for batch in range((size + BATCH - 1) // BATCH):
        count = min(<Py_ssize_t>BATCH, size - batch * BATCH)
        find_positions(map, sample + batch * BATCH, count, positions)
        for i in range(count):
            counts[positions[i] >> CELL_BITS] += 1

    cdef uint64_t first = 0, last, n_seen = 0
    for i in range(n_cells):
        n_seen += counts[i]
        last = n_seen * (n_buckets - 1) // size
        map.cells[i].slope = last - first
        map.cells[i].intercept = (first - i * (last - first)) << CELL_BITS
        first = last


cdef void draw_sample(Column x, double* sample_out, Py_ssize_t size) noexcept nogil:
    """Draw finite values, none of them -0.0, from all over `x`."""
    cdef uint64_t i, jitter, step = x.size // size
    cdef double value
    for i in range(<uint64_t>size):
        # Jitter keeps the sample from falling in step with periodic data.
        jitter = <uint32_t>(i * i * 2654435761U) * step >> 32
        value = value_at(x, <Py_ssize_t>(i * step + jitter))
        sample_out[i] = value + 0.0 if value - value == 0 else 0


cdef void draw_scale(
    Map* map, const double* sample, Py_ssize_t size, Py_ssize_t n_cells
) noexcept nogil:
    """Stretch the scale over the cells.

    Each pole lies as far outside an extreme as the next value lies inside. That sets
    the extremes, which are often tied, well apart from every other value.
    """
    cdef double low = INFINITY, high = -INFINITY
    cdef double next_low = INFINITY, next_high = -INFINITY
    cdef Py_ssize_t i
    for i in range(size):
        low, high = min(low, sample[i]), max(high, sample[i])
    for i in range(size):
        next_low = min(next_low, sample[i] if sample[i] > low else high)
        next_high = max(next_high, sample[i] if sample[i] < high else low)
    map.low, map.floor = low, low - (next_low - low)
    map.high, map.ceiling = high, high + (high - next_high)

    cdef double[2] ends = [low, high]
    cdef uint64_t[2] logits
    find_logits(map, ends, 2, logits)
    map.origin = logits[0]
    map.shift = shift_below(logits[1] - logits[0], <uint64_t>n_cells << CELL_BITS)
