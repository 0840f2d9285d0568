from libc.stdint cimport int32_t, uint32_t

from nativeml._common.sort cimport Item
from nativeml.tree._grower.state cimport Node, OpenNode, Search


cdef Item* read_values(
    Search* search, Py_ssize_t feature, const int32_t* chosen, Py_ssize_t count
) except NULL nogil
cdef Py_ssize_t drop_zeros(Item* items, Py_ssize_t count) noexcept nogil
cdef int sort_values(Search* search, Item* items, Py_ssize_t count) except -1 nogil
cdef int make_lists(Search* search) except -1 nogil
cdef int split_lists(Search* search, const uint32_t* new_rows) except -1 nogil
