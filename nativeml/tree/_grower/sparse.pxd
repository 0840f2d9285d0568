from libc.stdint cimport int32_t, int64_t

from nativeml._common.sort cimport Item
from nativeml.tree._grower.state cimport Entry, Problem, Search, Source


cdef void index_rows(
    const Problem* problem, int64_t* starts_out, Entry* entries_out
) noexcept nogil
cdef const int32_t* place_rows(Search* search, bint is_present) except NULL nogil
cdef Py_ssize_t read_column(
    const Problem* problem, Py_ssize_t feature, const int32_t* place_of_row,
    Item* items_out,
) noexcept nogil
cdef int read_sparse(Search* search, Source* sources, Py_ssize_t count) except -1 nogil
cdef Py_ssize_t list_present(Search* search, Source* sources_out) except -1 nogil
