"""Absolute error, in O(log n) a row whatever the weights.

Per output, a complete binary tree over the node's targets in ascending order sums the
weights and weighted targets of the rows on one side of the cut. A second tree sums all
rows, so the other side is their difference. One descent finds a side's median and
what lies below it.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from nativeml._common.arithmetic cimport scale_to_one
from nativeml._common.buffer cimport reserve
from nativeml._common.sort cimport sort_items
from nativeml.tree._grower.moments cimport target_in_frame
from nativeml.tree._grower.state cimport Problem, record_at, row_of, value_of


cdef struct Sums:
    # In steps of the frame's grids: choosing between integers needs no branch.
    int64_t weight  # doubled, so that half of it is whole
    int64_t amount


cdef struct Tree:
    # Cell 1 is the root, cell i has children 2i and 2i + 1, and the leaves follow
    # from `n_leaves` on.
    Py_ssize_t n_leaves
    Sums* side
    Sums* whole
    double* medians  # per leaf, its amount over its weight
    double lowest
    double highest
    Item* targets  # ascending
    int32_t* leaf_of_row


cdef inline Tree* trees_of(const Search* search) noexcept nogil:
    return <Tree*>search.scratch.rank_trees.data


cdef int sort_targets(
    Search* search, const Node* node, Py_ssize_t output, Item* items_out
) except -1 nogil:
    cdef const Problem* problem = search.problem
    cdef Py_ssize_t i, row
    for i in range(node.n_rows):
        row = row_of(record_at(problem, node.start + i))
        items_out[i].value = problem.targets[row * problem.criterion.n_outputs + output]
        items_out[i].row = <int32_t>i
    sort_items(
        items_out, node.n_rows,
        <Item*>reserve(&search.scratch.sorting, node.n_rows * sizeof(Item)),
    )
    return 0


cdef int rank_targets(Search* search) except -1 nogil:
    """Build the trees of the node, whose rows are loaded, and set its score."""
    cdef Py_ssize_t n_rows = search.node.n_rows, n_leaves = 2
    cdef Py_ssize_t i, output, n_outputs = search.criterion.n_outputs
    while n_leaves < n_rows:
        n_leaves *= 2
    cdef size_t size = n_leaves * (
        4 * sizeof(Sums) + sizeof(double) + sizeof(Item) + sizeof(int32_t)
    )
    cdef char* memory = <char*>reserve(&search.scratch.ranks, n_outputs * size)
    cdef Tree* trees = <Tree*>reserve(
        &search.scratch.rank_trees, n_outputs * sizeof(Tree)
    )
    cdef Tree* tree
    cdef const double* lanes
    cdef Sums* leaf
    cdef double per_weight = 2 / search.node.open.frame.weight_grid
    cdef double per_amount = 1 / search.node.open.frame.amount_grid
    search.parent_score = 0
    for output in range(n_outputs):
        tree = trees + output
        tree.n_leaves = n_leaves
        tree.side = <Sums*>(memory + output * size)
        tree.whole = tree.side + 2 * n_leaves
        tree.medians = <double*>(tree.whole + 2 * n_leaves)
        tree.targets = <Item*>(tree.medians + n_leaves)
        tree.leaf_of_row = <int32_t*>(tree.targets + n_leaves)
        memset(tree.side, 0, 4 * n_leaves * sizeof(Sums))
        sort_targets(search, search.node, output, tree.targets)
        tree.lowest, tree.highest = INFINITY, -INFINITY
        for i in range(n_rows):
            lanes = search.lanes + tree.targets[i].row * search.criterion.n_dense
            leaf = tree.whole + n_leaves + i
            leaf.weight = <int64_t>(lanes[search.criterion.weight_lane] * per_weight)
            leaf.amount = <int64_t>(
                lanes[search.criterion.first_slot + output] * per_amount
            )
            tree.medians[i] = <double>leaf.amount / leaf.weight
            tree.lowest = min(tree.lowest, tree.medians[i])
            tree.highest = max(tree.highest, tree.medians[i])
            tree.leaf_of_row[tree.targets[i].row] = <int32_t>i
        for i in range(n_leaves - 1, 0, -1):
            tree.whole[i].weight = (
                tree.whole[2 * i].weight + tree.whole[2 * i + 1].weight
            )
            tree.whole[i].amount = (
                tree.whole[2 * i].amount + tree.whole[2 * i + 1].amount
            )
        search.parent_score -= both_losses(tree)
    return 0


cdef const Item* sorted_targets(const Search* search) noexcept nogil:
    """The first output's."""
    return trees_of(search).targets


cdef double add_to_medians(Search* search, Py_ssize_t row) noexcept nogil:
    """Return the most by which that can raise the gain: the other side's loss falls by
    no more than the row's distance from its new median.
    """
    cdef const Tree* tree
    cdef Py_ssize_t output, cell
    cdef int64_t weight, amount
    cdef double reach = 0
    for output in range(search.criterion.n_outputs):
        tree = trees_of(search) + output
        cell = tree.n_leaves + tree.leaf_of_row[row]
        weight = tree.whole[cell].weight
        amount = tree.whole[cell].amount
        reach += max(amount - weight * tree.lowest, weight * tree.highest - amount)
        while cell:
            tree.side[cell].weight += weight
            tree.side[cell].amount += amount
            cell >>= 1
    return reach * search.node.open.frame.amount_grid


cdef void empty_medians(Search* search) noexcept nogil:
    cdef Py_ssize_t output
    for output in range(search.criterion.n_outputs):
        empty_below(trees_of(search) + output, 1)


cdef void empty_below(Tree* tree, Py_ssize_t cell) noexcept nogil:
    """Takes time in proportion to the rows on the side, which may be few."""
    if tree.side[cell].weight == 0:
        return
    if cell == 1 and tree.side[1].weight > tree.whole[1].weight >> 6:
        memset(tree.side, 0, 2 * tree.n_leaves * sizeof(Sums))
        return
    tree.side[cell] = Sums(0, 0)
    if cell < tree.n_leaves:
        empty_below(tree, 2 * cell)
        empty_below(tree, 2 * cell + 1)


cdef struct Descent:
    Py_ssize_t cell
    int64_t weight_to_go  # from the cell's first leaf to half the side's weight
    int64_t amount_below


cdef inline void descend(Descent* descent, int64_t weight, int64_t amount) noexcept nogil:
    """Step to a child, given the sums of the left one. Branch-free: it is a toss-up."""
    cdef int64_t if_right = (weight - descent.weight_to_go) >> 63
    descent.cell = 2 * descent.cell - if_right
    descent.weight_to_go -= weight & if_right
    descent.amount_below += amount & if_right


cdef inline double loss_at(
    const Tree* tree, const Descent* descent, int64_t amount
) noexcept nogil:
    cdef double median = tree.medians[descent.cell - tree.n_leaves]
    return amount - 2 * (descent.amount_below + median * descent.weight_to_go)


cdef inline double both_losses(const Tree* tree) noexcept nogil:
    cdef const Sums* side = tree.side
    cdef const Sums* whole = tree.whole
    cdef Descent one = Descent(1, side[1].weight >> 1, 0)
    cdef Descent other = Descent(1, (whole[1].weight - side[1].weight) >> 1, 0)
    cdef Py_ssize_t cell
    while one.cell < tree.n_leaves:
        descend(&one, side[2 * one.cell].weight, side[2 * one.cell].amount)
        cell = 2 * other.cell
        descend(
            &other,
            whole[cell].weight - side[cell].weight,
            whole[cell].amount - side[cell].amount,
        )
    return (
        loss_at(tree, &one, side[1].amount)
        + loss_at(tree, &other, whole[1].amount - side[1].amount)
    )


cdef double absolute_gain(const Search* search) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t output
    for output in range(search.criterion.n_outputs):
        total -= both_losses(trees_of(search) + output)
    return max(total - search.parent_score, 0.) * search.node.open.frame.amount_grid


cdef double side_median(const Search* search, bint is_other) noexcept nogil:
    """The first output's median on the side, or on the other side."""
    cdef const Tree* tree = trees_of(search)
    cdef Py_ssize_t cell, upwards
    cdef int64_t weight, to_go
    cdef double median = 0
    # The mean of the lowest and the highest median.
    for upwards in range(2):
        cell = 1
        to_go = weight_in(tree, cell, is_other) >> 1
        while cell < tree.n_leaves:
            cell = 2 * cell + 1 - upwards
            weight = weight_in(tree, cell, is_other)
            if weight < to_go:
                to_go -= weight
                cell ^= 1
        median += tree.targets[cell - tree.n_leaves].value / 2
    return median


cdef inline int64_t weight_in(
    const Tree* tree, Py_ssize_t cell, bint is_other
) noexcept nogil:
    cdef int64_t weight = tree.side[cell].weight
    return tree.whole[cell].weight - weight if is_other else weight


cdef int describe_by_median(Search* search, Node* node) except -1 nogil:
    """Set the value and impurity of a node whose weight is known."""
    cdef const Problem* problem = search.problem
    cdef Py_ssize_t i, output, n_outputs = problem.criterion.n_outputs
    cdef Item* items = <Item*>reserve(&search.scratch.items, node.n_rows * sizeof(Item))
    cdef double below, median, half_error = 0, scale = scale_to_one(node.weight)
    cdef double tie = 0 if problem.criterion.whole_weights else node.weight * 2. ** -48
    for output in range(n_outputs):
        sort_targets(search, node, output, items)
        i = 0
        below = weight_of(problem, node, items[0].row)
        while below < node.weight - below - tie:
            i += 1
            below += weight_of(problem, node, items[i].row)
        median = items[i].value
        if below <= node.weight - below + tie and i + 1 < node.n_rows:
            median += target_in_frame(items[i + 1].value, median, 1)
        value_of(node)[output] = median
        for i in range(node.n_rows):
            half_error += weight_of(problem, node, items[i].row) * scale * fabs(
                target_in_frame(items[i].value, median, 1)
            )
    node.impurity = half_error / (node.weight * scale) * 2 / n_outputs
    return 0


cdef inline double weight_of(
    const Problem* problem, const Node* node, Py_ssize_t row
) noexcept nogil:
    if problem.weights == NULL:
        return 1
    return problem.weights[row_of(record_at(problem, node.start + row))]
