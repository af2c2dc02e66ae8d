# The forked walk of a tree with few leaf values, by strips: trace one, then add its changes.
# Uses support/cpu, evaluators/descend, evaluators/lanes, evaluators/sums, evaluators/items,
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
        lanes &= is_left ^ lanes_going_right(walk, tree, values, split.node, row, plain, level)
        if split.anchor == ROOT or not lanes:
            return lanes
        split = plan.splits + (split.anchor - ROOT)
        is_left, split = <uint32_t><int>split.is_left, plan.splits + (split.parent - ROOT)


cdef inline void add_changes(
    const Walk* walk, const Strip* strip, const TreeView* tree, const StripTree* plan,
    const floating* values, Py_ssize_t first, Py_ssize_t index, bint is_simple, bint plain,
    int level,
) noexcept nogil:
    """`is_simple` promises one value in each leaf, and sums that aren't ordered."""
    cdef Changes changes = strip.changes[index]
    cdef const StripSplit* split = plan.splits + (changes.place - ROOT)
    cdef Py_ssize_t padded = walk.padded, cell_size = walk.n_outputs * padded, row, side
    cdef Py_ssize_t slot_cell = walk.slot_of[split.column] * walk.pitch + first
    cdef Py_ssize_t group_cell = walk.block.group_of[split.column] * walk.pitch + first
    cdef double* sums = walk.sums + group_cell * cell_size + tree.output * padded
    cdef uint64_t left = ~strip.reach[changes.place].right, rows = changes.rows
    cdef const uint8_t* own_codes = strip.codes + changes.place * STRIP
    cdef const floating* edges = <const floating*>&split.edges
    cdef const floating* cells = values + slot_cell * padded
    cdef bint is_chained = split.is_chained
    cdef uint32_t lanes, missing
    cdef uint8_t other, own
    if walk.block.group_of[split.column] == UNSHUFFLED:
        return
    while rows:
        row = lowest_bit(rows)
        rows &= rows - 1
        side = left >> row & 1
        other, own = strip.codes[<Py_ssize_t>split.child[side] * STRIP + row], own_codes[row]
        if is_chained:
            lanes = lanes_by_chain(walk, tree, plan, split, side, values, first + row, plain, level)
            if not lanes:
                continue
        elif level == AVX2 and is_simple:
            add_to_lanes_between(
                sums + row * cell_size, padded, cells + row * padded, edges + side,
                0 if plain else split.takes_missing[side], plan.values[other] - plan.values[own],
            )
            continue
        else:
            lanes = lanes_above(cells + row * padded, edges[side], level)
            lanes |= ALL_LANES * (edges[side] != edges[side])
            lanes &= ~lanes_above(cells + row * padded, edges[side + 1], level)
            if not plain:
                missing = walk.missing[slot_cell + row]
                lanes = (lanes & ~missing) | (missing & split.takes_missing[side])
        if is_simple:
            add_to_lanes(
                sums + row * cell_size, padded, lanes, plan.values[other] - plan.values[own], level
            )
            continue
        if walk.ordered:  # deeper splits come first, and a donor's last turn settles its leaf
            lanes &= walk.on_path[group_cell + row]
            walk.on_path[group_cell + row] ^= lanes
        else:
            add_leaf(walk, tree, plan.leaves[own], sums + row * cell_size, lanes, -1, level)
        add_leaf(walk, tree, plan.leaves[other], sums + row * cell_size, lanes, 1, level)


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
    cdef const uint8_t* own_codes = strip.codes + ROOT * STRIP
    cdef double* own_sums = walk.own_sums + first * walk.n_outputs + tree.output
    cdef Py_ssize_t i
    if has_one_value(&walk, tree) and not walk.ordered:
        for i in range(strip.n_changes):
            add_changes(&walk, &strip, tree, &plan, values, first, i, True, plain, level)
        while rows:
            i = lowest_bit(rows)
            rows &= rows - 1
            own_sums[i * walk.n_outputs] += plan.values[own_codes[i]]
    else:
        for i in range(strip.n_changes):
            add_changes(&walk, &strip, tree, &plan, values, first, i, False, plain, level)
        for i in range(STRIP):
            walk.own_leaf[first + i] = plan.leaves[own_codes[i]]
        add_own_leaves(shared, tree, first, rows, level)
    return BY_STRIPS
