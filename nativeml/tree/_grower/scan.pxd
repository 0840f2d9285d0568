from nativeml._common.sort cimport Item
from nativeml.tree._grower.medians cimport add_to_medians, empty_medians
from nativeml.tree._grower.state cimport ABSOLUTE, Cut, Search
from nativeml.tree._grower.targets cimport add_row


cdef void scan(
    Search* search, const Cut* before, const Item* items, Py_ssize_t count,
    Py_ssize_t step, double beyond,
) noexcept nogil
cdef void search_sorted(
    Search* search, Py_ssize_t feature, const Item* items, Py_ssize_t size
) noexcept nogil


cdef inline void clear_side(Search* search) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(search.criterion.width):
        search.side[k] = 0
    if search.criterion.loss == ABSOLUTE:
        empty_medians(search)


cdef inline void add_to_side(Search* search, Py_ssize_t row) noexcept nogil:
    add_row(search, row, search.side)
    if search.criterion.loss == ABSOLUTE:
        add_to_medians(search, row)
