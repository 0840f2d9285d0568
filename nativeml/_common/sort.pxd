from libc.stdint cimport int32_t


cdef struct Item:
    double value
    int32_t row


cdef Py_ssize_t sort_items(Item* items, Py_ssize_t size, Item* scratch) noexcept nogil
