from libc.stdint cimport int32_t

from nativeml.tree._grower.moments cimport Moments
from nativeml.tree._grower.state cimport Criterion, Node, Problem, Search


cdef bint set_frame(const Problem* problem, Node* node) noexcept nogil
cdef bint set_frame_from(
    const Problem* problem, Node* node, double weight, const Moments* moments
) noexcept nogil
cdef bint frame_is_worn(const Problem* problem, const Node* node) noexcept nogil
cdef double impurity_unit(const Problem* problem, const Node* node) noexcept nogil
cdef int load_rows(
    Search* search, const Node* node, Py_ssize_t first, const int32_t* chosen,
    Py_ssize_t count,
) except -1 nogil


cdef inline void add_row(
    const Search* search, Py_ssize_t row, double* statistics
) noexcept nogil:
    """Add a row that `load_rows` has loaded."""
    cdef const Criterion* criterion = search.criterion
    cdef const double* lanes = search.lanes + row * criterion.n_dense
    cdef const int32_t* slots = search.slots + row * criterion.n_hot
    cdef Py_ssize_t k
    for k in range(criterion.n_dense):
        statistics[k] += lanes[k]
    for k in range(criterion.n_hot):
        statistics[slots[k]] += lanes[criterion.weight_lane]
