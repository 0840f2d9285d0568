from nativeml.tree._grower.state cimport Search, Source


cdef Py_ssize_t list_sources(Search* search, Source* sources_out) except -1 nogil
cdef Py_ssize_t draw_sources(Search* search, Source* sources_out) except -1 nogil
cdef Py_ssize_t draw_between(
    Search* search, const Source* sources, Py_ssize_t count, double low, double high,
    Source* drawn_out,
) except -1 nogil
cdef int source_varies(Search* search, Source source) except -1 nogil
