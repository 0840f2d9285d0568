"""Measures a node's own rows, unrounded: for its frame, and for its value as a leaf."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from nativeml._common.arithmetic cimport scale_to_one
from nativeml.tree._grower.criteria cimport half_deviance
from nativeml.tree._grower.state cimport POISSON, Criterion, record_at, row_of, value_of


cdef inline int32_t row_at(const Rows* rows, Py_ssize_t i) noexcept nogil:
    return row_of(rows.records + i * rows.record_size)


cdef inline double weight_at(const Rows* rows, Py_ssize_t i) noexcept nogil:
    if rows.weights == NULL:
        return 1
    return rows.weights[row_at(rows, i)] * rows.weight_scale


cdef Rows weigh_rows(const Problem* problem, const Node* node) noexcept nogil:
    cdef Rows rows = Rows(
        record_at(problem, node.start), problem.record_size, node.n_rows,
        problem.weights, 1, node.n_rows,
    )
    cdef Py_ssize_t i
    cdef double weight = 0
    if problem.weights != NULL:
        for i in range(rows.count):
            weight += weight_at(&rows, i)
        if not problem.criterion.whole_weights:
            rows.weight_scale = scale_to_one(weight)
        rows.weight = weight * rows.weight_scale
    return rows


cdef Moments measure(
    const Rows* rows, const double* targets, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double target, deviation, nearest = INFINITY, total = 0, squared_error = 0
    cdef double lowest = targets[row_at(rows, 0) * stride], highest = lowest
    for i in range(1, rows.count):
        target = targets[row_at(rows, i) * stride]
        lowest = min(lowest, target)
        highest = max(highest, target)
    if lowest == highest:
        return Moments(lowest, highest, 1, 0, 0, lowest)

    cdef double scale = scale_to_one(highest / 2 - lowest / 2), typical = lowest
    for i in range(rows.count):
        target = targets[row_at(rows, i) * stride]
        total += weight_at(rows, i) * target_in_frame(target, lowest, scale)
    cdef double mean = total / rows.weight
    for i in range(rows.count):
        target = targets[row_at(rows, i) * stride]
        deviation = target_in_frame(target, lowest, scale) - mean
        squared_error += weight_at(rows, i) * deviation * deviation
        if fabs(deviation) < nearest:
            nearest = fabs(deviation)
            typical = target
    return Moments(lowest, highest, scale, mean, squared_error, typical)


cdef void describe_leaf(const Problem* problem, Node* node) noexcept nogil:
    """Set the node's weight and value from its own rows, and for regression its
    impurity. Medians are left to medians.pyx.
    """
    cdef const Criterion* criterion = &problem.criterion
    cdef Rows rows = weigh_rows(problem, node)
    cdef Py_ssize_t i, output, n_outputs = criterion.n_outputs
    cdef double* value = value_of(node)
    cdef const double* targets
    cdef Moments moments
    cdef double excess, deviance, unit
    node.weight = rows.weight / rows.weight_scale
    node.impurity = 0
    if problem.labels != NULL:
        memset(value, 0, n_outputs * criterion.max_classes * sizeof(double))
        rows.weight_scale = 1
        for output in range(n_outputs):
            for i in range(rows.count):
                value[problem.labels[row_at(&rows, i) * n_outputs + output]] += (
                    weight_at(&rows, i)
                )
            value += criterion.max_classes
        return

    for output in range(n_outputs):
        targets = problem.targets + output
        moments = measure(&rows, targets, n_outputs)
        value[output] = mean_of(&moments)
        if criterion.loss != POISSON:
            unit = 2 / moments.scale
            node.impurity += moments.squared_error / rows.weight * unit * unit
        elif moments.squared_error > 0 and value[output] > 0:
            deviance = 0
            for i in range(rows.count):
                excess = targets[row_at(&rows, i) * n_outputs] - value[output]
                deviance += weight_at(&rows, i) * half_deviance(excess / value[output])
            node.impurity += deviance / rows.weight * value[output]
    node.impurity /= n_outputs
