from nativeml._common.buffer cimport Buffer
from nativeml.tree._grower.state cimport Node, Problem


cdef Py_ssize_t list_in_preorder(Node* root, Buffer* nodes_out) except -1 nogil
cdef dict flatten(const Problem* problem, Node* root)
