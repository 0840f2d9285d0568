"""One thread's share of growing a tree."""

cimport cython
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from nativeml._common.buffer cimport Buffer, release, reserve
from nativeml.tree._grower.fit cimport Fit
from nativeml.tree._grower.histogram cimport (
    add_histogram,
    entries_of,
    fill_histogram,
    new_histogram,
    discard_histogram,
)
from nativeml.tree._grower.nodes cimport expand, is_splittable, make_leaf, sum_rows
from nativeml.tree._grower.state cimport (
    Node,
    Problem,
    Scratch,
    Search,
    count_bins,
    larger_child,
    smaller_child,
)
from nativeml.tree._grower.targets cimport set_frame

cdef enum:
    # Handing over a smaller node, in values to search, takes longer than growing it.
    MIN_SHARED_WORK = 4000

#: Apart from its values, a row costs a node as much as searching this many.
ROW_WORK = 4


@cython.final
cdef class Worker:
    """`poll` is called every few million values, and may raise to stop the fit."""

    def __cinit__(self, Fit fit not None, poll=None):
        cdef Search* search = &self.search
        cdef Py_ssize_t width = fit.problem.criterion.width
        self.fit = fit
        self.poll = poll
        search.poll = <void*>poll
        search.pool = fit.new_pool()
        search.problem = &fit.problem
        search.criterion = &fit.problem.criterion
        # The padding keeps other threads off the cache lines that are written most.
        search.side = 16 + <double*>reserve(
            &search.scratch.statistics, (4 * width + 32) * sizeof(double)
        )
        search.best_left = search.side + width
        search.spare = search.best_left + width

    def __dealloc__(self):
        cdef Buffer* buffers = <Buffer*>&self.search.scratch
        cdef size_t i
        for i in range(sizeof(Scratch) // sizeof(Buffer)):
            release(buffers + i)
        discard_histogram(&self.search, self.histogram)
        while self.search.spare_histograms != NULL:
            free(new_histogram(&self.search))

    def frame_root(self):
        """Return False if the root's targets are all equal."""
        cdef bint varies
        with nogil:
            varies = set_frame(&self.fit.problem, self.fit.root)
        return varies

    def sum_root_rows(self, Py_ssize_t start, Py_ssize_t stop):
        """Make a histogram of some of the root's rows, for `open_root`."""
        cdef const Problem* problem = &self.fit.problem
        with nogil:
            self.histogram = new_histogram(&self.search)
            fill_histogram(
                &self.search, self.fit.root, start, stop - start,
                problem.binned_features, problem.n_binned, self.histogram,
            )

    def open_root(self, list workers, bint varies):
        """Add up what `workers` have summed. Return the root, or None if a leaf."""
        cdef const Problem* problem = &self.fit.problem
        cdef Node* root = self.fit.root
        cdef Py_ssize_t feature, width = problem.criterion.width
        cdef Worker other
        if self.histogram != NULL:
            for other in workers[1:]:
                add_histogram(problem, self.histogram, other.histogram, 1)
                discard_histogram(&other.search, other.histogram)
                other.histogram = NULL
            root.open.histogram, self.histogram = self.histogram, NULL
            feature = problem.binned_features[0]
            memcpy(
                root.open.totals,
                entries_of(problem, root.open.histogram, feature)
                + (count_bins(problem, feature) + 1) * width,
                width * sizeof(double),
            )
        with nogil:
            if varies and root.open.histogram == NULL:
                sum_rows(&self.search, root)
            if not (varies and is_splittable(problem, root)):
                make_leaf(&self.search, root)
        return <uintptr_t>root if root.open != NULL else None

    cdef Node** pending(self) noexcept nogil:
        return <Node**>self.search.scratch.pending.data

    cdef int push(self, Node* node) except -1 nogil:
        reserve(&self.search.scratch.pending, (self.n_pending + 1) * sizeof(Node*))
        self.pending()[self.n_pending] = node
        self.n_pending += 1
        return 0

    def grow_alone(self, bint varies, max_leaves):
        """Grow the whole tree from its framed root."""
        root = self.open_root([self], varies)
        if root is not None and max_leaves is None:
            self.grow_depth_first(root, None, None)
        elif root is not None:
            self.grow_best_first(max_leaves)

    def grow_depth_first(self, uintptr_t handle, const int[::1] n_waiting, share):
        """Grow a node's subtree. While ``n_waiting[0]`` threads have nothing to do,
        call `share` with the largest node that is still to be grown.
        """
        cdef Search* search = &self.search
        cdef int nobody = 0
        cdef const volatile int* is_wanted = &nobody
        if share is not None:
            is_wanted = &n_waiting[0]
        cdef Node* node
        cdef Py_ssize_t min_shared_rows = MIN_SHARED_WORK // (
            search.problem.limits.max_features + ROW_WORK
        )
        with nogil:
            self.push(<Node*>handle)
            while self.n_pending:
                node = self.pending()[0]
                if (
                    self.n_pending > 1 and is_wanted[0] > 0
                    and node.n_rows >= min_shared_rows
                ):
                    self.n_pending -= 1
                    memmove(
                        self.pending(), self.pending() + 1,
                        self.n_pending * sizeof(Node*),
                    )
                    with gil:
                        share(<uintptr_t>node)
                self.n_pending -= 1
                node = self.pending()[self.n_pending]
                expand(search, node)
                # The smaller child first: then at most log2(rows) nodes are pending.
                if node.left != NULL:
                    if larger_child(node).open != NULL:
                        self.push(larger_child(node))
                    if smaller_child(node).open != NULL:
                        self.push(smaller_child(node))

    def grow_best_first(self, max_leaf_nodes):
        """Keep the split with the greatest fall in loss, again and again.

        The pending nodes are a heap of nodes that have been split on trial.
        """
        cdef Py_ssize_t n_leaves = 1, max_leaves = min(max_leaf_nodes, self.fit.n_rows)
        cdef Node* node
        with nogil:
            self.try_split(self.fit.root)
            while self.n_pending and n_leaves < max_leaves:
                node = self.pop_best()
                n_leaves += 1
                if n_leaves < max_leaves:
                    self.try_split(node.left)
                    self.try_split(node.right)
                else:
                    make_leaf(&self.search, node.left)
                    make_leaf(&self.search, node.right)
            while self.n_pending:
                make_leaf(&self.search, self.pop_best())

    cdef int try_split(self, Node* node) except -1 nogil:
        if node.open != NULL:
            expand(&self.search, node)
        if node.left == NULL:
            return 0
        self.push(node)
        cdef Node** heap = self.pending()
        cdef Py_ssize_t i = self.n_pending - 1
        while i and comes_before(node, heap[(i - 1) // 2]):
            heap[i] = heap[(i - 1) // 2]
            i = (i - 1) // 2
        heap[i] = node
        return 0

    cdef Node* pop_best(self) noexcept nogil:
        cdef Node** heap = self.pending()
        self.n_pending -= 1
        cdef Node* best = heap[0]
        cdef Node* last = heap[self.n_pending]
        cdef Py_ssize_t i = 0, child = 1
        while child < self.n_pending:
            if child + 1 < self.n_pending and comes_before(heap[child + 1], heap[child]):
                child += 1
            if not comes_before(heap[child], last):
                break
            heap[i] = heap[child]
            i, child = child, 2 * child + 1
        heap[i] = last
        return best


cdef inline bint comes_before(const Node* node, const Node* other) noexcept nogil:
    if node.gain * node.weight != other.gain * other.weight:
        return node.gain * node.weight > other.gain * other.weight
    return node.start < other.start
