from libc.stdint cimport int32_t

from nativeml._common.sort cimport Item
from nativeml.tree._grower.state cimport Search

cdef enum:
    GROUP = 8  # dense features that are searched at once


cdef int search_at_random(
    Search* search, Py_ssize_t feature, const Item* items, Py_ssize_t size
) except -1 nogil
cdef int search_group_at_random(
    Search* search, const int32_t* features, Py_ssize_t n_features
) except -1 nogil
