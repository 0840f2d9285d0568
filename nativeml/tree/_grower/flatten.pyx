"""Writes a grown tree as the arrays of a node table."""

import numpy as np

from libc.math cimport INFINITY, isnan
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.string cimport memcpy

from nativeml._common.arithmetic cimport log2
from nativeml._common.buffer cimport Buffer, address_of, release, reserve
from nativeml.tree._grower.state cimport ABSOLUTE, ENTROPY, Criterion, value_of

cdef enum:
    UNDEFINED = -2


cdef Py_ssize_t list_in_preorder(Node* root, Buffer* nodes_out) except -1 nogil:
    cdef Buffer stack = Buffer(NULL, 0)
    cdef Py_ssize_t count = 0, depth = 0
    cdef Node* node = root
    try:
        while True:
            (<Node**>reserve(nodes_out, (count + 1) * sizeof(Node*)))[count] = node
            count += 1
            if node.left != NULL:
                (<Node**>reserve(&stack, (depth + 1) * sizeof(Node*)))[depth] = node
                depth += 1
                node = node.left
            elif depth:
                depth -= 1
                node = (<Node**>stack.data)[depth].right
            else:
                return count
    finally:
        release(&stack)


cdef void merge_children(const Problem* problem, Node* node) noexcept nogil:
    cdef Py_ssize_t k, size = problem.criterion.n_outputs * problem.criterion.max_classes
    cdef const double* left = value_of(node.left)
    cdef const double* right = value_of(node.right)
    node.weight = node.left.weight + node.right.weight
    if problem.labels != NULL:
        for k in range(size):
            value_of(node)[k] = left[k] + right[k]
        return
    cdef double left_share = node.left.weight / node.weight
    cdef double right_share = node.right.weight / node.weight
    for k in range(size):
        value_of(node)[k] = left[k]
        if left[k] != right[k]:
            value_of(node)[k] = left_share * left[k] + right_share * right[k]
    node.impurity = (
        left_share * node.left.impurity + right_share * node.right.impurity + node.gain
    )


cdef double share_out(
    const Criterion* criterion, Node* node, double* shares_out
) noexcept nogil:
    """Turn class weights into shares, and return their impurity."""
    cdef const double* weights = value_of(node)
    cdef Py_ssize_t _output, k
    cdef double total, below, impurity = 0
    for _output in range(criterion.n_outputs):
        total = below = 0
        for k in range(criterion.max_classes):
            total += weights[k]
        for k in range(criterion.max_classes):
            shares_out[k] = weights[k] / total
            if criterion.loss != ENTROPY:
                # Summing pairs of classes keeps an impurity near zero accurate.
                impurity += 2 * shares_out[k] * below
                below += shares_out[k]
            elif 0 < shares_out[k] < 1:
                impurity -= shares_out[k] * log2(shares_out[k])
        weights += criterion.max_classes
        shares_out += criterion.max_classes
    return impurity / criterion.n_outputs


cdef void constrain(const Problem* problem, Node* node, double* value) noexcept nogil:
    cdef Py_ssize_t last = problem.criterion.max_classes - 1
    if not node.lowest <= value[last] <= node.highest:
        value[last] = min(max(value[last], node.lowest), node.highest)
        if last:
            value[0] = 1 - value[last]


cdef dict flatten(const Problem* problem, Node* root):
    cdef Buffer nodes = Buffer(NULL, 0)
    cdef Py_ssize_t count
    try:
        with nogil:
            count = list_in_preorder(root, &nodes)
        return write_arrays(problem, <Node**>nodes.data, count)
    finally:
        release(&nodes)


cdef dict write_arrays(const Problem* problem, Node** nodes, Py_ssize_t count):
    cdef const Criterion* criterion = &problem.criterion
    cdef Py_ssize_t i, k, n_listed = 0, size = criterion.n_outputs * criterion.max_classes
    cdef bint learned_missing = False, needs_float64 = False
    for i in range(count):
        n_listed += nodes[i].n_categories
        if nodes[i].left != NULL:
            learned_missing |= nodes[i].met_missing
            needs_float64 |= nodes[i].needs_float64
    arrays = {
        "learned_missing": learned_missing,
        "needs_float64": needs_float64,
        "n_children": np.empty(count, np.int32),
        "feature": np.empty(count, np.int32),
        "threshold": np.empty(count),
        "missing_branch": np.empty(count, np.int8),
        "category_start": np.empty(count + 1, np.int64),
        "category_codes": np.empty(n_listed, np.int32),
        "category_branch": np.empty(n_listed, np.int32),
        "n_node_samples": np.empty(count, np.int64),
        "weighted_n_node_samples": np.empty(count),
        "impurity": np.empty(count),
        "value": np.empty((count, criterion.n_outputs, criterion.max_classes)),
    }
    cdef int32_t* n_children = <int32_t*>address_of(arrays["n_children"])
    cdef int32_t* feature = <int32_t*>address_of(arrays["feature"])
    cdef double* threshold = <double*>address_of(arrays["threshold"])
    cdef int8_t* missing_branch = <int8_t*>address_of(arrays["missing_branch"])
    cdef int64_t* category_start = <int64_t*>address_of(arrays["category_start"])
    cdef int32_t* category_codes = <int32_t*>address_of(arrays["category_codes"])
    cdef int32_t* category_branch = <int32_t*>address_of(arrays["category_branch"])
    cdef int64_t* n_rows = <int64_t*>address_of(arrays["n_node_samples"])
    cdef double* weight = <double*>address_of(arrays["weighted_n_node_samples"])
    cdef double* impurity = <double*>address_of(arrays["impurity"])
    cdef double* value = <double*>address_of(arrays["value"])
    cdef Node* node
    cdef bint is_split
    with nogil:
        category_start[count] = n_listed
        for i in range(count - 1, -1, -1):  # children before parents
            node = nodes[i]
            is_split = node.left != NULL
            n_children[i] = 2 * is_split
            feature[i] = node.feature if is_split else <int32_t>UNDEFINED
            threshold[i] = node.threshold if is_split else <double>UNDEFINED
            missing_branch[i] = not (is_split and node.missing_left)
            n_listed -= node.n_categories
            category_start[i] = n_listed
            for k in range(node.n_categories):
                category_codes[n_listed + k] = node.categories[k] >> 1
                category_branch[n_listed + k] = node.categories[k] & 1

            if is_split and criterion.loss != ABSOLUTE:
                merge_children(problem, node)
            n_rows[i] = node.n_rows
            weight[i] = node.weight
            if problem.labels != NULL:
                impurity[i] = share_out(criterion, node, value + i * size)
            else:
                # NaN is a vanishing share of an impurity that overflowed.
                impurity[i] = INFINITY if isnan(node.impurity) else node.impurity
                memcpy(value + i * size, value_of(node), size * sizeof(double))
            if problem.limits.monotonic != NULL:
                constrain(problem, node, value + i * size)
    return arrays
