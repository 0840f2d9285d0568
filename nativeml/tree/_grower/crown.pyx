"""The top of a binned tree whose rows are in many places.

It holds no rows, and splits a node from a histogram that parts.pyx has summed wherever
they are. A node's `Bud` is all that a place needs to do so in the common frame, or to
grow the node's whole subtree.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy, memset

from nativeml._common.arithmetic cimport scale_to_one
from nativeml._common.buffer cimport allocate, duplicate
from nativeml.tree._grower.fit cimport Fit
from nativeml.tree._grower.histogram cimport count_entries, entries_of
from nativeml.tree._grower.moments cimport Moments, target_in_frame
from nativeml.tree._grower.nodes cimport (
    create_children, gains_enough, is_splittable, open_child
)
from nativeml.tree._grower.partition cimport place_cut, record_test
from nativeml.tree._grower.pool cimport close_node
from nativeml.tree._grower.splitter cimport find_split
from nativeml.tree._grower.state cimport (
    Frame,
    Node,
    Problem,
    Search,
    count_bins,
    value_of,
)
from nativeml.tree._grower.targets cimport frame_is_worn, set_frame_from
from nativeml.tree._grower.worker cimport Worker

from nativeml._input.table import Table
from nativeml.tree._grower.parts import list_nodes, open_part
from nativeml.tree._whole import Bud


cdef class Crown:
    """The nodes that are split from histograms. A leaf is known by its `Bud.start`."""

    cdef Fit fit
    cdef Worker worker
    cdef dict leaves
    cdef const int64_t[::1] zero_codes

    def __cinit__(self, whole):
        table = Table(np.zeros((1, len(whole.n_categories))), 1, whole.n_categories)
        self.fit = open_part(table, whole.example, whole)
        self.zero_codes = whole.zero_codes
        cdef Problem* problem = &self.fit.problem
        problem.first_entry = <const int64_t*>self.fit.hold(whole.first_entry)
        problem.codes_are_ranks = True
        problem.draws_few_features = False
        problem.min_rows_histogram = 0
        self.fit.root.n_rows = whole.n_rows
        self.worker = Worker(self.fit)
        self.leaves = {}

    def plant(self):
        """Return the root."""
        return self.add_leaf(self.fit.root, False, False)

    cdef add_leaf(self, Node* node, bint is_leaf, bint has_frame):
        self.leaves[node.start] = <uintptr_t>node
        # Until it is finished, it need only make a valid tree to route rows by.
        node.weight = 1
        for k in range(self.fit.problem.criterion.max_classes):
            value_of(node)[k] = 1
        cdef Frame* frame = &node.open.frame
        return Bud(
            node.start, node.n_rows, is_leaf, node.open.depth, node.open.seed,
            node.lowest, node.highest,
            (<char*>frame)[:sizeof(Frame)] if has_frame else None,
            frame.centres[0] if has_frame else 0,
        )

    cdef Node* node_of(self, bud) except NULL:
        return <Node*><uintptr_t>self.leaves[bud.start]

    def set_frame(
        self, bud, double weight, double lowest=0, double highest=0, double mean=0,
        double typical=0, double spread=0,
    ):
        """Return `bud` with a frame, or as a leaf if its targets are all equal.

        `typical` is the target nearest the mean, and `spread` the standard deviation
        as a share of the range. Classes need none of the five.
        """
        cdef double scale = scale_to_one(highest / 2 - lowest / 2)
        cdef double deviation = spread * target_in_frame(highest, lowest, scale)
        cdef Moments moments = Moments(
            lowest, highest, scale, target_in_frame(mean, lowest, scale),
            deviation * deviation, typical,
        )
        cdef Node* node = self.node_of(bud)
        cdef bint varies = set_frame_from(&self.fit.problem, node, weight, &moments)
        return self.add_leaf(node, not varies, varies)

    def split(self, bud, const double[:, ::1] sums):
        """Return the children of a framed `bud`, or else itself as a leaf."""
        cdef const Problem* problem = &self.fit.problem
        cdef Search* search = &self.worker.search
        cdef Node* node = self.node_of(bud)
        self.take_sums(node, sums)
        cdef bint is_split = is_splittable(problem, node)
        if is_split:
            find_split(search, node)
            is_split = search.found and gains_enough(search)
        if not is_split:
            close_node(node)
            return [bud._replace(is_leaf=True)]
        record_test(search)
        if problem.n_categories[node.feature] < 0:
            place_cut(search)
            node.threshold -= self.zero_codes[node.feature]

        create_children(search, node)
        children = [self.add_child(node.left), self.add_child(node.right)]
        close_node(node)
        return children

    cdef add_child(self, Node* child):
        cdef const Problem* problem = &self.fit.problem
        open_child(&self.worker.search, child)
        cdef bint is_leaf = not is_splittable(problem, child)
        cdef bint has_frame = not (is_leaf or frame_is_worn(problem, child))
        return self.add_leaf(child, is_leaf, has_frame)

    cdef int take_sums(self, Node* node, const double[:, ::1] sums) except -1:
        """Give the node its totals, and a cumulative histogram with the sparse zeros."""
        cdef const Problem* problem = &self.fit.problem
        cdef Py_ssize_t width = problem.criterion.width, n_entries = count_entries(problem)
        cdef Py_ssize_t feature, entry, last, k
        cdef double* totals = node.open.totals
        cdef double* entries
        cdef double left_out
        memcpy(totals, &sums[n_entries, 0], width * sizeof(double))
        node.open.is_uniform = <uint8_t*>memset(allocate(n_entries), True, n_entries)
        node.open.histogram = <double*>duplicate(
            &sums[0, 0], n_entries * width * sizeof(double)
        )
        for feature in range(problem.n_features):
            entries = entries_of(problem, node.open.histogram, feature)
            last = count_bins(problem, feature) + 1
            for k in range(width, (last + 1) * width):
                entries[k] += entries[k - width]
            for k in range(width):
                left_out = totals[k] - entries[last * width + k]
                for entry in range(self.zero_codes[feature] + 1, last + 1):
                    entries[entry * width + k] += left_out
        return 0

    def finish(self, bud, summary):
        """Say what the leaf or subtree at `bud` turned out to be."""
        cdef Node* node = self.node_of(bud)
        node.weight, node.impurity = summary.weight, summary.impurity
        for k, value in enumerate(summary.value):
            value_of(node)[k] = value

    def to_arrays(self):
        """The crown, with cuts on ranks. Values need every leaf to be finished."""
        return list_nodes(self.fit)
