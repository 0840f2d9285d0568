"""A screen follows rows across a cut, and tells cheaply whether the cut could be the
best. Only those cuts have their gain computed. Passing a cut is always safe.
"""

from libc.math cimport INFINITY

from nativeml.tree._grower.criteria cimport weight_xlogx
from nativeml.tree._grower.medians cimport absolute_gain, add_to_medians
from nativeml.tree._grower.state cimport Criterion, Search
from nativeml.tree._grower.targets cimport add_row


cdef struct MeanScreen:
    # One slot: squared error, or Gini with two classes.
    double weight
    double amount
    double total_amount
    double perfect  # lane 0, the count, stands in where there is no such lane

cdef struct GiniScreen:
    # Sums over the classes of side * side, side * node and node * node.
    double weight
    double side_side
    double side_node
    double node_node

cdef struct EntropyScreen:
    double weight
    double class_terms  # xlogx of each class on each side

cdef struct CountScreen:
    # Poisson with one output.
    double weight
    double amount
    double total_amount
    double perfect
    double mean

cdef struct MedianScreen:
    double weight
    double ceiling  # on the gain, since it was last computed

cdef struct TwoClassScreen:
    # Entropy, which is then the Poisson deviance of each class's weight.
    double weight
    double amount  # the second class's weight
    double total_amount
    double mean

cdef struct MeansScreen:
    # Several outputs of squared error, or of Gini with two classes.
    double weight
    double imbalance

cdef struct NoScreen:
    double weight

ctypedef fused Screen:
    MeanScreen
    GiniScreen
    EntropyScreen
    CountScreen
    MedianScreen
    TwoClassScreen
    MeansScreen
    NoScreen


cdef inline void start(Screen* screen, const Search* search) noexcept nogil:
    cdef const Criterion* criterion = search.criterion
    cdef const double* side = search.side
    cdef const double* totals = search.totals
    cdef Py_ssize_t i, k, first = criterion.first_slot
    screen.weight = side[criterion.weight_lane]
    if Screen is MedianScreen:
        screen.ceiling = INFINITY
    if Screen is CountScreen:
        screen.mean = totals[first] / totals[criterion.weight_lane]
    if Screen is MeanScreen or Screen is CountScreen:
        screen.amount = side[first]
        screen.total_amount = totals[first]
        screen.perfect = side[criterion.perfect_lane]
    elif Screen is TwoClassScreen:
        screen.amount, screen.total_amount = side[first + 1], totals[first + 1]
        screen.mean = totals[first + 1] / totals[criterion.weight_lane]
    elif Screen is GiniScreen:
        screen.side_side = screen.side_node = screen.node_node = 0
        for i in range(search.n_present):
            k = search.present[i]
            screen.side_side += side[k] * side[k]
            screen.side_node += side[k] * totals[k]
            screen.node_node += totals[k] * totals[k]
    elif Screen is EntropyScreen:
        screen.class_terms = 0
        for i in range(search.n_present):
            k = search.present[i]
            screen.class_terms += class_term(criterion, side[k], totals[k])


cdef inline double class_term(
    const Criterion* criterion, double on_side, double total
) noexcept nogil:
    return weight_xlogx(criterion, on_side) + weight_xlogx(criterion, total - on_side)


cdef inline void move(
    Screen* screen, Search* search, const Criterion* criterion, Py_ssize_t row
) noexcept nogil:
    """Move a row to the side. `sync` completes what this leaves in the screen."""
    cdef const double* lanes = search.lanes + row * criterion.n_dense
    cdef double weight = lanes[criterion.weight_lane], before, other, amount
    cdef Py_ssize_t k, slot
    screen.weight += weight
    if Screen is MeanScreen or Screen is CountScreen:
        screen.amount += lanes[criterion.first_slot]
        screen.perfect += lanes[criterion.perfect_lane]
    elif Screen is TwoClassScreen:
        screen.amount += weight * (search.slots[row] - criterion.first_slot)
    elif Screen is MeansScreen:
        other = search.totals[criterion.weight_lane] - screen.weight
        screen.imbalance = 0
        for k in range(criterion.first_slot, criterion.perfect_lane):
            amount = search.side[k] + lanes[k]
            search.side[k] = amount
            amount = amount * other - (search.totals[k] - amount) * screen.weight
            screen.imbalance += amount * amount
        search.side[criterion.perfect_lane] += lanes[criterion.perfect_lane]
    elif Screen is MedianScreen:
        add_row(search, row, search.side)
        screen.ceiling += add_to_medians(search, row)
    elif Screen is NoScreen:
        add_row(search, row, search.side)
    else:
        for k in range(criterion.n_hot):
            slot = search.slots[row * criterion.n_hot + k]
            before = search.side[slot]
            search.side[slot] = before + weight
            if Screen is GiniScreen:
                screen.side_side += weight * (2 * before + weight)
                screen.side_node += weight * search.totals[slot]
            else:
                screen.class_terms += (
                    class_term(criterion, before + weight, search.totals[slot])
                    - class_term(criterion, before, search.totals[slot])
                )


cdef inline double least_spread(double near, double far, double excess) noexcept nogil:
    """A side whose sum is d over the expected e has a deviance of at most
    d**2 / (2e + min(d, 0)). Return c such that both sides have at most excess**2 / c.
    """
    near += min(near, near + excess)
    far += min(far, far - excess)
    return near * far / (near + far)


cdef inline bint could_win(
    Screen* screen, const Search* search, const Criterion* criterion,
    double total, double floor,
) noexcept nogil:
    cdef double weight = screen.weight, other = total - weight, imbalance
    cdef double ones, zeros
    if Screen is MeanScreen:
        imbalance = (
            screen.amount * other - (screen.total_amount - screen.amount) * weight
        )
        return imbalance * imbalance >= floor * total * weight * other
    elif Screen is GiniScreen:
        # The terms cancel, so the first is raised by more than their rounding errors.
        return (
            total * total * 1.000000001 * screen.side_side
            + weight * (weight * screen.node_node - 2 * total * screen.side_node)
        ) >= floor * total * weight * other
    elif Screen is EntropyScreen:
        return (
            screen.class_terms - criterion.n_hot * class_term(criterion, weight, total)
            >= floor + search.parent_score
        )
    elif Screen is MeansScreen:
        return screen.imbalance >= floor * total * weight * other
    elif Screen is CountScreen or Screen is TwoClassScreen:
        imbalance = screen.amount - screen.mean * weight
        ones = least_spread(screen.mean * weight, screen.mean * other, imbalance)
        if Screen is CountScreen:
            return imbalance * imbalance >= floor * ones
        else:
            zeros = least_spread(
                (1 - screen.mean) * weight, (1 - screen.mean) * other, -imbalance
            )
            return imbalance * imbalance * (ones + zeros) >= floor * ones * zeros
    elif Screen is MedianScreen:
        if screen.ceiling >= floor:
            screen.ceiling = absolute_gain(search)
        return screen.ceiling >= floor
    else:
        return True


cdef inline void sync(const Screen* screen, Search* search) noexcept nogil:
    search.side[search.criterion.weight_lane] = screen.weight
    if Screen is MeanScreen or Screen is CountScreen:
        search.side[search.criterion.first_slot] = screen.amount
        search.side[search.criterion.perfect_lane] = screen.perfect
    elif Screen is TwoClassScreen:
        search.side[search.criterion.first_slot] = screen.weight - screen.amount
        search.side[search.criterion.first_slot + 1] = screen.amount
