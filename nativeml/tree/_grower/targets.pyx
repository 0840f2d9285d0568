"""Fits a node's `Frame` to its rows, and turns rows into statistics in that frame."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t

from nativeml._common.arithmetic cimport log, scale_to_one
from nativeml._common.buffer cimport reserve
from nativeml.tree._grower.criteria cimport score
from nativeml.tree._grower.moments cimport (
    Rows,
    mean_of,
    measure,
    target_in_frame,
    weigh_rows,
)
from nativeml.tree._grower.state cimport (
    BINARY_GINI,
    ENTROPY,
    POISSON,
    SQUARED,
    Frame,
    record_at,
    row_of,
)

# How far a node's weight or loss may fall below its frame's: 20 of the 52 bits.
cdef double WEAR = 2. ** -20
cdef double LOG_2 = 0.6931471805599453


cdef inline double grid_for(double largest_sum) noexcept nogil:
    """The finest spacing whose multiples are doubles well past `largest_sum`."""
    return 2. ** -51 / scale_to_one(largest_sum)


cdef inline double snap(double value, double grid) noexcept nogil:
    """Round to a multiple of `grid`, by adding a number with that last place."""
    cdef double shift = grid * 6755399441055744.  # 1.5 * 2**52
    return (value + shift) - shift


cdef bint set_frame(const Problem* problem, Node* node) noexcept nogil:
    """Fit the node's frame to its rows. Return False if their targets are all equal,
    as far as it needed to look.
    """
    return frame_rows(problem, &node.open.frame, weigh_rows(problem, node), NULL)


cdef bint set_frame_from(
    const Problem* problem, Node* node, double weight, const Moments* moments
) noexcept nogil:
    """As `set_frame`, for rows of one output that were measured elsewhere.

    The squared error is given per unit of weight.
    """
    cdef double scale = 1 if problem.criterion.whole_weights else scale_to_one(weight)
    cdef Rows rows = Rows(NULL, 0, node.n_rows, NULL, scale, weight * scale)
    cdef Moments known = moments[0]
    known.squared_error *= rows.weight
    return frame_rows(problem, &node.open.frame, rows, &known)


cdef bint frame_rows(
    const Problem* problem, Frame* frame, Rows rows, const Moments* known
) noexcept nogil:
    cdef Py_ssize_t output, n_outputs = problem.criterion.n_outputs
    frame.weight_scale = rows.weight_scale
    frame.weight_grid = grid_for(rows.weight)
    frame.reference_weight = rows.weight
    frame.target_scale = 1
    if problem.targets == NULL:
        return True

    cdef bint is_poisson = problem.criterion.loss == POISSON, varies = False
    cdef Moments moments
    cdef double scale, ratio, size = 0
    frame.target_scale = INFINITY
    for output in range(n_outputs):
        if known == NULL:
            moments = measure(&rows, problem.targets + output, n_outputs)
        else:
            moments = known[output]
        # Centring on one of the targets keeps whole numbers whole.
        frame.centres[output] = 0 if is_poisson else moments.typical
        if moments.lowest == moments.highest and not is_poisson:
            continue
        varies |= moments.lowest < moments.highest
        # `size` bounds the sum of targets (Poisson) or of their squares in the frame,
        # whose scale is that of the largest output so far.
        scale = scale_to_one(moments.highest / 2) if is_poisson else moments.scale
        if scale < frame.target_scale:
            ratio = scale / frame.target_scale
            size *= ratio if is_poisson else ratio * ratio
            frame.target_scale = scale
        if is_poisson:
            size += rows.weight * (mean_of(&moments) / 2 * frame.target_scale)
        else:
            ratio = frame.target_scale / scale
            size += 2 * moments.squared_error * ratio * ratio
    if not problem.criterion.whole_weights:  # the lightest rows are rounded up
        size += rows.count * n_outputs * frame.weight_grid
    frame.reference_loss = size
    if is_poisson:
        frame.amount_grid = grid_for(size)
        # |log(y)| < 64 for all y that do not round to nothing.
        frame.perfect_grid = grid_for(64 * size)
    else:
        frame.amount_grid = grid_for(sqrt(size * rows.weight))
        frame.perfect_grid = grid_for(size)
    return varies


cdef bint frame_is_worn(const Problem* problem, const Node* node) noexcept nogil:
    cdef const Criterion* criterion = &problem.criterion
    cdef const Frame* frame = &node.open.frame
    cdef const double* totals = node.open.totals
    if not criterion.whole_weights:
        if totals[criterion.weight_lane] < WEAR * frame.reference_weight:
            return True
    if problem.targets == NULL:
        return False
    # Each row's perfect score was rounded up, by less than two steps per output.
    cdef double rounding = 2 * frame.perfect_grid * totals[0] * criterion.n_outputs
    cdef double loss = totals[criterion.perfect_lane] - score(criterion, totals)
    return loss <= WEAR * frame.reference_loss + rounding


cdef double impurity_unit(const Problem* problem, const Node* node) noexcept nogil:
    """What turns a gain per unit of weight in the frame into a fall in impurity."""
    cdef const Criterion* criterion = &problem.criterion
    cdef double unit = 1. / criterion.n_outputs
    if criterion.loss == BINARY_GINI:
        return 2 * unit
    if criterion.loss == ENTROPY:
        return unit / LOG_2
    if problem.targets == NULL:
        return unit
    cdef double target_unit = 2 / node.open.frame.target_scale
    return unit * target_unit * (target_unit if criterion.loss == SQUARED else 1)


cdef int load_rows(
    Search* search, const Node* node, Py_ssize_t first, const int32_t* chosen,
    Py_ssize_t count,
) except -1 nogil:
    """Put the statistics of `count` rows in `search.lanes` and `search.slots`.

    They are the node's rows from number `first` on, or those `chosen` if not NULL.
    """
    cdef const Problem* problem = search.problem
    cdef Criterion criterion = problem.criterion
    cdef Frame frame = node.open.frame
    cdef Py_ssize_t i, k, n_outputs = criterion.n_outputs, n_dense = criterion.n_dense
    cdef double* lanes = <double*>reserve(
        &search.scratch.lanes, count * n_dense * sizeof(double)
    )
    cdef int32_t* slots = <int32_t*>reserve(
        &search.scratch.slots, count * (1 + criterion.n_hot) * sizeof(int32_t)
    )
    search.lanes = lanes
    search.slots = slots

    # Short separate loops let the processor overlap many cache misses.
    cdef int32_t* rows = slots + count * criterion.n_hot
    cdef const uint8_t* records = record_at(problem, node.start + first)
    cdef Py_ssize_t record_size = problem.record_size
    for i in range(count):
        rows[i] = row_of(records + (i if chosen == NULL else chosen[i]) * record_size)
        lanes[i * n_dense] = 1
    if problem.weights != NULL:
        for i in range(count):
            lanes[i * n_dense + 1] = max(
                snap(problem.weights[rows[i]] * frame.weight_scale, frame.weight_grid),
                frame.weight_grid,
            )
    cdef const double* weights = lanes + criterion.weight_lane
    cdef double* amounts
    cdef double* perfect = lanes + criterion.perfect_lane
    for k in range(n_outputs):
        amounts = lanes + criterion.first_slot + k
        if criterion.n_hot:
            for i in range(count):
                slots[i * n_outputs + k] = (
                    criterion.class_slots[k] + problem.labels[rows[i] * n_outputs + k]
                )
        elif criterion.loss == BINARY_GINI:
            for i in range(count):
                amounts[i * n_dense] = (
                    weights[i * n_dense] * problem.labels[rows[i] * n_outputs + k]
                )
        else:
            for i in range(count):
                amounts[i * n_dense] = problem.targets[rows[i] * n_outputs + k]
    if criterion.perfect_lane == 0:
        return 0

    for i in range(count):
        perfect[i * n_dense] = 0
    for k in range(n_outputs):
        amounts = lanes + criterion.first_slot + k
        if criterion.loss == BINARY_GINI:
            for i in range(count):
                perfect[i * n_dense] += amounts[i * n_dense]
        elif criterion.loss != POISSON and problem.weights == NULL:
            for i in range(count):
                frame_target(
                    &frame, k, False, 1, amounts + i * n_dense, perfect + i * n_dense
                )
        else:
            for i in range(count):
                frame_target(
                    &frame, k, criterion.loss == POISSON, weights[i * n_dense],
                    amounts + i * n_dense, perfect + i * n_dense,
                )
    return 0


cdef inline void frame_target(
    const Frame* frame, Py_ssize_t output, bint is_poisson, double weight, double* slot,
    double* perfect,
) noexcept nogil:
    """Turn the target in `slot` into the row's amount, and add to its perfect score."""
    # Snapping the target first makes a whole weight equal to repeated rows.
    cdef double amount = snap(
        target_in_frame(slot[0], frame.centres[output], frame.target_scale),
        frame.amount_grid,
    )
    amount = snap(weight * amount, frame.amount_grid)
    if is_poisson and slot[0] > 0:
        amount = max(amount, frame.amount_grid)
    slot[0] = amount
    cdef double factor = log(amount / weight) if is_poisson else amount / weight
    # Rounded up, so that bounds stay bounds.
    perfect[0] += snap(amount * factor, frame.perfect_grid) + frame.perfect_grid
