from nativeml._common.sort cimport Item
from nativeml.tree._grower.state cimport Node, Search


cdef int rank_targets(Search* search) except -1 nogil
cdef const Item* sorted_targets(const Search* search) noexcept nogil
cdef double add_to_medians(Search* search, Py_ssize_t row) noexcept nogil
cdef void empty_medians(Search* search) noexcept nogil
cdef double absolute_gain(const Search* search) noexcept nogil
cdef double side_median(const Search* search, bint is_other) noexcept nogil
cdef int describe_by_median(Search* search, Node* node) except -1 nogil
