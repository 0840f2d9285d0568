"""Put rows in order of x, sorting only those whose order can change the fit.

Rows are summed into buckets that keep the order of x, and the caller fits the buckets.
Add up the residuals of that fit from the left: a step of the true fit can lie only
where the sum is not positive. A bucket's range of y limits how far the sum can dip
inside it, so most buckets provably hold no step and are pooled unsorted. With noisy
labels that leaves a few percent of the rows to gather and sort.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, NAN, frexp, isfinite, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from nativeml._flags cimport list_wanted
from nativeml._intrinsics cimport (
    Pair,
    load_pair,
    pair_add,
    pair_max,
    pair_min,
    pair_of,
    prefetch,
    store_pair,
)
from nativeml.isotonic._column cimport BATCH, Column, address_of
from nativeml.isotonic._map cimport Map, draw_map, map_to_buckets
from nativeml.isotonic._sort cimport Row, make_row, sort_rows

import numpy as np

cdef enum:
    AHEAD = 24  # Rows between asking for a bucket and using it.
    CACHE_LINE = 64

# The rounding allowed for in a sum of residuals, relative to the size of its terms.
cdef double MARGIN = 2.0**-42


# One cache line; neighbouring fields are updated as pairs.
cdef struct Bucket:
    double x_low, y_low
    double x_high, y_high
    double total  # Sum of weight * y.
    double weight
    int64_t count
    int64_t start  # Where its rows go in the output.


cdef Bucket EMPTY = Bucket(INFINITY, INFINITY, -INFINITY, -INFINITY, 0, 0, 0, 0)


cdef inline void widen(Bucket* bucket, Pair low, Pair high, Pair sums) noexcept nogil:
    store_pair(&bucket.x_low, pair_min(load_pair(&bucket.x_low), low))
    store_pair(&bucket.x_high, pair_max(load_pair(&bucket.x_high), high))
    store_pair(&bucket.total, pair_add(load_pair(&bucket.total), sums))


cdef inline void absorb(Bucket* bucket, const Bucket* other) noexcept nogil:
    widen(
        bucket, load_pair(&other.x_low), load_pair(&other.x_high),
        load_pair(&other.total),
    )
    bucket.count += other.count


cdef void add_rows(
    Bucket* table, const uint32_t* codes, const double* x, const double* y,
    const double* weights, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Bucket* bucket
    cdef Pair point
    for i in range(min(count, <Py_ssize_t>AHEAD)):
        prefetch(&table[codes[i]])
    for i in range(count):
        if i + AHEAD < count:
            prefetch(&table[codes[i + AHEAD]])
        bucket, point = &table[codes[i]], pair_of(x[i], y[i])
        widen(bucket, point, point, pair_of(weights[i] * y[i], weights[i]))
        bucket.count += 1


cdef inline double mean_of(const Bucket* bucket) noexcept nogil:
    return min(max(bucket.total / bucket.weight, bucket.y_low), bucket.y_high)


cdef inline double deepest_dip(const Bucket* bucket, double level) noexcept nogil:
    """Bound the sum of the negative residuals: at worst each y is at an extreme."""
    cdef double shortfall = level * bucket.weight - bucket.total
    if level <= bucket.y_low:
        return 0
    if level >= bucket.y_high:
        return shortfall
    return (bucket.y_high * bucket.weight - bucket.total) * (
        (0.5 * level - 0.5 * bucket.y_low) / (0.5 * bucket.y_high - 0.5 * bucket.y_low)
    )


cdef void write_pooled(const Bucket* bucket, Row* rows_out) noexcept nogil:
    """Write two rows that span the bucket and that any fit pools back into it."""
    cdef int exponent
    frexp(0.6 * bucket.weight, &exponent)
    # About half the weight, and a power of two, so that the total is kept exactly.
    cdef double weight = ldexp(0.5, exponent)
    cdef Row full = Row(0, bucket.total / weight, weight)
    cdef Row rest = Row(0, 0, bucket.weight - weight)
    if bucket.y_low == bucket.y_high or not isfinite(full.y):
        full.y = rest.y = mean_of(bucket)
    # The higher row goes first, so that they violate the order.
    rows_out[0], rows_out[1] = (full, rest) if full.y > 0 else (rest, full)
    rows_out[0].x, rows_out[1].x = bucket.x_low, bucket.x_high


cdef enum Fate:
    POOL  # Becomes two rows.
    BLEND  # Becomes two rows together with the blending buckets around it.
    SORT  # Keeps its rows.


@cython.final
cdef class Buckets:
    """Turns rows into fewer rows, in order of x, that have the same fit.

    Rows of zero weight are dropped. The steps are `summarize` for each chunk, `merge`,
    `plan`, `gather` for each chunk, and `sort`. Each chunk of rows has its own table,
    so sums do not depend on which thread takes it.
    """

    cdef Column x, y, weights
    cdef Map map
    cdef Py_ssize_t n_buckets  # One more holds the rows of zero weight.
    cdef Py_ssize_t n_chunks
    cdef object memory
    cdef Bucket* tables  # One per chunk; `merge` adds them up in the first.
    cdef uint32_t[::1] codes  # The bucket of each row.
    cdef uint8_t[::1] fates
    cdef double[:, ::1] rows

    def __cinit__(
        self,
        Column x not None,
        Column y not None,
        Column weights not None,
        Py_ssize_t n_buckets,
        Py_ssize_t n_chunks,
    ):
        self.x, self.y, self.weights = x, y, weights
        self.n_buckets, self.n_chunks = n_buckets, n_chunks
        self.codes = np.empty(x.size, np.uint32)
        self.fates = np.zeros(self.n_buckets + 1, np.uint8)
        self.memory = np.empty(
            (self.n_buckets + 1) * n_chunks * sizeof(Bucket) + CACHE_LINE, np.uint8
        )
        cdef uint8_t[::1] memory = self.memory
        self.tables = <Bucket*>&memory[-<size_t>&memory[0] % CACHE_LINE]
        draw_map(&self.map, x, self.n_buckets)

    cdef inline Bucket* table(self, Py_ssize_t chunk) noexcept nogil:
        return self.tables + chunk * (self.n_buckets + 1)

    cdef inline Py_ssize_t chunk_start(self, Py_ssize_t chunk) noexcept nogil:
        return self.x.size * chunk // self.n_chunks

    def summarize(self, Py_ssize_t chunk):
        """Sum a chunk's rows into its table."""
        cdef double[BATCH] x_buffer, y_buffer, weight_buffer
        cdef const double *x
        cdef const double *y
        cdef const double *weights
        cdef uint32_t* codes
        cdef Bucket* table = self.table(chunk)
        cdef Py_ssize_t i, count, start = self.chunk_start(chunk)
        cdef Py_ssize_t stop = self.chunk_start(chunk + 1)
        cdef uint32_t absent = <uint32_t>self.n_buckets
        with nogil:
            for i in range(self.n_buckets + 1):
                table[i] = EMPTY
            while start < stop:
                count = min(<Py_ssize_t>BATCH, stop - start)
                x = self.x.read(start, count, x_buffer)
                y = self.y.read(start, count, y_buffer)
                weights = self.weights.read(start, count, weight_buffer)
                codes = &self.codes[start]
                if not map_to_buckets(&self.map, x, count, codes):
                    table[absent].total = NAN  # For `merge` to find.
                if self.weights.size:
                    for i in range(count):
                        codes[i] = codes[i] if weights[i] > 0 else absent
                add_rows(table, codes, x, y, weights, count)
                start += count

    def merge(self):
        """Return the means and weights of the buckets that have rows.

        Returns None if a value or a sum is not finite.
        """
        summary = np.empty((2, self.n_buckets))
        cdef double[:, ::1] summary_out = summary
        cdef Py_ssize_t code, chunk, size = 0
        cdef Bucket* bucket
        cdef double check = 0  # Infinity times zero is NaN.
        with nogil:
            for code in range(self.n_buckets + 1):
                bucket = &self.tables[code]
                for chunk in range(1, self.n_chunks):
                    absorb(bucket, &self.table(chunk)[code])
                check += 0 * bucket.total + 0 * bucket.weight
                if bucket.count and code < self.n_buckets:
                    summary_out[0, size] = mean_of(bucket)
                    summary_out[1, size] = bucket.weight
                    size += 1
        return (summary[0, :size], summary[1, :size]) if check == 0 else None

    def plan(self, const double[::1] levels):
        """Allocate the output rows (x, y, weight) and write those of pooled buckets.

        `levels` is the fit to what `merge` returned. With None all rows are kept.
        """
        cdef Py_ssize_t n_rows
        with nogil:
            if levels is None:
                memset(&self.fates[0], SORT, self.n_buckets)
            else:
                self.decide_fates(&levels[0], levels.shape[0])
            n_rows = self.lay_out(NULL)
        rows = np.empty((n_rows, 3))
        self.rows = rows
        with nogil:
            self.lay_out(<Row*>&self.rows[0, 0])
        return rows

    cdef void decide_fates(self, const double* levels, Py_ssize_t size) noexcept nogil:
        """Find each run of buckets at one level, and the size of the terms in it."""
        cdef Py_ssize_t first = 0, last = 0, i = 0
        cdef double level, magnitude
        cdef Bucket* bucket
        while i < size:
            level, magnitude, first = levels[i], 0, last
            while i < size and levels[i] == level:
                bucket = &self.tables[last]
                last += 1
                if bucket.count:
                    magnitude += bucket.weight * max(bucket.y_high, -bucket.y_low)
                    i += 1
            self.decide_run(first, last, level, MARGIN * magnitude)

    cdef void decide_run(
        self, Py_ssize_t first, Py_ssize_t last, double level, double margin
    ) noexcept nogil:
        """Decide for the buckets that share one fitted `level`."""
        cdef Py_ssize_t code
        cdef double residual = 0
        cdef Bucket* bucket
        for code in range(first, last):
            bucket = &self.tables[code]
            if bucket.count == 0:
                continue
            # An overflow proves nothing.
            if margin < residual - deepest_dip(bucket, level) < INFINITY:
                self.fates[code] = BLEND
            # Rows of one x, or neighbours of one y, are pooled in any case.
            elif bucket.x_low != bucket.x_high and bucket.y_low != bucket.y_high:
                self.fates[code] = SORT
            residual += bucket.total - level * bucket.weight

    cdef Py_ssize_t lay_out(self, Row* rows_out) noexcept nogil:
        """Count the output rows. Given a place, also write the pooled ones."""
        cdef Py_ssize_t code, chunk, size = 0, stop
        cdef Bucket* bucket
        cdef Bucket pooled = EMPTY
        cdef int fate, pooled_fate = POOL
        # The bucket of absent rows comes last, and only flushes `pooled`.
        for code in range(self.n_buckets + 1):
            bucket, fate = &self.tables[code], self.fates[code]
            if bucket.count == 0 and code < self.n_buckets:
                continue
            if pooled.count and not fate == pooled_fate == BLEND:
                if rows_out != NULL:
                    write_pooled(&pooled, rows_out + size)
                pooled = EMPTY
                size += 2
            if fate != SORT:
                absorb(&pooled, bucket)
                pooled_fate = fate
                continue
            bucket.start = size
            size += bucket.count
            stop = size
            for chunk in range(self.n_chunks - 1, 0, -1):
                stop -= self.table(chunk)[code].count
                self.table(chunk)[code].start = stop
        return size

    def gather(self, Py_ssize_t chunk):
        """Copy a chunk's rows of the buckets to be sorted to the output."""
        cdef double[BATCH] x, y, weights
        cdef int32_t[BATCH] offsets
        cdef Row* targets[BATCH]
        cdef int64_t[::1] cursors = np.empty(self.n_buckets, np.int64)
        cdef const uint32_t* codes
        cdef bint any_to_sort = False
        cdef uint8_t[::1] is_kept = np.zeros(self.n_buckets + 1, np.uint8)
        cdef Row* rows = <Row*>&self.rows[0, 0]
        cdef Py_ssize_t i, code, count, start = self.chunk_start(chunk)
        cdef Py_ssize_t stop = self.chunk_start(chunk + 1)
        with nogil:
            for code in range(self.n_buckets):
                if self.fates[code] == SORT:
                    cursors[code] = self.table(chunk)[code].start
                    is_kept[code] = any_to_sort = True
            while start < stop and any_to_sort:
                codes, count = &self.codes[start], min(<Py_ssize_t>BATCH, stop - start)
                count = list_wanted(codes, 1, &is_kept[0], count, offsets)
                for i in range(count):
                    code = codes[offsets[i]]
                    targets[i] = rows + cursors[code]
                    cursors[code] += 1
                    prefetch(&targets[i].weight)
                    prefetch(address_of(self.x, start + offsets[i]))
                    prefetch(address_of(self.y, start + offsets[i]))
                self.x.take(start, offsets, count, x)
                self.y.take(start, offsets, count, y)
                self.weights.take(start, offsets, count, weights)
                for i in range(count):
                    targets[i][0] = make_row(x[i], y[i], weights[i])
                start += BATCH

    def sort(self, Py_ssize_t start, Py_ssize_t stop):
        """Sort the gathered buckets that begin in these rows of the output."""
        cdef Py_ssize_t code, largest = 0
        cdef Row* rows = <Row*>&self.rows[0, 0]
        cdef Bucket* bucket
        with nogil:
            for code in range(self.n_buckets):
                if self.needs_sort(code, start, stop):
                    largest = max(largest, self.tables[code].count)
        cdef Row* spare = <Row*>PyMem_Malloc(largest * sizeof(Row))
        if spare == NULL:
            raise MemoryError
        with nogil:
            for code in range(self.n_buckets):
                if self.needs_sort(code, start, stop):
                    bucket = &self.tables[code]
                    sort_rows(rows + bucket.start, bucket.count, spare)
        PyMem_Free(spare)

    cdef inline bint needs_sort(
        self, Py_ssize_t code, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        return self.fates[code] == SORT and start <= self.tables[code].start < stop
