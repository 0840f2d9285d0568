"""Owns nodes and all that they point to, however the fit ends."""

from libc.math cimport INFINITY
from libc.stdlib cimport free
from libc.string cimport memset

from nativeml._common.buffer cimport allocate
from nativeml.tree._grower.state cimport NodeBlock, OpenNode

cdef enum:
    FIRST_CAPACITY = 32
    MAX_BLOCK_SIZE = 1 << 20


cdef class Pool:
    """For nodes with `n_values` numbers in their value."""

    def __cinit__(self, Py_ssize_t n_values):
        self.nodes.node_size = sizeof(Node) + n_values * sizeof(double)

    def __dealloc__(self):
        cdef NodeBlock* block
        cdef Node* node
        cdef Py_ssize_t i
        while self.nodes.last != NULL:
            block = self.nodes.last
            for i in range(block.count):
                node = node_at(&self.nodes, i)
                close_node(node)
                if node.categories != NULL:
                    free(node.categories)
            self.nodes.last = block.previous
            free(block)


cdef inline Node* node_at(const NodePool* pool, Py_ssize_t i) noexcept nogil:
    return <Node*>(<char*>(pool.last + 1) + i * pool.node_size)


cdef Node* new_node(NodePool* pool, Py_ssize_t start, Py_ssize_t n_rows) except NULL nogil:
    cdef NodeBlock* block = pool.last
    cdef Py_ssize_t capacity
    if block == NULL or block.count == block.capacity:
        capacity = FIRST_CAPACITY if block == NULL else 2 * block.capacity
        capacity = min(capacity, 1 + MAX_BLOCK_SIZE // pool.node_size)
        block = <NodeBlock*>allocate(sizeof(NodeBlock) + capacity * pool.node_size)
        block[0] = NodeBlock(pool.last, capacity, 0)
        pool.last = block
    cdef Node* node = <Node*>memset(node_at(pool, block.count), 0, sizeof(Node))
    block.count += 1
    node.start = start
    node.n_rows = n_rows
    node.lowest = -INFINITY
    node.highest = INFINITY
    return node


cdef void close_node(Node* node) noexcept nogil:
    cdef OpenNode* state = node.open
    if state != NULL:
        free(state.histogram)
        free(state.is_uniform)
        free(state.lists)
        free(state.items)
        free(state)
        node.open = NULL
