"""The life of a node: it is opened, then split in two or made a leaf."""

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from nativeml._common.arithmetic cimport random_bits
from nativeml._common.buffer cimport allocate, duplicate, reserve
from nativeml.tree._grower.histogram cimport (
    add_histogram,
    count_entries,
    discard_histogram,
    fill_histogram,
    new_histogram,
)
from nativeml.tree._grower.lists cimport split_lists
from nativeml.tree._grower.medians cimport describe_by_median
from nativeml.tree._grower.moments cimport describe_leaf
from nativeml.tree._grower.partition cimport mark_branches, move_records, record_test
from nativeml.tree._grower.pool cimport close_node, new_node
from nativeml.tree._grower.splitter cimport find_split
from nativeml.tree._grower.state cimport (
    ABSOLUTE,
    Criterion,
    Limits,
    OpenNode,
    larger_child,
    smaller_child,
)
from nativeml.tree._grower.targets cimport (
    add_row,
    frame_is_worn,
    impurity_unit,
    load_rows,
    set_frame,
)

cdef enum:
    TILE = 1024


cdef int open_node(const Problem* problem, Node* node) except -1 nogil:
    cdef Py_ssize_t width = problem.criterion.width
    cdef OpenNode* state = <OpenNode*>allocate(
        sizeof(OpenNode) + (width + problem.criterion.n_outputs) * sizeof(double)
    )
    memset(state, 0, sizeof(OpenNode))
    state.totals = <double*>(state + 1)
    state.frame.centres = state.totals + width
    node.open = state
    return 0


cdef inline void finish(Search* search, Node* node) noexcept nogil:
    if node.open != NULL:
        discard_histogram(search, node.open.histogram)
        node.open.histogram = NULL
        close_node(node)


cdef int make_leaf(Search* search, Node* node) except -1 nogil:
    """This also undoes a split."""
    finish(search, node)
    node.left = node.right = NULL
    node.n_categories = 0
    return describe(search, node)


cdef int describe(Search* search, Node* node) except -1 nogil:
    describe_leaf(search.problem, node)
    if search.criterion.loss == ABSOLUTE:
        describe_by_median(search, node)
    return 0


cdef int sum_rows(Search* search, Node* node) except -1 nogil:
    cdef Py_ssize_t i, count, first = 0
    memset(node.open.totals, 0, search.criterion.width * sizeof(double))
    while first < node.n_rows:
        count = min(node.n_rows - first, <Py_ssize_t>TILE)
        load_rows(search, node, first, NULL, count)
        for i in range(count):
            add_row(search, i, node.open.totals)
        first += count
    return 0


cdef bint is_splittable(const Problem* problem, const Node* node) noexcept nogil:
    """By its size, depth and classes. `set_frame` finds equal regression targets."""
    cdef const Criterion* criterion = &problem.criterion
    cdef const double* totals = node.open.totals
    cdef double weight = totals[criterion.weight_lane]
    cdef Py_ssize_t k
    if (
        node.n_rows < problem.limits.min_rows_split
        or node.open.depth >= problem.limits.max_depth
    ):
        return False
    if problem.labels == NULL:
        return True
    for k in range(criterion.first_slot, criterion.first_slot + criterion.n_slots):
        if 0 < totals[k] < weight:
            return True
    return False


cdef bint gains_enough(Search* search) noexcept nogil:
    cdef const Limits* limits = &search.problem.limits
    cdef Node* node = search.node
    cdef double weight = search.totals[search.criterion.weight_lane]
    node.weight = weight / node.open.frame.weight_scale
    node.gain = 0
    if search.best_gain > 0:
        node.gain = search.best_gain / weight * impurity_unit(search.problem, node)
    # A gain equal to a limit passes, even if it was rounded down.
    cdef double gain = node.gain * (1 + 2. ** -40)
    return gain >= limits.min_info_gain and gain * node.weight >= limits.min_decrease


cdef int create_children(Search* search, Node* node) except -1 nogil:
    """Divide the node's rows between two new nodes, as the best split does."""
    cdef Py_ssize_t n_left = <Py_ssize_t>search.best_left[0]
    node.left = new_node(search.pool, node.start, n_left)
    node.right = new_node(search.pool, node.start + n_left, node.n_rows - n_left)
    return 0


cdef int expand(Search* search, Node* node) except -1 nogil:
    """Make an open node a leaf, or split it. Children that may be split are open."""
    cdef const Problem* problem = search.problem
    find_split(search, node)
    if not (search.found and gains_enough(search)):
        return make_leaf(search, node)
    record_test(search)
    mark_branches(search)
    if search.criterion.loss == ABSOLUTE:  # medians cannot be merged later
        describe(search, node)

    create_children(search, node)
    cdef uint32_t* new_rows = NULL
    if node.open.lists != NULL:
        new_rows = <uint32_t*>reserve(
            &search.scratch.new_rows, node.n_rows * sizeof(uint32_t)
        )
    move_records(search, new_rows)

    cdef Node* small = smaller_child(node)
    cdef Node* large = larger_child(node)
    cdef bint small_inherits = start_child(search, small)
    cdef bint large_inherits = start_child(search, large)
    if new_rows != NULL and (small.open != NULL or large.open != NULL):
        split_lists(search, new_rows)
    elif large_inherits and not problem.draws_few_features:
        split_histogram(search, small_inherits)
    finish(search, node)
    return 0


cdef int open_child(Search* search, Node* child) except -1 nogil:
    """Hand down all that a child gets from its parent and the cut. Reads no rows."""
    cdef const Problem* problem = search.problem
    cdef const Node* parent = search.node
    cdef bint is_left = child == parent.left
    cdef Py_ssize_t k
    child.lowest, child.highest = parent.lowest, parent.highest
    if problem.limits.monotonic != NULL and problem.limits.monotonic[parent.feature]:
        if is_left == (problem.limits.monotonic[parent.feature] > 0):
            child.highest = search.best_middle
        else:
            child.lowest = search.best_middle

    open_node(problem, child)
    cdef OpenNode* state = child.open
    cdef double* centres = state.frame.centres
    state.frame = parent.open.frame
    state.frame.centres = <double*>memcpy(
        centres, state.frame.centres, problem.criterion.n_outputs * sizeof(double)
    )
    state.depth = parent.open.depth + 1
    state.seed = random_bits(parent.open.seed, problem.n_features + is_left)
    for k in range(problem.criterion.width):
        state.totals[k] = search.best_left[k]
        if not is_left:
            state.totals[k] = search.totals[k] - search.best_left[k]
    return 0


cdef int start_child(Search* search, Node* child) except -1 nogil:
    """Open the child or make it a leaf. Return whether it can use a histogram that is
    in its parent's frame.
    """
    cdef const Problem* problem = search.problem
    open_child(search, child)
    if not is_splittable(problem, child):
        return make_leaf(search, child)
    cdef bint is_worn = frame_is_worn(problem, child)
    if is_worn:
        if not set_frame(problem, child):
            return make_leaf(search, child)
        sum_rows(search, child)
    if child.n_rows < problem.min_rows_histogram:
        return False
    child.open.is_uniform = <uint8_t*>duplicate(
        search.node.open.is_uniform, count_entries(problem)
    )
    return not is_worn


cdef int split_histogram(Search* search, bint small_inherits) except -1 nogil:
    """Sum the smaller child's rows, and get the larger child by subtraction."""
    cdef const Problem* problem = search.problem
    cdef Node* node = search.node
    cdef Node* small = smaller_child(node)
    cdef OpenNode* large = larger_child(node).open
    # Swapped into place afterwards, so that a node owns each at all times.
    large.histogram = new_histogram(search)
    fill_histogram(
        search, node, small.start - node.start, small.n_rows, problem.binned_features,
        problem.n_binned, large.histogram,
    )
    add_histogram(problem, node.open.histogram, large.histogram, -1)
    large.histogram, node.open.histogram = node.open.histogram, large.histogram
    if small_inherits:
        small.open.histogram, node.open.histogram = node.open.histogram, NULL
    return 0
