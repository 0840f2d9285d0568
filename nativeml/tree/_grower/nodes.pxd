from nativeml.tree._grower.state cimport Node, Problem, Search


cdef int open_node(const Problem* problem, Node* node) except -1 nogil
cdef bint is_splittable(const Problem* problem, const Node* node) noexcept nogil
cdef int sum_rows(Search* search, Node* node) except -1 nogil
cdef int make_leaf(Search* search, Node* node) except -1 nogil
cdef bint gains_enough(Search* search) noexcept nogil
cdef int create_children(Search* search, Node* node) except -1 nogil
cdef int open_child(Search* search, Node* child) except -1 nogil
cdef int expand(Search* search, Node* node) except -1 nogil
