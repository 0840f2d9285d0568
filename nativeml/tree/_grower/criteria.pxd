"""Each criterion's gain from a cut, and its bound on the gain of unseen cuts.

A side's score is minus its loss, up to a sum over its rows that no cut changes. The
gain of a cut is the score of its two sides less the score of the node.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t

from nativeml._common.arithmetic cimport log, xlogx
from nativeml.tree._grower.state cimport (
    BINARY_GINI,
    ENTROPY,
    GINI,
    POISSON,
    Criterion,
    Search,
)


cdef enum:
    XLOGX_TABLE_SIZE = 4096


cdef inline double weight_xlogx(const Criterion* criterion, double x) noexcept nogil:
    if criterion.whole_weights and x < XLOGX_TABLE_SIZE:
        return criterion.xlogx_table[<Py_ssize_t>x]
    return xlogx(x)


cdef inline double score(
    const Criterion* criterion, const double* statistics
) noexcept nogil:
    cdef const double* slots = statistics + criterion.first_slot
    cdef double weight = statistics[criterion.weight_lane], total = 0
    cdef Py_ssize_t k
    if weight == 0:
        return 0
    if criterion.loss == ENTROPY:
        for k in range(criterion.n_slots):
            total += weight_xlogx(criterion, slots[k])
        return total - criterion.n_outputs * weight_xlogx(criterion, weight)
    if criterion.loss == POISSON:
        for k in range(criterion.n_slots):
            total += slots[k] * log(slots[k] / weight)
        return total
    for k in range(criterion.n_slots):
        total += slots[k] * slots[k]
    return total / weight


cdef inline double half_deviance(double excess) noexcept nogil:
    """Of a count of ``1 + excess`` where 1 is expected."""
    cdef double t = excess
    if fabs(t) > 0.01:
        return xlogx(max(1 + t, 0.)) - t
    # The terms above would cancel; this is their series.
    return t * t * (
        1. / 2 - t * (1. / 6 - t * (1. / 12 - t * (1. / 20 - t * (1. / 30 - t / 42))))
    )


cdef inline double gain(const Search* search, const double* side) noexcept nogil:
    """The gain of parting `side` from the rest of the node; neither is empty.

    It is the same to the bit for either side. It is negative for a forbidden cut.
    Absolute error is not a function of sums: see medians.pyx.
    """
    cdef const Criterion* criterion = search.criterion
    cdef const double* totals = search.totals
    cdef Py_ssize_t i, k, first = criterion.first_slot, last = first + criterion.n_slots
    cdef double weight = side[criterion.weight_lane]
    cdef double other_weight = totals[criterion.weight_lane] - weight
    cdef double other, imbalance, total = 0

    if criterion.loss == ENTROPY:
        other = 0
        for i in range(search.n_present):
            k = search.present[i]
            total += weight_xlogx(criterion, side[k])
            other += weight_xlogx(criterion, totals[k] - side[k])
        total -= criterion.n_outputs * weight_xlogx(criterion, weight)
        total += other - criterion.n_outputs * weight_xlogx(criterion, other_weight)
        return max(total - search.parent_score, 0.)

    if criterion.loss == POISSON:
        for k in range(first, last):
            if totals[k] == 0:
                continue
            other = totals[k] - side[k]
            # Predicting zero would make the deviance of a positive count infinite.
            if side[k] == 0 or other == 0:
                return -1
            imbalance = (side[k] * other_weight - other * weight) / totals[k]
            total += totals[k] / totals[criterion.weight_lane] * (
                weight * half_deviance(imbalance / weight)
                + other_weight * half_deviance(-imbalance / other_weight)
            )
        return total

    # The weighted distance between the two means: unlike a difference of scores, it
    # stays accurate when the gain is tiny.
    for i in range(search.n_present if criterion.n_hot else criterion.n_slots):
        k = search.present[i] if criterion.n_hot else first + i
        imbalance = side[k] * other_weight - (totals[k] - side[k]) * weight
        total += imbalance * imbalance
    return total / (weight * other_weight * totals[criterion.weight_lane])


cdef inline double bound(
    const Search* search, const double* left, const double* inside, const double* right
) noexcept nogil:
    """The most that a cut can gain, however it shares out the rows `inside`.

    Rows that join a side add to its loss, so the cut's loss is at least that of `left`
    and `right` alone, plus whatever each criterion can prove of the rows inside.
    """
    cdef const Criterion* criterion = search.criterion
    cdef double least_loss, perfect_score
    if criterion.loss == BINARY_GINI and criterion.n_outputs == 1:
        return corner_bound(search, left, inside)
    if criterion.loss == ENTROPY:
        perfect_score = 0
        least_loss = least_entropy(criterion, left, inside, right)
    elif criterion.loss == GINI:
        perfect_score = criterion.n_outputs * inside[criterion.weight_lane]
        least_loss = least_gini(criterion, left, inside, right)
    elif criterion.loss == POISSON:
        perfect_score = inside[criterion.perfect_lane]
        least_loss = least_deviance(criterion, left, inside, right)
    else:
        perfect_score = inside[criterion.perfect_lane]
        least_loss = least_squared_error(criterion, left, inside, right)
    return (
        score(criterion, left) + score(criterion, right) + perfect_score - least_loss
        - search.parent_score
    )


cdef inline double corner_bound(
    const Search* search, const double* left, const double* inside
) noexcept nogil:
    """The gain is convex in the class weights of a side, so it peaks at a corner: one
    class goes wholly left and the other right. The other corners are the bin's edges.
    """
    cdef Py_ssize_t lane = search.criterion.weight_lane, slot = lane + 1
    cdef double total_weight = search.totals[lane], total_ones = search.totals[slot]
    return max(
        binary_gain(
            left[lane] + inside[slot], left[slot] + inside[slot],
            total_weight, total_ones,
        ),
        binary_gain(
            left[lane] + inside[lane] - inside[slot], left[slot],
            total_weight, total_ones,
        ),
    )


cdef inline double binary_gain(
    double weight, double ones, double total_weight, double total_ones
) noexcept nogil:
    cdef double other_weight = total_weight - weight
    cdef double imbalance = ones * other_weight - (total_ones - ones) * weight
    cdef double spread = weight * other_weight * total_weight
    return imbalance * imbalance / spread if spread > 0 else 0


cdef inline double least_gini(
    const Criterion* criterion,
    const double* left,
    const double* inside,
    const double* right,
) noexcept nogil:
    """Rows of weight v that join a side of weight w add at least w / (w + v) times
    their squared distances from its mean; here a row is a one-hot vector.
    """
    cdef Py_ssize_t output, k, lane = criterion.weight_lane
    cdef const int32_t* class_slots = criterion.class_slots
    cdef double left_norm, right_norm, total = 0
    if left[lane] == 0 or right[lane] == 0:
        return 0
    cdef double left_unit = 1 / left[lane], right_unit = 1 / right[lane]
    cdef double left_share = left[lane] / (left[lane] + inside[lane])
    cdef double right_share = right[lane] / (right[lane] + inside[lane])
    for output in range(criterion.n_outputs):
        left_norm = right_norm = 0
        for k in range(class_slots[output], class_slots[output + 1]):
            left_norm += left[k] * left[k]
            right_norm += right[k] * right[k]
        left_norm = 1 + left_norm * left_unit * left_unit
        right_norm = 1 + right_norm * right_unit * right_unit
        for k in range(class_slots[output], class_slots[output + 1]):
            total += inside[k] * min(
                left_share * (left_norm - 2 * left[k] * left_unit),
                right_share * (right_norm - 2 * right[k] * right_unit),
            )
    return total


cdef inline double least_squared_error(
    const Criterion* criterion,
    const double* left,
    const double* inside,
    const double* right,
) noexcept nogil:
    """As for Gini. A row at distance r from the point between the two means is at least
    r - d from the nearer, where d is half their distance; and the sum of (r - d)**2 is
    least when every r is the same.
    """
    cdef Py_ssize_t k, lane = criterion.weight_lane
    cdef double left_mean, right_mean, middle, reach, gap = 0
    if left[lane] == 0 or right[lane] == 0:
        return 0
    cdef double left_unit = 1 / left[lane], right_unit = 1 / right[lane]
    cdef double spread = inside[criterion.perfect_lane]
    for k in range(criterion.first_slot, criterion.first_slot + criterion.n_slots):
        left_mean = left[k] * left_unit
        right_mean = right[k] * right_unit
        middle = (left_mean + right_mean) / 2
        spread += middle * (middle * inside[lane] - 2 * inside[k])
        gap += (left_mean - middle) * (left_mean - middle)
    reach = max(sqrt(max(spread, 0.)) - sqrt(gap * inside[lane]), 0.)
    return reach * reach / (1 + inside[lane] * max(left_unit, right_unit))


cdef inline double least_entropy(
    const Criterion* criterion,
    const double* left,
    const double* inside,
    const double* right,
) noexcept nogil:
    """A row adds minus the log of its class's share, which is greatest if the rows
    inside of that class join the side and no others do.
    """
    cdef Py_ssize_t k, lane = criterion.weight_lane
    cdef double total = 0
    for k in range(criterion.first_slot, criterion.first_slot + criterion.n_slots):
        if inside[k] > 0:
            total -= inside[k] * log(max(
                (left[k] + inside[k]) / (left[lane] + inside[k]),
                (right[k] + inside[k]) / (right[lane] + inside[k]),
            ))
    return total


cdef inline double least_deviance(
    const Criterion* criterion,
    const double* left,
    const double* inside,
    const double* right,
) noexcept nogil:
    """Whichever rows join them, the means of both sides stay in a range that the sums
    give. So a row with target y scores y log(mean) - mean + y no higher than with the
    top of that range in the logarithm and its bottom in the second term.
    """
    cdef Py_ssize_t k, lane = criterion.weight_lane
    cdef double highest, lowest, total = inside[criterion.perfect_lane]
    if left[lane] == 0 or right[lane] == 0:
        return 0
    for k in range(criterion.first_slot, criterion.first_slot + criterion.n_slots):
        highest = max(
            (left[k] + inside[k]) / left[lane], (right[k] + inside[k]) / right[lane]
        )
        lowest = min(
            left[k] / (left[lane] + inside[lane]),
            right[k] / (right[lane] + inside[lane]),
        )
        total -= inside[k] * (log(highest) + 1) - inside[lane] * lowest
    return max(total, 0.)
