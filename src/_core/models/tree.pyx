# Tree: any library's node arrays, checked once and copied into the layout of nodes.pxd.
# Uses support/memory

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t

from bits cimport on_grid
from nodes cimport CATEGORICAL, LEAF, MISSING_LEFT, Node, Pending, TreeView

import numpy as np


@cython.final
cdef class Tree:
    """An immutable tree. Node 0 is the root, and a negative `left` marks a leaf.

    A row goes left where `x <= threshold`, and NaN where `missing_left`. A node whose
    `category_start` isn't negative sends left the codes in its set: `categories[start]` is a count
    of 32-bit words, which follow it. `values` has a row per node, added to the forest's outputs
    from `output` on. With `gain`, the tree also keeps what impurity importance needs. `cover` is
    the training weight at each leaf, which the tree adds up for the nodes above.
    """

    cdef TreeView view
    cdef Arena arena
    cdef double* gain
    cdef double* cover
    cdef Py_ssize_t n_category_words
    cdef double largest_value
    cdef double smallest_value  # in size, counting 0 as 1
    cdef bint has_round_values
    cdef readonly Py_ssize_t min_features
    cdef readonly double root_mass

    def __cinit__(
        self,
        const int64_t[:] feature=None,
        const double[:] threshold=None,
        const int64_t[:] left=None,
        const int64_t[:] right=None,
        const double[:, :] values=None,
        const uint8_t[:] missing_left=None,
        const int64_t[:] category_start=None,
        const uint32_t[:] categories=None,
        Py_ssize_t output=0,
        const double[:] gain=None,
        double root_mass=0,
        const double[:] cover=None,
    ):
        self.arena = Arena()
        if feature is None and values is None:
            return  # a Grower fills it; until then a Forest refuses it
        cdef Py_ssize_t n = 0 if feature is None else feature.shape[0]
        if not (
            0 < n <= INT32_MAX and 0 <= output <= INT32_MAX
            and not (threshold is None or left is None or right is None or values is None)
            and threshold.shape[0] == left.shape[0] == right.shape[0] == values.shape[0] == n
            and values.shape[1] > 0
            and (missing_left is None or missing_left.shape[0] == n)
            and (category_start is None or category_start.shape[0] == n)
            and (gain is None or gain.shape[0] == n)
            and (cover is None or cover.shape[0] == n)
        ):
            raise ValueError("damaged tree: its arrays are empty or differ in length")
        self.root_mass, self.view.output = root_mass, output
        cdef Arena scratch = Arena()
        with nogil:
            if categories is not None:
                self.keep_sets(categories, categories.shape[0])
            self.lay_out(
                n, feature, threshold, left, right, values, missing_left, category_start, gain,
                cover, <Pending*>scratch.take(n, sizeof(Pending)),
            )

    cdef int keep_sets(self, const uint32_t[:] categories, Py_ssize_t n_words) except -1 nogil:
        cdef Py_ssize_t word
        self.view.categories = <uint32_t*>self.arena.take(n_words, 4)
        self.n_category_words = n_words
        for word in range(n_words):
            self.view.categories[word] = categories[word]
        return 0

    cdef int lay_out(
        self,
        Py_ssize_t n,
        const int64_t[:] feature,
        const double[:] threshold,
        const int64_t[:] left,
        const int64_t[:] right,
        const double[:, :] values,
        const uint8_t[:] missing_left,
        const int64_t[:] category_start,
        const double[:] gain,
        const double[:] cover,
        Pending* stack,
    ) except -1 nogil:
        # Depth first, so that a subtree is contiguous. Unreachable nodes are dropped.
        cdef Py_ssize_t width = values.shape[1], used = 1, depth = 1
        cdef Py_ssize_t source, slot, k, start, n_nonzero, lone
        cdef double value = 0
        cdef Node* node
        self.view.width = width
        self.view.nodes = <Node*>self.arena.take(n, sizeof(Node))
        self.view.flags = <uint8_t*>self.arena.take(n, 1)
        if width > 1 or gain is not None:
            self.view.values = <double*>self.arena.take(n, width * sizeof(double))
        if gain is not None:
            self.gain = <double*>self.arena.take(n, sizeof(double))
        if cover is not None:
            self.cover = <double*>self.arena.take(n, sizeof(double))
        self.has_round_values = True
        self.smallest_value = INFINITY
        stack[0] = Pending(0, 0)
        while depth:
            depth -= 1
            source, slot = stack[depth].source, stack[depth].slot
            node = self.view.nodes + slot
            if self.view.values != NULL:
                for k in range(width):
                    self.view.values[slot * width + k] = values[source, k]
            if self.gain != NULL:
                self.gain[slot] = gain[source] if left[source] >= 0 else 0
                if not 0 <= self.gain[slot] < INFINITY:
                    return damaged("a split score is negative or isn't finite")

            if left[source] < 0:
                if self.cover != NULL:
                    self.cover[slot] = cover[source]
                    if not 0 <= cover[source] < INFINITY:
                        return damaged("a leaf's cover is negative or isn't finite")
                n_nonzero, lone = 0, -1
                for k in range(width):
                    value = values[source, k]
                    if width > 2 and value == 0:
                        continue  # as most of many classes are
                    if not fabs(value) < INFINITY:
                        return damaged("a leaf value isn't finite")
                    self.largest_value = max(self.largest_value, fabs(value))
                    self.smallest_value = min(self.smallest_value, fabs(value) + (value == 0))
                    self.has_round_values &= is_round(value)
                    n_nonzero += value != 0
                    lone = k if value == 1 else lone
                if width > 2:
                    value = lone if n_nonzero == 1 else -1
                node[0] = Node(value, LEAF, <int32_t>slot)
                self.view.flags[slot] = 0
                continue

            if left[source] >= n or not 0 <= right[source] < n or used + 2 > n:
                return damaged("a child is out of range, or its own ancestor")
            if not 0 <= feature[source] < INT32_MAX:
                return damaged("a split's feature is out of range")
            node[0] = Node(threshold[source], <int32_t>feature[source], <int32_t>used)
            self.min_features = max(self.min_features, feature[source] + 1)
            self.view.flags[slot] = (
                MISSING_LEFT if missing_left is not None and missing_left[source] else 0
            )
            if category_start is not None and category_start[source] >= 0:
                start = category_start[source]
                if (
                    start >= self.n_category_words
                    or self.view.categories[start] >= self.n_category_words - start
                ):
                    return damaged("a category set is out of range")
                node.threshold = start
                self.view.flags[slot] |= CATEGORICAL
            elif node.threshold != node.threshold:
                return damaged("a threshold is NaN")
            stack[depth] = Pending(right[source], used + 1)
            stack[depth + 1] = Pending(left[source], used)
            depth += 2
            used += 2
        for slot in range(used - 1 if self.cover != NULL else -1, -1, -1):
            if self.view.nodes[slot].feature != LEAF:
                k = self.view.nodes[slot].child
                self.cover[slot] = self.cover[k] + self.cover[k + 1]
        self.view.n_nodes = used
        return 0

    @property
    def n_nodes(self):
        return self.view.n_nodes

    def arrays(self):
        """The constructor's arguments, in its order, as new plain arrays and numbers."""
        cdef Py_ssize_t n = self.view.n_nodes, width = self.view.width
        nodes = copy_out(
            self.view.nodes, n, [("threshold", "f8"), ("feature", "i4"), ("child", "i4")]
        )
        flags = copy_out(self.view.flags, n, np.uint8)
        is_leaf = nodes["feature"] == LEAF
        is_set = (flags & CATEGORICAL) != 0
        left = nodes["child"].astype(np.int64)
        if self.view.values == NULL:
            values = np.where(is_leaf, nodes["threshold"], 0.0)
        else:
            values = copy_out(self.view.values, n * width, np.float64)
        category_start = categories = None
        if self.n_category_words:
            category_start = np.where(is_set, nodes["threshold"], -1).astype(np.int64)
            categories = copy_out(self.view.categories, self.n_category_words, np.uint32)
        return {
            "feature": nodes["feature"].astype(np.int64),
            "threshold": np.where(is_leaf | is_set, 0.0, nodes["threshold"]),
            "left": np.where(is_leaf, -1, left),
            "right": np.where(is_leaf, -1, left + 1),
            "values": values.reshape(n, width),
            "missing_left": flags & np.uint8(MISSING_LEFT),
            "category_start": category_start,
            "categories": categories,
            "output": self.view.output,
            "gain": copy_out(self.gain, n, np.float64) if self.gain != NULL else None,
            "root_mass": self.root_mass,
            "cover": copy_out(self.cover, n, np.float64) if self.cover != NULL else None,
        }

    def __reduce__(self):
        return Tree, tuple(self.arrays().values())


cdef int damaged(const char* fault) except -1 with gil:
    raise ValueError(f"damaged tree: {fault.decode()}")


cdef inline bint is_round(double value) noexcept nogil:
    # A small multiple of 2**-10: such values add up without rounding, in any order.
    return (fabs(value) <= 2.0 ** 20) & (on_grid(value, 1.5 * 2.0 ** 42) == value)


cdef object copy_out(const void* data, Py_ssize_t count, dtype):
    dtype = np.dtype(dtype)
    return np.frombuffer(bytearray((<const char*>data)[:count * dtype.itemsize]), dtype)
