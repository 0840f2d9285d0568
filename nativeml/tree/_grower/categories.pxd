from libc.stdint cimport int32_t

from nativeml._common.sort cimport Item
from nativeml.tree._grower.state cimport Search


cdef int search_binned_categories(Search* search, int32_t feature) except -1 nogil
cdef int search_categories(
    Search* search, int32_t feature, const Item* items, Py_ssize_t size
) except -1 nogil


cdef inline int32_t code_of(double value, int32_t missing_code) noexcept nogil:
    return <int32_t>(value if value == value else missing_code)
