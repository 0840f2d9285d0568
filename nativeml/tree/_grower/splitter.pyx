"""Finds a node's best cut, by the method that suits its size and each feature."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t

from nativeml._common.buffer cimport reserve
from nativeml._common.sort cimport Item
from nativeml.tree._grower.bounded cimport search_histogram
from nativeml.tree._grower.categories cimport (
    search_binned_categories,
    search_categories,
)
from nativeml.tree._grower.contest cimport wins_ties
from nativeml.tree._grower.criteria cimport score
from nativeml.tree._grower.histogram cimport fill_histogram, new_histogram
from nativeml.tree._grower.lists cimport drop_zeros, make_lists, read_values, sort_values
from nativeml.tree._grower.medians cimport rank_targets
from nativeml.tree._grower.random_cut cimport (
    GROUP,
    search_at_random,
    search_group_at_random,
)
from nativeml.tree._grower.scan cimport search_sorted
from nativeml.tree._grower.sources cimport (
    draw_between,
    draw_sources,
    list_sources,
    source_varies,
)
from nativeml.tree._grower.state cimport (
    ABSOLUTE,
    POISSON,
    Criterion,
    Limits,
    OpenNode,
    Problem,
    Source,
    count_bins,
    count_work,
)
from nativeml.tree._grower.targets cimport load_rows


cdef int begin_search(Search* search, Node* node) except -1 nogil:
    cdef const Criterion* criterion = search.criterion
    cdef const double* totals = node.open.totals
    search.node = node
    search.totals = totals
    search.parent_score = score(criterion, totals)
    search.min_weight_leaf = (
        search.problem.limits.min_weight_leaf * node.open.frame.weight_scale
    )
    search.found = search.is_perfect = False
    search.best_source.items = NULL
    if criterion.n_hot:
        list_classes(search)

    # The size of the terms that estimates and bounds add up.
    cdef double size = criterion.n_outputs * totals[criterion.weight_lane]
    cdef Py_ssize_t k
    if search.problem.targets != NULL:
        size = fabs(totals[criterion.perfect_lane])
    if criterion.loss == ABSOLUTE:
        size = sqrt(size * criterion.n_outputs * totals[criterion.weight_lane])
    if criterion.loss == POISSON:
        for k in range(criterion.n_slots):
            size += totals[criterion.first_slot + k]
    search.slack = size * 2. ** -32
    search.floor = -search.slack
    return 0


cdef int list_classes(Search* search) except -1 nogil:
    """Of many classes, most nodes have few."""
    cdef Py_ssize_t k, count = 0, first = search.criterion.first_slot
    cdef int32_t* present = <int32_t*>reserve(
        &search.scratch.present, search.criterion.n_slots * sizeof(int32_t)
    )
    for k in range(first, first + search.criterion.n_slots):
        present[count] = <int32_t>k
        count += search.totals[k] > 0
    search.present, search.n_present = present, count
    return 0


cdef int find_split(Search* search, Node* node) except -1 nogil:
    """Leave the best cut of the node in `search`."""
    cdef const Problem* problem = search.problem
    cdef OpenNode* state = node.open
    begin_search(search, node)
    if node.n_rows < problem.min_rows_histogram:
        if state.lists == NULL and node.n_rows <= problem.max_rows_lists:
            make_lists(search)
        load_rows(search, node, 0, NULL, node.n_rows)
        if search.criterion.loss == ABSOLUTE:
            rank_targets(search)

    cdef Source* sources = <Source*>reserve(
        &search.scratch.sources, (problem.n_features + 1) * sizeof(Source)
    )
    if problem.limits.max_features >= problem.n_features:
        return search_sources(search, sources, list_sources(search, sources))
    cdef Py_ssize_t count = draw_sources(search, sources)
    search_sources(search, sources, count)
    if must_draw_on(search, sources, count):
        search_until_one_varies(search, sources, list_sources(search, sources))
    return 0


cdef inline int must_draw_on(
    Search* search, const Source* searched, Py_ssize_t count
) except -1 nogil:
    """As in scikit-learn, drawing goes on while all drawn features are constant."""
    cdef const Limits* limits = &search.problem.limits
    cdef Py_ssize_t i
    if search.found:
        return False
    # Otherwise, any feature that varies would have given a cut.
    if (
        limits.min_rows_leaf > 1 or limits.min_weight_leaf > 0 or limits.monotonic != NULL
        or search.criterion.loss == POISSON
    ):
        for i in range(count):
            if source_varies(search, searched[i]):
                return False
    return True


cdef int search_until_one_varies(
    Search* search, const Source* sources, Py_ssize_t count
) except -1 nogil:
    """Search one feature after another, in the order of a random key for each.

    Few are needed as a rule, so they are put in order in batches of growing size.
    """
    cdef Source* batch = <Source*>reserve(&search.scratch.batch, count * sizeof(Source))
    cdef double low = 0, high = 4. / (count + 1)
    cdef Py_ssize_t i
    while low < 1:
        for i in range(draw_between(search, sources, count, low, high, batch)):
            search_sources(search, batch + i, 1)
            if not must_draw_on(search, batch + i, 1):
                return 0
        low, high = high, 8 * high
    return 0


cdef int search_sources(
    Search* search, const Source* sources, Py_ssize_t count
) except -1 nogil:
    cdef const Problem* problem = search.problem
    if search.node.n_rows >= problem.min_rows_histogram:
        return search_large_node(search, sources, count)
    cdef bint takes_groups = problem.limits.random_splits and not (
        problem.is_sparse or problem.codes_are_ranks or problem.criterion.loss == ABSOLUTE
    )
    cdef int32_t[GROUP] group
    cdef int32_t feature
    cdef Py_ssize_t i, size = 0
    for i in range(count):
        feature = sources[i].feature
        if sources[i].size == 0 and problem.is_sparse:
            continue
        if search.is_perfect and not wins_ties(search, feature):
            continue
        if takes_groups and problem.n_categories[feature] < 0:
            group[size] = feature
            size += 1
        else:
            search_values(search, sources[i])
        if size == GROUP:
            search_group_at_random(search, group, size)
            size = 0
    return search_group_at_random(search, group, size) if size else 0


cdef inline int search_values(Search* search, Source source) except -1 nogil:
    cdef Item* items = source.items
    cdef Py_ssize_t size = source.size, work = size
    if items == NULL:
        size = work = search.node.n_rows
        items = read_values(search, source.feature, NULL, size)
    if search.problem.n_categories[source.feature] >= 0:
        search_categories(search, source.feature, items, size)
    elif search.problem.limits.random_splits:
        search_at_random(search, source.feature, items, size)
    else:
        if source.items == NULL:
            size = drop_zeros(items, size)
        if search.node.open.lists == NULL:
            sort_values(search, items, size)
        search_sorted(search, source.feature, items, size)
    if search.found and search.best.feature == source.feature:
        search.best_source = source
    return count_work(search, work)


cdef int search_large_node(
    Search* search, const Source* sources, Py_ssize_t count
) except -1 nogil:
    cdef const Problem* problem = search.problem
    cdef Node* node = search.node
    cdef OpenNode* state = node.open
    cdef int32_t* features = <int32_t*>reserve(
        &search.scratch.features, count * sizeof(int32_t)
    )
    cdef Py_ssize_t i, n_binned = 0, n_numeric = 0
    for i in range(count):
        features[n_binned] = sources[i].feature
        n_binned += count_bins(problem, sources[i].feature) > 0
    cdef bint is_new = state.histogram == NULL
    if is_new:
        state.histogram = new_histogram(search)
    if problem.draws_few_features:
        fill_histogram(search, node, 0, node.n_rows, features, n_binned, state.histogram)
    elif is_new:
        fill_histogram(
            search, node, 0, node.n_rows, problem.binned_features, problem.n_binned,
            state.histogram,
        )

    if n_binned < count:  # features with too many categories for a code
        load_rows(search, node, 0, NULL, node.n_rows)
    for i in range(count):
        if problem.n_categories[sources[i].feature] < 0:
            features[n_numeric] = sources[i].feature
            n_numeric += 1
        elif count_bins(problem, sources[i].feature):
            search_binned_categories(search, sources[i].feature)
        else:
            search_values(search, sources[i])
    return search_histogram(search, features, n_numeric)
