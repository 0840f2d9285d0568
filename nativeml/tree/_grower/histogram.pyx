"""Sums the statistics of a node's rows by bin."""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from nativeml._common.buffer cimport allocate
from nativeml._common.intrinsics cimport add_lanes
from nativeml.tree._grower.state cimport codes_of, count_bins, count_work, record_at
from nativeml.tree._grower.targets cimport load_rows

cdef enum:
    # Rows are taken a tile at a time and features a group at a time, so that the
    # tile and the group's bins stay in the first-level cache.
    TILE = 512
    GROUP = 4


cdef double* new_histogram(Search* search) except NULL nogil:
    """Reuses memory: the allocator would map and unmap blocks this large."""
    cdef double* histogram = search.spare_histograms
    if histogram == NULL:
        return <double*>allocate(
            count_entries(search.problem) * search.criterion.width * sizeof(double)
        )
    search.spare_histograms = (<double**>histogram)[0]
    return histogram


cdef void discard_histogram(Search* search, double* histogram) noexcept nogil:
    if histogram != NULL:
        (<double**>histogram)[0] = search.spare_histograms
        search.spare_histograms = histogram


cdef void add_histogram(
    const Problem* problem, double* histogram, const double* other, double sign
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count_entries(problem) * problem.criterion.width):
        histogram[i] += sign * other[i]


cdef struct Tile:
    const uint8_t* codes
    Py_ssize_t record_size
    Py_ssize_t n_rows
    const double* lanes
    const int32_t* slots
    Py_ssize_t[GROUP] features
    (double*)[GROUP] bins


cdef inline void add_tile(
    const Tile* shared, Py_ssize_t group, Py_ssize_t width, Py_ssize_t n_dense,
    Py_ssize_t n_hot,
) noexcept nogil:
    """Called with constants where it can be, for the compiler to unroll."""
    cdef Tile tile = shared[0]
    cdef Py_ssize_t _row, member, k
    cdef double* sums
    for _row in range(tile.n_rows):
        for member in range(group):
            sums = tile.bins[member] + tile.codes[tile.features[member]] * width
            # Without weights the count is left for `accumulate` to sum from the slots.
            if n_dense > 1:
                add_lanes(sums, tile.lanes, n_dense)
            for k in range(n_hot):
                sums[tile.slots[k]] += tile.lanes[1] if n_dense > 1 else 1
        tile.codes += tile.record_size
        tile.lanes += n_dense
        tile.slots += n_hot


cdef inline void add_group(
    const Tile* tile, Py_ssize_t group, Py_ssize_t width, Py_ssize_t n_dense,
    Py_ssize_t n_hot,
) noexcept nogil:
    if n_hot == 1 and n_dense == 1:
        add_tile(tile, group, width, 1, 1)
    elif n_hot == 1:
        add_tile(tile, group, width, 2, 1)
    elif n_hot == 0 and width == 2:
        add_tile(tile, group, 2, 2, 0)
    elif n_hot == 0 and width == 3:
        add_tile(tile, group, 3, 3, 0)
    elif n_hot == 0 and width == 4:
        add_tile(tile, group, 4, 4, 0)
    else:
        add_tile(tile, group, width, n_dense, n_hot)


cdef void accumulate(
    const Search* search, double* entries, Py_ssize_t n_entries
) noexcept nogil:
    cdef Py_ssize_t _entry, k, width = search.criterion.width
    cdef Py_ssize_t n_classes = 0
    cdef double count
    if search.criterion.n_dense == 1:
        n_classes = search.criterion.class_slots[1] - 1
    for _entry in range(1, n_entries):
        entries += width
        if n_classes:
            count = 0
            for k in range(n_classes):
                count += entries[1 + k]
            entries[0] = count
        add_lanes(entries, entries - width, width)


cdef int fill_histogram(
    Search* search, const Node* node, Py_ssize_t first, Py_ssize_t count,
    const int32_t* features, Py_ssize_t n_features, double* histogram_out,
) except -1 nogil:
    """Fill the entries of `features` from `count` of the node's rows, from `first`."""
    cdef const Problem* problem = search.problem
    cdef Py_ssize_t width = search.criterion.width
    cdef Py_ssize_t n_dense = search.criterion.n_dense, n_hot = search.criterion.n_hot
    cdef Py_ssize_t i, member, group, stop = first + count
    cdef Tile tile
    for i in range(n_features):
        memset(
            entries_of(problem, histogram_out, features[i]), 0,
            (count_bins(problem, features[i]) + 2) * width * sizeof(double),
        )
    tile.record_size = problem.record_size
    while first < stop:
        tile.n_rows = min(stop - first, <Py_ssize_t>TILE)
        load_rows(search, node, first, NULL, tile.n_rows)
        tile.codes = codes_of(record_at(problem, node.start + first))
        tile.lanes = search.lanes
        tile.slots = search.slots
        i = 0
        while i < n_features:
            group = GROUP if i + GROUP <= n_features else 1
            for member in range(group):
                tile.features[member] = features[i + member]
                tile.bins[member] = (
                    entries_of(problem, histogram_out, features[i + member]) + width
                )
            if group == GROUP:
                add_group(&tile, GROUP, width, n_dense, n_hot)
            else:
                add_group(&tile, 1, width, n_dense, n_hot)
            i += group
        first += tile.n_rows
        count_work(search, tile.n_rows * n_features)
    for i in range(n_features):
        accumulate(
            search, entries_of(problem, histogram_out, features[i]),
            count_bins(problem, features[i]) + 2,
        )
    return 0
