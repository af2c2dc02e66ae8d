# The exact walk: every row's outputs as a step function of the donor, over all donors at once.
# An item carries a span of levels in place of lanes.
# Uses support/cpu, support/checks, support/memory, models/forest, models/predict,
#   evaluators/descend, evaluators/lanes, evaluators/items, evaluators/strip_plan, evaluators/reach,
#   evaluators/strips, evaluators/level_splits, evaluators/steps

cimport cython
from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from bits cimport lowest_bit, on_grid, select
from nodes cimport LEAF, TreeView, next_node
from walking cimport Block, Item, Queues, Strip, StripCuts, StripSplit, StripTree, Sweep

cdef struct Span:
    int32_t low
    int32_t high

# What one leaf changes in one output, over a span. Each row and group has a chain of them.
cdef struct Change:
    double amount
    int32_t low
    int32_t high
    int32_t output
    int32_t previous


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class ExactWalk:
    cdef Arena arena
    cdef LevelSplits splits
    cdef Block block
    cdef Strip strip
    cdef Queues queues
    cdef Span* spans
    cdef Py_ssize_t n_spans
    cdef Py_ssize_t capacity  # of the spans, and so of each queue
    cdef Change* changes
    cdef Py_ssize_t n_changes
    cdef Py_ssize_t change_capacity
    cdef int32_t* last_change  # [row, group]; 0 for none
    cdef int64_t* last_visit  # [group]
    cdef int64_t visit
    cdef int32_t* own_leaf  # [row]
    cdef double shift
    cdef bint last_only

    cdef inline int reserve(self, Py_ssize_t extra) except -1 nogil:
        cdef Queues* queues = &self.queues
        extra += ITEMS_ABREAST
        if self.n_spans + extra < self.capacity:
            return 0
        self.capacity = 2 * (self.n_spans + extra + 1)
        self.spans = <Span*>self.arena.enlarge(
            self.spans, self.n_spans, self.capacity, sizeof(Span)
        )
        queues.moving = self.enlarged(queues.moving, queues.n_moving)
        queues.forking = self.enlarged(queues.forking, queues.n_forking)
        queues.arrived = self.enlarged(queues.arrived, queues.n_arrived)
        return 0

    cdef Item* enlarged(self, Item* items, Py_ssize_t count) except NULL nogil:
        return <Item*>self.arena.enlarge(items, count, self.capacity, sizeof(Item))

    cdef inline void push(
        self, Item item, int32_t low, int32_t high, bint wanted
    ) noexcept nogil:
        item.donors = self.n_spans
        self.spans[self.n_spans] = Span(low, high)
        self.queues.moving[self.queues.n_moving] = item
        self.n_spans += wanted
        self.queues.n_moving += wanted

    cdef inline int start_row(self, const TreeView* tree, int32_t row, bint plain) except -1 nogil:
        """Follow the row's own path, and start all of a group's levels where it is first tested."""
        cdef int32_t at = 0, group
        self.reserve(self.splits.n_groups)
        self.visit += 1
        while tree.nodes[at].feature != LEAF:
            group = self.block.group_of[tree.nodes[at].feature]
            if group != UNSHUFFLED:
                self.push(
                    Item(at, group, row, 0), 0, self.splits.n_levels(group),
                    self.last_visit[group] != self.visit,
                )
                self.last_visit[group] = self.visit
            at = next_node(tree, at, self.block.rows + row * self.block.stride, plain)
        self.own_leaf[row] = at
        return 0

    cdef int split(self, const TreeView* tree, const Py_ssize_t* first_switch) except -1 nogil:
        cdef Py_ssize_t i, side
        cdef const int32_t* switch
        cdef int32_t child, low, high
        cdef Item item
        self.reserve(2 * self.queues.n_forking)
        for i in range(self.queues.n_forking):
            item = self.queues.forking[i]
            low, high = self.spans[item.donors].low, self.spans[item.donors].high
            switch = self.splits.switches + first_switch[item.node]
            child = item.node = tree.nodes[item.node].child
            if switch[1] == NO_SWITCH:
                self.push(item, low, min(high, switch[0]), low < switch[0])
                item.node = child + 1
                self.push(item, max(low, switch[0]), high, switch[0] < high)
                continue
            side = 0
            while low < high:
                self.reserve(2 * self.queues.n_forking)
                item.node = child + side % 2
                self.push(item, low, min(high, switch[side]), low < switch[side])
                low = max(low, switch[side])
                side += 1
        self.queues.n_forking = 0
        return 0

    cdef inline double value(
        self, const TreeView* tree, Py_ssize_t leaf, Py_ssize_t k
    ) noexcept nogil:
        if self.last_only:
            return on_grid(tree.nodes[leaf].threshold, self.shift)
        return on_grid(leaf_values(tree, leaf)[k], self.shift)

    cdef int reserve_changes(self, Py_ssize_t extra) except -1 nogil:
        cdef Py_ssize_t needed = self.n_changes + extra + 1
        if needed > INT32_MAX:
            with gil:
                raise MemoryError("one row reaches more than 2**31 leaves")
        if needed > self.change_capacity:
            self.changes = <Change*>self.arena.enlarge(
                self.changes, min(self.n_changes, self.change_capacity), 4 * needed, sizeof(Change)
            )
            self.change_capacity = 4 * needed
        return 0

    cdef inline void record(
        self, const TreeView* tree, Item item, Span span, Py_ssize_t replaced
    ) noexcept nogil:
        """Over a span, the item's leaf takes the place of another."""
        cdef int32_t* last = self.last_change + item.row * self.splits.n_groups + item.group
        cdef double amount
        cdef bint matters
        cdef Py_ssize_t k
        for k in range(1 if self.last_only else tree.width):
            amount = self.value(tree, item.node, k) - self.value(tree, replaced, k)
            matters = (amount != 0) & (span.low < span.high)
            self.changes[self.n_changes] = Change(
                amount, span.low, span.high, tree.output + k, last[0]
            )
            last[0] = select(matters, self.n_changes, last[0])
            self.n_changes += matters

    cdef int walk_items(
        self, Py_ssize_t t, Py_ssize_t first, uint64_t rows, bint plain
    ) except -1 nogil:
        cdef const TreeView* tree = self.splits.forest.views + t
        cdef Py_ssize_t i
        cdef Item item
        self.n_spans = self.queues.n_arrived = 0
        while rows:
            if plain:
                self.start_row(tree, first + lowest_bit(rows), True)
            else:
                self.start_row(tree, first + lowest_bit(rows), False)
            rows &= rows - 1
        while self.queues.n_moving:
            if plain:
                advance(&self.queues, tree, &self.block, True)
            else:
                advance(&self.queues, tree, &self.block, False)
            self.split(tree, self.splits.first_switch[t])
        self.reserve_changes(self.queues.n_arrived * tree.width)
        for i in range(self.queues.n_arrived):
            item = self.queues.arrived[i]
            self.record(tree, item, self.spans[item.donors], self.own_leaf[item.row])
        return 0

    cdef int walk_strip(self, Py_ssize_t t, Py_ssize_t first, uint64_t rows) except -1 nogil:
        cdef const TreeView* tree = self.splits.forest.views + t
        cdef const StripTree* plan = self.splits.plan.trees + t
        cdef const uint8_t* codes = self.strip.codes
        cdef const StripSplit* split
        cdef StripCuts cuts
        cdef Py_ssize_t i, place, row, side, own
        cdef Item item
        trace_reach(&self.strip, plan, first, rows, vector_level)
        for i in range(self.strip.n_changes):
            rows, place = self.strip.changes[i].rows, self.strip.changes[i].place
            split = plan.splits + (place - ROOT)
            item.group = self.block.group_of[split.column]
            if item.group == UNSHUFFLED:
                continue
            cuts = self.splits.cuts[t][place - ROOT]
            if self.n_changes + 2 * STRIP * tree.width >= self.change_capacity:
                self.reserve_changes(2 * STRIP * tree.width)
            while rows:
                row = lowest_bit(rows)
                rows &= rows - 1
                side = ~self.strip.reach[place].right >> row & 1
                item.row = first + row
                item.node = plan.leaves[codes[<Py_ssize_t>split.child[side] * STRIP + row]]
                own = plan.leaves[codes[place * STRIP + row]]
                self.record(tree, item, Span(cuts.cuts[side], cuts.cuts[side + 1]), own)
                if cuts.missing_level >= 0 and split.takes_missing[side]:
                    self.record(tree, item, Span(cuts.missing_level, cuts.missing_level + 1), own)
        for row in range(STRIP):
            self.own_leaf[first + row] = plan.leaves[codes[ROOT * STRIP + row]]
        return 0

    cdef int walk_rows(
        self, Py_ssize_t t, const unsigned char[:, :] voters, double[:, ::1] own, bint plain
    ) except -1 nogil:
        cdef const TreeView* tree = self.splits.forest.views + t
        cdef Py_ssize_t first, row, k
        cdef uint64_t rows
        for first in range(0, own.shape[0], 64):
            rows = voting_rows(voters, t, first, own.shape[0])
            if self.splits.cuts[t] != NULL:
                self.walk_strip(t, first, rows)
            else:
                self.walk_items(t, first, rows, plain)
            while rows:
                row = first + lowest_bit(rows)
                rows &= rows - 1
                for k in range(1 if self.last_only else tree.width):
                    own[row, tree.output + k] += self.value(tree, self.own_leaf[row], k)
        return 0


def exact_walk(
    LevelSplits splits not None,
    const floating[:, :] X not None,
    double[:, ::1] own not None,
    const unsigned char[:, :] voters=None,
):
    """Fill `own` with the raw sums of a few rows, and return (bounds, steps, raw). Row i's steps
    are `bounds[i]:bounds[i + 1]`: each is a group, a first level and an end, and its raw sums."""
    cdef Forest forest = splits.forest
    cdef Py_ssize_t n_rows = X.shape[0], width = own.shape[1], n_groups = splits.n_groups
    check_shape("X", (n_rows, X.shape[1]), (own.shape[0], forest.n_features))
    if voters is not None:
        check_shape("voters", (voters.shape[0], voters.shape[1]), (forest.n_trees, n_rows))
    cdef ExactWalk walk = ExactWalk()
    cdef Arena arena = Arena()
    walk.arena, walk.splits, walk.n_changes = arena, splits, 1
    walk.last_only = forest.takes_last_only(width)
    walk.shift = grid_shift(forest.largest_sum)
    open_block(&walk.block, arena, splits.group_of, n_groups, n_rows)
    walk.last_change = <int32_t*>arena.take_zeros(n_rows * n_groups, sizeof(int32_t))
    walk.last_visit = <int64_t*>arena.take_zeros(n_groups, sizeof(int64_t))
    walk.own_leaf = <int32_t*>arena.take(n_rows + STRIP, sizeof(int32_t))
    cdef StripPlan plan = splits.plan
    if plan is not None:
        plan.check_use(forest, walk.last_only, sizeof(floating) == 4)
        open_strips(&walk.strip, arena, &walk.block, n_rows, plan)
    cdef Py_ssize_t row, group, t, count = 0
    cdef bint plain
    with nogil:
        plain = not (load_rows(X, 0, n_rows, walk.block.rows) or forest.has_categories)
        if plan is not None:
            load_strips(&walk.strip, &walk.block, n_rows, <floating*>walk.strip.columns)
        for row in range(n_rows):
            for t in range(width):
                own[row, t] = on_grid(forest.start[t + walk.last_only], walk.shift)
        for t in range(forest.n_trees):
            walk.walk_rows(t, voters, own, plain)

    cdef Py_ssize_t most = min(2 * walk.n_changes, n_rows * splits.starts[n_groups] + 1)
    found = np.zeros(n_rows + 1, np.int64), np.empty((most, 3), np.int32), np.empty((most, width))
    cdef int64_t[::1] bounds = found[0]
    cdef int32_t[:, ::1] steps = found[1]
    cdef double[:, ::1] raw = found[2]
    cdef Sweep sweep = Sweep(
        <double*>arena.take_zeros(splits.most_levels + 1, width * sizeof(double)),
        <uint64_t*>arena.take_zeros(splits.most_levels // 64 + 1, 8),
        <uint64_t*>arena.take_zeros(splits.most_levels // 4096 + 1, 8),
        width,
    )
    cdef int32_t link
    cdef Change change
    with nogil:
        for row in range(n_rows):
            for group in range(n_groups):
                link = walk.last_change[row * n_groups + group]
                while link:
                    change = walk.changes[link]
                    add_jump(&sweep, change.low, change.output, change.amount)
                    add_jump(&sweep, change.high, change.output, -change.amount)
                    link = change.previous
                count += write_steps(
                    &sweep, splits.n_levels(group), group, splits.starts[group], &own[row, 0],
                    &steps[count, 0], &raw[count, 0],
                )
            bounds[row + 1] = count
    return found[0], found[1][:count], found[2][:count]
