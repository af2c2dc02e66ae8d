# A forest as the Shapley kernels read it: the splits that matter to each output, by player.
# Uses support/checks, support/memory, models/tree, models/forest, models/predict, evaluators/lanes

cimport cython
from cython cimport floating
from libc.stdint cimport int32_t, uint8_t, uint64_t

from nodes cimport LEAF, TreeView
from shapley cimport Split, Strips

import numpy as np

cdef struct Subtree:
    double mean  # by cover
    bint is_constant

cdef struct Branching:
    int32_t node
    int32_t depth
    uint8_t side


@cython.final
@cython.auto_pickle(False)
cdef class ShapleyTrees:
    """The forest's input j is column `column_of[j]` of the tables to come, and belongs to player
    `player_of[j]`. Outputs before `first_output` are left out. `rule(n)` gives the n points and
    weights of Gauss and Legendre on [0, 1]; without it, covers aren't read."""

    cdef Forest forest
    cdef Arena arena
    cdef Split* splits
    cdef Py_ssize_t* starts  # by tree
    cdef double** rules  # by number of points: the points, then the weights
    cdef Py_ssize_t most_depth
    cdef Py_ssize_t most_slots
    cdef readonly Py_ssize_t n_columns
    cdef readonly Py_ssize_t n_players
    cdef readonly Py_ssize_t n_outputs
    cdef readonly object means  # of the outputs, by cover

    def __cinit__(
        self, Forest forest not None, const int32_t[::1] column_of not None,
        const int32_t[::1] player_of not None, Py_ssize_t first_output, rule,
    ):
        cdef Py_ssize_t t, k, most_nodes = 1, n_splits = 0
        cdef Tree tree
        check_shape(
            "column_of and player_of", (column_of.shape[0], player_of.shape[0]),
            (forest.n_features, forest.n_features),
        )
        if not 0 <= first_output < forest.n_outputs or np.min([column_of, player_of]) < 0:
            raise ValueError("first_output, column_of and player_of must be positions")
        self.n_columns, self.n_players = int(np.max(column_of)) + 1, int(np.max(player_of)) + 1
        self.forest, self.arena, self.n_outputs = forest, Arena(), forest.n_outputs - first_output
        self.means = forest.base[first_output:]
        cdef double[::1] means = self.means
        for tree in forest.trees:
            most_nodes = max(most_nodes, tree.view.n_nodes)
            n_splits += tree.view.n_nodes // 2 * min(tree.view.width, self.n_outputs)
            if rule is not None and tree.cover == NULL:
                raise ValueError("the trees must have covers")
        self.splits = <Split*>self.arena.take(n_splits + 1, sizeof(Split))
        self.starts = <Py_ssize_t*>self.arena.take_zeros(forest.n_trees + 1, sizeof(Py_ssize_t))
        cdef Arena scratch = Arena()
        cdef Subtree* subtrees = <Subtree*>scratch.take(most_nodes, sizeof(Subtree))
        cdef Branching* stack = <Branching*>scratch.take(most_nodes, sizeof(Branching))
        cdef Split** path = <Split**>scratch.take(most_nodes, sizeof(Split*))
        cdef Split* end = self.splits
        cdef bint by_cover = rule is not None
        for t, tree in enumerate(forest.trees):
            with nogil:
                for k in range(max(0, first_output - tree.view.output), tree.view.width):
                    summarise_subtrees(&tree.view, tree.cover if by_cover else NULL, k, subtrees)
                    means[tree.view.output + k - first_output] += subtrees[0].mean
                    end = self.list_splits(
                        forest.views + t, tree.cover if by_cover else NULL, subtrees, &column_of[0],
                        &player_of[0], <int32_t>(tree.view.output + k - first_output), stack, path,
                        end,
                    )
            self.starts[t + 1] = end - self.splits
        end.depth = 0
        if by_cover:
            self.keep_rules(rule)

    cdef Split* list_splits(
        self, const TreeView* tree, const double* cover, const Subtree* subtrees,
        const int32_t* column_of, const int32_t* player_of, int32_t output, Branching* stack,
        Split** path, Split* split,
    ) noexcept nogil:
        cdef Split* first = split
        cdef Split* anchor
        cdef Py_ssize_t height = not subtrees[0].is_constant, side, child, most_slots = 0
        stack[0] = Branching(0, 0, 0)
        while height:
            height -= 1
            split.node, split.depth = stack[height].node, stack[height].depth
            split.side, split.tree, split.output = stack[height].side, tree, output
            split.threshold, split.flags = tree.nodes[split.node].threshold, tree.flags[split.node]
            split.column = column_of[tree.nodes[split.node].feature]
            split.player = player_of[tree.nodes[split.node].feature]
            split.left_share = left_share(tree, cover, split.node)
            path[split.depth] = split
            split.anchor = split.depth - 1
            while split.anchor >= 0 and path[split.anchor].player != split.player:
                split.anchor -= 1
            split.slot = path[split.depth - 1].n_slots if split.depth else 0
            split.n_slots, split.earlier_share = split.slot + (split.anchor < 0), 1
            split.anchor_side = 0
            if split.anchor >= 0:
                anchor, split.anchor_side = path[split.anchor], path[split.anchor + 1].side
                split.slot = anchor.slot
                split.earlier_share = anchor.earlier_share * share_of(anchor, split.anchor_side)
            split.leaves = 0
            for side in range(1, -1, -1):
                child = tree.nodes[split.node].child + side
                split.values[side] = subtrees[child].mean
                split.leaves |= subtrees[child].is_constant << side
                stack[height] = Branching(<int32_t>child, split.depth + 1, <uint8_t>side)
                height += not subtrees[child].is_constant
            most_slots = max(most_slots, <Py_ssize_t>split.n_slots)
            self.most_depth = max(self.most_depth, <Py_ssize_t>split.depth)
            split += 1
        self.most_slots = max(self.most_slots, most_slots)
        while first < split:
            first.n_points = <int32_t>(most_slots + 1) // 2
            first += 1
        return split

    cdef int keep_rules(self, rule) except -1:
        cdef Py_ssize_t i, q, n
        cdef const double[:, :] found
        self.rules = <double**>self.arena.take_zeros(self.most_slots + 1, sizeof(double*))
        for i in range(self.starts[self.forest.n_trees]):
            n = self.splits[i].n_points
            if self.rules[n] == NULL:
                found = rule(n)
                check_shape("rule", (found.shape[0], found.shape[1]), (2, n))
                self.rules[n] = <double*>self.arena.take_zeros(2 * (n + QUAD), sizeof(double))
                for q in range(n + QUAD):
                    self.rules[n][q] = found[0, min(q, n - 1)]
                for q in range(n):
                    gauss_weights(self.rules, n)[q] = found[1, q]
        return 0

    @property
    def sizes(self):
        """Each tree's number of splits that matter."""
        return np.diff(copy_out(self.starts, self.forest.n_trees + 1, np.intp))

    cdef int check_trees(self, Py_ssize_t first, Py_ssize_t last, Py_ssize_t n_columns) except -1:
        check_shape("X", (n_columns,), (self.n_columns,))
        if not 0 <= first <= last <= self.forest.n_trees:
            raise ValueError(f"trees must be among the {self.forest.n_trees}, got {first}:{last}")
        return 0

    cdef object new_values(self, const Strips* rows):
        return np.zeros((self.n_outputs, self.n_players, rows.count * STRIP))


cdef inline double* gauss_weights(double** rules, Py_ssize_t n_points) noexcept nogil:
    """They follow the points. Both run on for a quad, in which the weights are 0."""
    return rules[n_points] + n_points + QUAD


cdef inline double left_share(
    const TreeView* tree, const double* cover, Py_ssize_t node
) noexcept nogil:
    return cover[tree.nodes[node].child] / cover[node] if cover != NULL and cover[node] else 0.5


cdef inline double share_of(const Split* split, Py_ssize_t side) noexcept nogil:
    return 1 - split.left_share if side else split.left_share


cdef void summarise_subtrees(
    const TreeView* tree, const double* cover, Py_ssize_t k, Subtree* subtrees
) noexcept nogil:
    cdef Py_ssize_t node
    cdef Subtree left, right
    for node in range(tree.n_nodes - 1, -1, -1):
        if tree.nodes[node].feature == LEAF:
            subtrees[node] = Subtree(leaf_values(tree, node)[k], True)
            continue
        left, right = subtrees[tree.nodes[node].child], subtrees[tree.nodes[node].child + 1]
        subtrees[node] = Subtree(
            right.mean + left_share(tree, cover, node) * (left.mean - right.mean),
            left.is_constant & right.is_constant & (left.mean == right.mean),
        )


cdef Strips as_strips(const floating[:, :] X, Arena arena) except *:
    cdef Strips rows = Strips(NULL, NULL, X.shape[1], X.shape[0], (X.shape[0] + STRIP - 1) // STRIP)
    cdef Py_ssize_t row, column, place
    cdef double value
    rows.values = <double*>arena.take_zeros(rows.count * rows.n_columns, STRIP * sizeof(double))
    rows.missing = <uint64_t*>arena.take_zeros(rows.count * rows.n_columns, 8)
    with nogil:
        for row in range(rows.n_rows):
            for column in range(rows.n_columns):
                place, value = row // STRIP * rows.n_columns + column, X[row, column]
                rows.values[place * STRIP + row % STRIP] = value
                rows.missing[place] |= <uint64_t>(value != value) << row % STRIP
    return rows


cdef inline uint64_t rows_going_right(
    const Split* split, const Strips* rows, Py_ssize_t strip, Py_ssize_t first, Py_ssize_t count,
    int level,
) noexcept nogil:
    cdef Py_ssize_t place = strip * rows.n_columns + split.column
    return going_right(
        split.tree, split.node, split.threshold, split.flags, rows.values + place * STRIP + first,
        rows.missing[place] >> first, count, level,
    )
