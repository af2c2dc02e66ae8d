# LevelSplits: where each split switches sides along a group's distinct values, its levels.
# A plain threshold switches once. NaN, category sets and one-hot columns add a few more.
# Uses support/checks, support/memory, support/sort, models/forest, evaluators/descend,
#   evaluators/strip_plan, evaluators/reach

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from nodes cimport CATEGORICAL, TreeView, goes_right
from walking cimport Block, StripCuts, StripSplit, StripTree

cdef enum:
    NO_SWITCH = 0x7FFFFFFF

# One column's value at each level of its group, cut into runs that never fall.
cdef struct LevelValues:
    double* values
    int32_t* run_ends
    Py_ssize_t n_levels
    Py_ssize_t n_sorted  # all the levels, or all but a last one of NaN; otherwise -1


@cython.final
@cython.auto_pickle(False)
cdef class LevelSplits:
    """Group g's levels are numbered from `starts[g]`, and followed by one more that marks the end.
    `at_levels(column)` gives a column's value at each. Any order works, and sorted is fast.
    With sorted levels and no group of two columns, the trees in `plan` go by strips."""

    cdef Arena arena
    cdef Forest forest
    cdef object group_of
    cdef int64_t* starts
    cdef Py_ssize_t n_groups
    cdef Py_ssize_t most_levels
    cdef Py_ssize_t** first_switch  # [tree][node], into `switches`
    cdef int32_t* switches  # a node starts out left; its list ends with NO_SWITCH
    cdef Py_ssize_t n_switches
    cdef Py_ssize_t capacity
    cdef StripPlan plan
    cdef StripCuts** cuts  # [tree][split]; NULL for a tree that goes by items

    def __cinit__(
        self, Forest forest not None, const int32_t[::1] group_of not None,
        const int64_t[::1] starts not None, at_levels, StripPlan plan=None,
    ):
        cdef Py_ssize_t column, group, t, node
        cdef Block block
        self.arena, self.forest, self.group_of = Arena(), forest, np.array(group_of)
        self.n_groups = starts.shape[0] - 1
        check_shape("group_of", (group_of.shape[0],), (forest.n_features,))
        check_bounds(starts, max(1, self.n_groups), INT32_MAX - 1)
        self.starts = <int64_t*>self.arena.take(starts.shape[0], sizeof(int64_t))
        for group in range(starts.shape[0]):
            self.starts[group] = starts[group]
        for group in range(self.n_groups):
            if self.n_levels(group) < 1:
                raise ValueError(f"group {group} must have a level")
            self.most_levels = max(self.most_levels, self.n_levels(group))

        cdef Arena scratch = Arena()
        open_block(&block, scratch, group_of, self.n_groups, 0)
        cdef LevelValues* columns = <LevelValues*>scratch.take(block.stride, sizeof(LevelValues))
        for column in range(group_of.shape[0]):
            group = group_of[column]
            if group != UNSHUFFLED:
                values = at_levels(column)
                check_shape("a column's levels", values.shape, (self.n_levels(group),))
                columns[column] = find_runs(values, scratch)
                plan = None if columns[column].n_sorted < 0 else plan
        self.plan = plan if has_lone_columns(&block, self.n_groups, scratch) else None
        if self.plan is not None and plan.forest is not forest:
            raise ValueError("plan must be made for this forest")

        cdef const TreeView* tree
        self.first_switch = <Py_ssize_t**>self.arena.take(forest.n_trees, sizeof(void*))
        self.cuts = <StripCuts**>self.arena.take_zeros(forest.n_trees, sizeof(void*))
        with nogil:
            for t in range(forest.n_trees):
                if self.plan is not None and plan.trees[t].splits != NULL and (
                    plan.trees[t].chained == NULL
                ):
                    self.cuts[t] = self.cut_splits(plan.trees + t, columns, block.group_of)
                    continue
                tree = forest.views + t
                self.first_switch[t] = <Py_ssize_t*>self.arena.take(tree.n_nodes, sizeof(size_t))
                for node in range(tree.n_nodes):
                    if block.group_of[tree.nodes[node].feature] != UNSHUFFLED:
                        self.first_switch[t][node] = self.n_switches
                        self.add_node(tree, node, columns + tree.nodes[node].feature)

    cdef inline Py_ssize_t n_levels(self, Py_ssize_t group) noexcept nogil:
        return self.starts[group + 1] - self.starts[group] - 1

    cdef StripCuts* cut_splits(
        self, const StripTree* tree, const LevelValues* columns, const int32_t* group_of
    ) except NULL nogil:
        cdef StripCuts* found = <StripCuts*>self.arena.take(tree.n_splits, sizeof(StripCuts))
        cdef const StripSplit* split
        cdef const StripSplit* anchor
        cdef const LevelValues* column
        cdef Py_ssize_t i, low, high
        for i in range(tree.n_splits):
            split, anchor = tree.splits + i, tree.splits + (tree.splits[i].anchor - ROOT)
            if group_of[split.column] == UNSHUFFLED:
                continue
            column = columns + split.column
            low, high = 0, column.n_sorted
            if split.anchor != ROOT:
                low = found[anchor.parent - ROOT].cuts[1 + anchor.is_left]
                high = found[anchor.parent - ROOT].cuts[2 + anchor.is_left]
            found[i].cuts[0], found[i].cuts[2] = low, high
            found[i].cuts[1] = first_above(
                column.values, low, high, edge(split, 1, self.plan.is_single)
            )
            found[i].missing_level = column.n_sorted if column.n_sorted < column.n_levels else -1
        return found

    cdef int add_node(
        self, const TreeView* tree, Py_ssize_t node, const LevelValues* column
    ) except -1 nogil:
        cdef Py_ssize_t start = 0, end, cut, first = self.n_switches
        cdef const int32_t* run_end = column.run_ends
        cdef double threshold = tree.nodes[node].threshold
        if self.n_switches + column.n_levels + 2 > self.capacity:
            self.capacity = 2 * (self.n_switches + column.n_levels + 2)
            self.switches = <int32_t*>self.arena.enlarge(
                self.switches, self.n_switches, self.capacity, 4
            )
        while start < column.n_levels:
            end = start + 1 if tree.flags[node] & CATEGORICAL else run_end[0]
            run_end += 1
            if end == start + 1:
                cut = start + (not goes_right(tree, node, column.values[start]))
            else:
                cut = first_above(column.values, start, end, threshold)
            # An odd count of switches so far means heading right.
            self.switches[self.n_switches] = start
            self.n_switches += cut > start and (self.n_switches - first) % 2 == 1
            self.switches[self.n_switches] = cut
            self.n_switches += cut < end and (self.n_switches - first) % 2 == 0
            start = end
        self.switches[self.n_switches] = self.switches[self.n_switches + 1] = NO_SWITCH
        self.n_switches += 1 + (self.n_switches == first)
        return 0


cdef LevelValues find_runs(const double[::1] values, Arena arena) except *:
    cdef Py_ssize_t n = values.shape[0], level, n_runs = 0
    cdef LevelValues column = LevelValues(
        <double*>arena.take(n, sizeof(double)), <int32_t*>arena.take(n, sizeof(int32_t)), n, n
    )
    for level in range(n):
        column.values[level] = values[level]
        if level + 1 == n or not values[level] <= values[level + 1]:
            column.run_ends[n_runs] = level + 1
            n_runs += 1
    cdef bint ends_missing = values[n - 1] != values[n - 1]
    column.n_sorted = n - ends_missing
    if column.run_ends[0] < column.n_sorted or (column.n_sorted and values[0] != values[0]):
        column.n_sorted = -1
    return column
