# The forked walk of a tree with few leaf values, by strips: trace one, then add its changes.
# Uses evaluators/descend, evaluators/lanes, evaluators/sums, evaluators/items,
#   evaluators/strip_plan, evaluators/reach

from cython cimport floating
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from bits cimport count_bits, lowest_bit
from nodes cimport TreeView
from walking cimport (
    BY_ITEMS, BY_STRIPS, UNTRIED, Changes, Strategy, Strip, StripSplit, StripTree, Walk,
)

# Rough cycles, to choose between strips and items.
cdef enum:
    CHANGE_COST = 8
    STEP_COST = 30
    LANE_STEP_COST = 6
cdef Py_ssize_t SPLIT_COSTS[3]
SPLIT_COSTS = [50, 18, 12]  # by level


cdef bint strips_pay(
    const Walk* walk, const Strip* strip, const StripTree* plan, int level
) noexcept nogil:
    cdef Py_ssize_t by_strips = plan.n_splits * SPLIT_COSTS[level], by_items = 0, i, lanes
    for i in range(plan.n_splits):
        lanes = walk.n_lanes * (walk.block.group_of[plan.splits[i].column] != UNSHUFFLED)
        by_items += count_bits(strip.reach[ROOT + i].own) * (STEP_COST + lanes * LANE_STEP_COST)
    for i in range(strip.n_changes):
        by_strips += count_bits(strip.changes[i].rows) * CHANGE_COST
    return by_strips < by_items


cdef inline uint32_t lanes_by_chain(
    const Walk* walk, const TreeView* tree, const StripTree* plan, const StripSplit* split,
    Py_ssize_t side, const floating* values, Py_ssize_t row, bint plain, int level,
) noexcept nogil:
    """The donors that take this side, having passed each split on their group above it."""
    cdef uint32_t lanes = walk.all_lanes, is_left = <uint32_t>(side - 1)
    while True:
        lanes &= is_left ^ lanes_going_right(
            walk, tree, values, <Py_ssize_t>split.edges.doubles[2], row, plain, level
        )
        if split.anchor == ROOT or not lanes:
            return lanes
        split = plan.splits + (split.anchor - ROOT)
        is_left, split = <uint32_t><int>split.is_left, plan.splits + (split.parent - ROOT)


cdef inline void add_changes(
    const Walk* walk, const Strip* strip, const TreeView* tree, const StripTree* plan,
    const floating* values, Py_ssize_t first, Py_ssize_t index, bint has_one, bint plain,
    int level,
) noexcept nogil:
    cdef Changes changes = strip.changes[index]
    cdef const StripSplit* split = plan.splits + (changes.place - ROOT)
    cdef Py_ssize_t padded = walk.padded, cell_size = walk.n_outputs * padded, row, side
    cdef Py_ssize_t slot_cell = walk.slot_of[split.column] * walk.pitch + first
    cdef Py_ssize_t group_cell = walk.block.group_of[split.column] * walk.pitch + first
    cdef double* sums = walk.sums + group_cell * cell_size + tree.output * padded
    cdef uint64_t left = ~strip.reach[changes.place].right, rows = changes.rows
    cdef uint32_t lanes, missing
    cdef uint8_t other, own
    cdef bint is_single = sizeof(floating) == 4
    if walk.block.group_of[split.column] == UNSHUFFLED:
        return
    cdef const floating* every_value = values
    values += slot_cell * padded
    while rows:
        row = lowest_bit(rows)
        rows &= rows - 1
        side = left >> row & 1
        if split.is_chained:
            lanes = lanes_by_chain(
                walk, tree, plan, split, side, every_value, first + row, plain, level
            )
            if not lanes:
                continue
        else:
            lanes = lanes_above(values + row * padded, edge(split, side, is_single), level)
            lanes |= split.unbounded[side]
            lanes &= ~lanes_above(values + row * padded, edge(split, side + 1, is_single), level)
            if not plain:
                missing = walk.missing[slot_cell + row]
                lanes = (lanes & ~missing) | (missing & split.takes_missing[side])
        other = strip.codes[<Py_ssize_t>split.child[side] * STRIP + row]
        own = strip.codes[changes.place * STRIP + row]
        if has_one:
            add_to_lanes(
                sums + row * cell_size, padded, lanes, plan.values[other] - plan.values[own], level
            )
        else:
            add_leaf(walk, tree, plan.leaves[other], sums + row * cell_size, lanes, 1, level)
            add_leaf(walk, tree, plan.leaves[own], sums + row * cell_size, lanes, -1, level)


cdef inline Strategy walk_strip(
    Walk* shared, Strip* shared_strip, const TreeView* tree, const StripTree* shared_plan,
    const floating* values, Py_ssize_t first, uint64_t rows, bint plain, int level,
) noexcept nogil:
    """As walk_items; unless that proves quicker, and then nothing is done."""
    trace_reach(shared_strip, shared_plan, first, rows, level)
    if shared_plan.strategy == UNTRIED and not strips_pay(shared, shared_strip, shared_plan, level):
        return BY_ITEMS
    cdef Walk walk = shared[0]
    cdef Strip strip = shared_strip[0]
    cdef StripTree plan = shared_plan[0]
    cdef Py_ssize_t i
    if has_one_value(&walk, tree):
        for i in range(strip.n_changes):
            add_changes(&walk, &strip, tree, &plan, values, first, i, True, plain, level)
    else:
        for i in range(strip.n_changes):
            add_changes(&walk, &strip, tree, &plan, values, first, i, False, plain, level)
    for i in range(STRIP):
        walk.own_leaf[first + i] = plan.leaves[strip.codes[ROOT * STRIP + i]]
    return BY_STRIPS
