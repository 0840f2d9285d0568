"""Lists the features that a node searches: all of them, or those that it draws."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, uint64_t

from nativeml._common.arithmetic cimport random_fraction
from nativeml._common.buffer cimport reserve
from nativeml._common.sort cimport Item
from nativeml.tree._grower.histogram cimport entries_of
from nativeml.tree._grower.lists cimport read_values, sort_values
from nativeml.tree._grower.sparse cimport list_present, read_sparse
from nativeml.tree._grower.state cimport (
    Node,
    OpenNode,
    Problem,
    blank_table,
    count_bins,
    count_work,
)


cdef Py_ssize_t list_sources(Search* search, Source* sources_out) except -1 nogil:
    """List the features, less some that are constant in the node. Return how many.

    `sources_out` has room for one more than all features.
    """
    cdef const OpenNode* state = search.node.open
    cdef Item* items = state.items
    cdef Py_ssize_t i
    if state.lists != NULL:
        for i in range(state.n_lists):
            sources_out[i] = Source(state.lists[i].feature, state.lists[i].size, items)
            items += state.lists[i].size
        return state.n_lists
    if search.problem.is_sparse:
        return list_present(search, sources_out)
    for i in range(search.problem.n_features):
        sources_out[i] = Source(<int32_t>i, 0, NULL)
    return search.problem.n_features


cdef Py_ssize_t draw_sources(Search* search, Source* sources_out) except -1 nogil:
    """Draw features by Floyd's algorithm, and return how many are worth a search.

    Constant features are drawn too, so it does not matter which have a list.
    """
    cdef Py_ssize_t n_features = search.problem.n_features
    cdef Py_ssize_t n_drawn = search.problem.limits.max_features
    cdef Py_ssize_t i, last, feature, count = n_drawn
    cdef uint64_t seed = ~search.node.open.seed
    cdef int32_t* marks = blank_table(search, n_features)
    cdef int32_t* drawn = <int32_t*>reserve(
        &search.scratch.features, n_drawn * sizeof(int32_t)
    )
    for i in range(n_drawn):
        last = n_features - n_drawn + i
        drawn[i] = <int32_t>(random_fraction(seed, last) * (last + 1))
    for i in range(n_drawn):
        feature = drawn[i] if marks[drawn[i]] < 0 else n_features - n_drawn + i
        marks[feature] = 0
        drawn[i] = <int32_t>feature
        sources_out[i] = Source(drawn[i], 0, NULL)
    if search.node.open.lists != NULL:
        count = 0
        for i in range(list_sources(search, sources_out)):
            sources_out[count] = sources_out[i]
            count += marks[sources_out[i].feature] == 0
    for i in range(n_drawn):
        marks[drawn[i]] = -1
    count_work(search, search.node.n_rows + n_drawn)
    return fetch_items(search, sources_out, count)


cdef Py_ssize_t draw_between(
    Search* search, const Source* sources, Py_ssize_t count, double low, double high,
    Source* drawn_out,
) except -1 nogil:
    """Draw the listed sources whose random key is in a range, in the keys' order."""
    cdef uint64_t seed = search.node.open.seed
    cdef Item* order = <Item*>reserve(&search.scratch.items, count * sizeof(Item))
    cdef Py_ssize_t i, n_drawn = 0
    cdef double key
    for i in range(count):
        key = random_fraction(seed, sources[i].feature)
        if key < high and low <= key:
            order[n_drawn] = Item(key, <int32_t>i)
            n_drawn += 1
    sort_values(search, order, n_drawn)
    for i in range(n_drawn):
        drawn_out[i] = sources[order[i].row]
    count_work(search, count)
    return fetch_items(search, drawn_out, n_drawn)


cdef int source_varies(Search* search, Source source) except -1 nogil:
    """Whether a source that was searched has two values in the node, counting NaN."""
    cdef const Problem* problem = search.problem
    cdef const Node* node = search.node
    cdef const double* entries
    cdef const Item* items = source.items
    cdef Py_ssize_t i
    if node.n_rows >= problem.min_rows_histogram and problem.codes_are_ranks:
        if count_bins(problem, source.feature):  # On Spark, no rows are at hand.
            entries = entries_of(problem, node.open.histogram, source.feature)
            for i in range(count_bins(problem, source.feature) + 1):
                if 0 < entries[i * problem.criterion.width] < node.n_rows:
                    return True
            return False
    if items == NULL and not problem.is_sparse:
        items = read_values(search, source.feature, NULL, node.n_rows)
    elif source.size < node.n_rows:
        return source.size > 0
    for i in range(1, node.n_rows):
        if items[i].value != items[0].value and not (
            isnan(items[i].value) and isnan(items[0].value)
        ):
            return True
    return False


cdef inline Py_ssize_t fetch_items(
    Search* search, Source* sources, Py_ssize_t count
) except -1 nogil:
    """Sparse features are best read together. Return `count`."""
    if search.problem.is_sparse and search.node.open.lists == NULL and count:
        read_sparse(search, sources, count)
    return count
