from libc.stdint cimport uint8_t

from nativeml.tree._grower.state cimport Node, Problem


cdef struct Rows:
    # The rows of a node, with their weights scaled to about 1.
    const uint8_t* records
    Py_ssize_t record_size
    Py_ssize_t count
    const double* weights
    double weight_scale
    double weight


cdef struct Moments:
    # Of one output. The mean is counted from `lowest`; it and the squared error are
    # in units of target_in_frame with `scale`.
    double lowest
    double highest
    double scale
    double mean
    double squared_error
    double typical  # the target nearest the mean


cdef Rows weigh_rows(const Problem* problem, const Node* node) noexcept nogil
cdef Moments measure(
    const Rows* rows, const double* targets, Py_ssize_t stride
) noexcept nogil
cdef void describe_leaf(const Problem* problem, Node* node) noexcept nogil


cdef inline double mean_of(const Moments* moments) noexcept nogil:
    cdef double half_way = moments.mean / moments.scale
    return min(moments.lowest + half_way + half_way, moments.highest)


cdef inline double target_in_frame(
    double target, double centre, double scale
) noexcept nogil:
    # Halved so that the difference cannot overflow.
    return (target / 2 - centre / 2) * scale
