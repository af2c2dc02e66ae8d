# What the walk by strips needs to know of each tree, worked out once for all rows.
# Uses support/checks, support/memory, models/forest, evaluators/descend

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from bits cimport on_grid, round_down
from nodes cimport CATEGORICAL, LEAF, MISSING_LEFT, Node, TreeView
from walking cimport BY_ITEMS, UNTRIED, StripSplit, StripTree

import numpy as np

# Leaves with equal values share a code. Places below N_CODES are codes, and the rest are splits.
cdef enum:
    N_CODES = 256
    ROOT = N_CODES
    MAX_SPLITS = 1 << 14
    CODE_TABLE_BITS = 9
    ALL_LANES = 0xFFFF

# Before `node` is planned, or with no node after a subtree, a leader takes `place` as its anchor.
cdef struct Visit:
    int32_t node
    int32_t column
    uint16_t place

cdef struct Planner:
    StripSplit splits[MAX_SPLITS]
    Visit stack[2 * MAX_SPLITS + 1]
    uint16_t by_level[MAX_SPLITS]  # places
    uint16_t new_place[ROOT + MAX_SPLITS]
    int32_t leaves[N_CODES]
    double values[N_CODES]
    uint16_t code_table[1 << CODE_TABLE_BITS]  # codes plus 1, by a hash of the value
    Py_ssize_t n_splits
    Py_ssize_t n_codes
    uint16_t* anchors  # by leader
    const int32_t* leaders  # by column: the first of its group
    double shift
    bint is_single
    bint last_only


cdef inline double edge(const StripSplit* split, Py_ssize_t index, bint is_single) noexcept nogil:
    if is_single:
        return split.edges.singles[index]
    return split.edges.doubles[index]


cdef inline Py_ssize_t leaf_code(Planner* plan, const TreeView* tree, int32_t leaf) noexcept nogil:
    """N_CODES where the codes have run out."""
    cdef double summary = tree.nodes[leaf].threshold
    cdef uint64_t slot
    if tree.width == 1 or plan.last_only or (tree.width > 2 and summary >= 0):
        memcpy(&slot, &summary, 8)
        slot = ((slot ^ slot >> 29) * 0x9E3779B97F4A7C15ULL) >> (64 - CODE_TABLE_BITS)
        while plan.code_table[slot]:
            if tree.nodes[plan.leaves[plan.code_table[slot] - 1]].threshold == summary:
                return plan.code_table[slot] - 1
            slot = (slot + 1) % (1 << CODE_TABLE_BITS)
        plan.code_table[slot] = plan.n_codes + 1
    if plan.n_codes == N_CODES:
        return N_CODES
    plan.leaves[plan.n_codes], plan.values[plan.n_codes] = leaf, on_grid(summary, plan.shift)
    plan.n_codes += 1
    return plan.n_codes - 1


cdef inline void bound_split(
    Planner* plan, StripSplit* split, const Node* node, int32_t index, uint8_t flags
) noexcept nogil:
    cdef double low = NAN, high = INFINITY
    cdef uint16_t takes_missing = ALL_LANES
    cdef bint missing_right = not flags & MISSING_LEFT
    cdef const StripSplit* above
    cdef int32_t side
    split.column, split.anchor = node.feature, plan.anchors[plan.leaders[node.feature]]
    split.node, split.is_chained = index, (flags & CATEGORICAL) != 0
    if split.anchor != ROOT:
        above = plan.splits + plan.splits[split.anchor - ROOT].parent - ROOT
        side = 1 + plan.splits[split.anchor - ROOT].is_left
        split.is_chained |= above.is_chained | (above.column != split.column)
        if not split.is_chained:
            low, high = edge(above, side, plan.is_single), edge(above, side + 1, plan.is_single)
            takes_missing = above.takes_missing[side]
    # A threshold beyond the values that get here is moved to their edge, which changes no answer.
    cdef double threshold = min(high, low if low > node.threshold else node.threshold)
    if plan.is_single:
        split.edges.singles = [low, round_down(threshold), high]
    else:
        split.edges.doubles = [low, threshold, high]
    split.missing_right = -missing_right
    split.takes_missing[missing_right], split.takes_missing[not missing_right] = takes_missing, 0


cdef bint plan_tree(Planner* plan, const TreeView* tree) noexcept nogil:
    """False where the tree has no split, too many, or too many leaf values."""
    cdef Py_ssize_t depth = 1, side, place
    cdef bint fits = True
    cdef const Node* node
    cdef StripSplit* split
    cdef Visit visit
    if not 0 < tree.n_nodes // 2 <= MAX_SPLITS:
        return False
    memset(plan.code_table, 0, sizeof(plan.code_table))
    plan.n_splits, plan.n_codes = 1, 0
    plan.splits[0].parent, plan.splits[0].is_left = ROOT - 1, 0
    plan.stack[0] = Visit(0, 0, ROOT)
    while depth:
        depth -= 1
        visit = plan.stack[depth]
        plan.anchors[visit.column] = visit.place
        if visit.node < 0 or not fits:  # after a failure the stack still unwinds the anchors
            continue
        node, split = tree.nodes + visit.node, plan.splits + visit.place - ROOT
        bound_split(plan, split, node, visit.node, tree.flags[visit.node])
        plan.stack[depth] = Visit(-1, plan.leaders[node.feature], split.anchor)
        depth += 1
        for side in range(2):
            if tree.nodes[node.child + side].feature == LEAF:
                place = leaf_code(plan, tree, node.child + side) if fits else 0
                fits &= place < N_CODES
            else:
                place = ROOT + plan.n_splits
                plan.splits[plan.n_splits].parent = visit.place
                plan.splits[plan.n_splits].is_left = side - 1
                plan.n_splits += 1
                plan.stack[depth] = Visit(node.child + side, plan.leaders[node.feature], place)
                depth += 1
            split.child[side] = place
    return fits


cdef void order_by_level(Planner* plan, StripSplit* out) noexcept nogil:
    """Then a pass over the splits seldom waits for the one just before."""
    cdef Py_ssize_t i, side, count = 1
    cdef uint16_t* new_place = plan.new_place
    for i in range(ROOT):
        new_place[i] = i
    plan.by_level[0] = ROOT
    for i in range(plan.n_splits):
        new_place[plan.by_level[i]] = ROOT + i
        out[i] = plan.splits[plan.by_level[i] - ROOT]
        out[i].parent, out[i].anchor = new_place[out[i].parent], new_place[out[i].anchor]
        for side in range(2):
            if out[i].child[side] >= ROOT:
                plan.by_level[count], out[i].child[side] = out[i].child[side], ROOT + count
                count += 1


cdef object group_leaders(const int32_t[::1] group_of):
    """The first column of each column's group. One that is in no group leads itself."""
    found = np.arange(group_of.shape[0], dtype=np.int32)
    cdef int32_t[::1] leaders = found
    cdef Py_ssize_t column, n_groups = 0
    for column in range(group_of.shape[0]):
        n_groups = max(n_groups, <Py_ssize_t>group_of[column] + 1)
    cdef Arena arena = Arena()
    cdef int32_t* firsts = <int32_t*>arena.take_zeros(n_groups + 1, 4)  # plus 1
    for column in range(group_of.shape[0]):
        if group_of[column] >= 0:
            if not firsts[group_of[column]]:
                firsts[group_of[column]] = column + 1
            leaders[column] = firsts[group_of[column]] - 1
    return found


@cython.final
@cython.auto_pickle(False)
cdef class StripPlan:
    """Lets `forked_walk` take a forest's trees by strips, where they allow it, for `n_outputs`,
    data in single precision or not, and columns that move together as in `group_of`."""

    cdef Forest forest
    cdef bint is_single
    cdef bint last_only
    cdef Arena arena
    cdef StripTree* trees
    cdef int32_t[::1] leaders
    cdef readonly Py_ssize_t most_splits

    def __cinit__(
        self, Forest forest not None, Py_ssize_t n_outputs, bint is_single,
        const int32_t[::1] group_of not None,
    ):
        check_shape("group_of", (group_of.shape[0],), (forest.n_features,))
        self.leaders = group_leaders(group_of)
        self.forest, self.is_single, self.arena = forest, is_single, Arena()
        self.last_only = forest.takes_last_only(n_outputs)
        self.trees = <StripTree*>self.arena.take_zeros(forest.n_trees, sizeof(StripTree))
        cdef Arena scratch = Arena()
        cdef Planner* plan = <Planner*>scratch.take(1, sizeof(Planner))
        plan.anchors = <uint16_t*>scratch.take(forest.n_features, 2)
        plan.shift = grid_shift(forest.largest_sum)
        plan.is_single, plan.last_only = is_single, self.last_only
        plan.leaders = &self.leaders[0]
        cdef Py_ssize_t t
        with nogil:
            for t in range(forest.n_features):
                plan.anchors[t] = ROOT
            for t in range(forest.n_trees):
                self.trees[t].strategy = BY_ITEMS
                if plan_tree(plan, forest.views + t):
                    self.keep(plan, self.trees + t, forest.views + t)
                    self.trees[max(0, t - 1)].next_splits = <size_t>self.trees[t].splits

    cpdef bint serves(self, const int32_t[::1] group_of) except -1:
        """Whether each shuffled group has just the columns that move together in this plan."""
        check_shape("group_of", (group_of.shape[0],), (self.leaders.shape[0],))
        cdef int32_t[::1] leaders = group_leaders(group_of)
        cdef Py_ssize_t column
        for column in range(group_of.shape[0]):
            if group_of[column] != group_of[self.leaders[column]] or (
                group_of[column] != UNSHUFFLED and leaders[column] != self.leaders[column]
            ):
                return False
        return True

    cdef int check_use(self, Forest forest, bint last_only, bint is_single) except -1:
        if forest is not self.forest or last_only != self.last_only or is_single != self.is_single:
            raise ValueError("plan must be made for this forest, precision and number of outputs")
        return 0

    cdef int keep(self, Planner* plan, StripTree* tree, const TreeView* view) except -1 nogil:
        cdef Py_ssize_t n_splits = plan.n_splits, n_codes = plan.n_codes, i
        for i in range(n_splits):
            if plan.splits[i].is_chained:
                tree.chained = view
        tree.splits = <StripSplit*>self.arena.take(n_splits, sizeof(StripSplit))
        order_by_level(plan, tree.splits)
        tree.leaves = <int32_t*>self.arena.enlarge(plan.leaves, n_codes, n_codes, sizeof(int32_t))
        tree.values = <double*>self.arena.enlarge(plan.values, n_codes, n_codes, sizeof(double))
        tree.n_splits, tree.strategy = n_splits, UNTRIED
        self.most_splits = max(self.most_splits, n_splits)
        return 0
