# Forest: trees whose leaves add up, in order, to a model's raw outputs.
# Uses support/memory, models/tree

cimport cython
from libc.math cimport fabs

from nodes cimport LEAF, TreeView

import numpy as np


@cython.final
cdef class Forest:
    """An immutable sum of trees over `n_features` columns, starting from `base`, one per output.

    `single_precision` rounds to float32 after each tree, for libraries that sum that way.
    """

    cdef Arena arena
    cdef TreeView* views
    cdef double* start
    cdef Py_ssize_t n_trees
    cdef bint has_categories
    cdef readonly double largest_sum
    cdef readonly double smallest_value
    cdef readonly tuple trees
    cdef readonly Py_ssize_t n_nodes
    cdef readonly Py_ssize_t n_features
    cdef readonly Py_ssize_t n_outputs
    cdef readonly bint single_precision
    cdef readonly bint has_exact_sums

    def __cinit__(
        self, trees, Py_ssize_t n_features, const double[:] base not None,
        bint single_precision=False,
    ):
        cdef Tree tree
        cdef Py_ssize_t index
        self.trees = tuple(trees)
        self.n_trees = len(self.trees)
        self.n_features = n_features
        self.n_outputs = base.shape[0]
        self.single_precision = single_precision
        self.has_exact_sums = not single_precision
        self.smallest_value = 1
        if n_features < 1 or self.n_outputs < 1:
            raise ValueError("damaged forest: it needs at least one feature and one output")
        self.arena = Arena()
        self.views = <TreeView*>self.arena.take(self.n_trees, sizeof(TreeView))
        self.start = <double*>self.arena.take(self.n_outputs, sizeof(double))
        for index in range(self.n_outputs):
            self.start[index] = base[index]
            self.largest_sum = max(self.largest_sum, fabs(base[index]))
            self.has_exact_sums &= is_round(base[index])
        for index, tree in enumerate(self.trees):
            if tree is None:
                raise TypeError("trees must hold Tree objects, got None")
            if tree.view.n_nodes == 0:
                raise ValueError(f"damaged forest: tree {index} has no nodes")
            if tree.min_features > n_features:
                raise ValueError(
                    f"damaged forest: tree {index} splits on column {tree.min_features - 1}, "
                    f"of {n_features}"
                )
            if tree.view.output + tree.view.width > self.n_outputs:
                raise ValueError(
                    f"damaged forest: tree {index} writes past its {self.n_outputs} outputs"
                )
            self.views[index] = tree.view
            self.n_nodes += tree.view.n_nodes
            self.has_categories |= tree.n_category_words > 0
            self.has_exact_sums &= tree.has_round_values
            self.largest_sum += tree.largest_value
            self.smallest_value = min(self.smallest_value, tree.smallest_value)

    cdef bint takes_last_only(self, Py_ssize_t n_outputs) except -1:
        """Whether a kernel's `n_outputs` asks for just the second of two, rather than for all."""
        if n_outputs == self.n_outputs:
            return False
        cdef bint fits = n_outputs == 1 and self.n_outputs == 2
        for index in range(self.n_trees):
            fits &= self.views[index].width == 2
        if not fits:
            raise ValueError(f"out must have room for the forest's {self.n_outputs} outputs")
        return True

    @property
    def base(self):
        return copy_out(self.start, self.n_outputs, np.float64)

    def used_features(self):
        """Whether any tree splits on each column."""
        used = np.zeros(self.n_features - LEAF, np.uint8)
        cdef unsigned char[::1] marks = used
        cdef Py_ssize_t tree, node
        with nogil:
            for tree in range(self.n_trees):
                for node in range(self.views[tree].n_nodes):
                    marks[self.views[tree].nodes[node].feature - LEAF] = True
        return used[-LEAF:].view(np.bool_)

    def __reduce__(self):
        return Forest, (self.trees, self.n_features, self.base, self.single_precision)
