# The forked walk of a tree with few leaf values, by strips: 64 rows at a time, a bit each.
#
# Let u(node) be the leaf that a row's own values reach from a node. A donor's leaf differs from
# u(root) by a telescoping sum: u(other child) - u(own child), at each split on the shuffled column
# that the donor reaches and leaves by the other side. So one pass down finds the rows that some
# donor could bring to each split, one pass up finds u, and only what is left is done row by row.

from cython cimport floating
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from bits cimport count_bits, lowest_bit
from nodes cimport TreeView

# Rough cycles, to choose between strips and items.
cdef enum:
    CHANGE_COST = 8
    STEP_COST = 30
    LANE_STEP_COST = 6
cdef Py_ssize_t SPLIT_COSTS[3]
SPLIT_COSTS = [50, 18, 12]  # by level

# The rows at one place.
cdef struct Reach:
    uint64_t own  # by their own values
    uint64_t near  # by those and other values of one column
    uint64_t strayed  # by other values of the parent's column
    uint64_t forks  # by other values of this split's column, or their own
    uint64_t right  # whose own values go right from here

# The rows for which a split is worth a look at the donors.
cdef struct Changes:
    uint64_t rows
    Py_ssize_t place

cdef struct Strip:
    void* columns  # [strip, column, row], in the precision of the data
    uint64_t* missing  # [strip, column]
    Reach* reach  # [place]
    uint8_t* codes  # [place, row]: the code of u
    Changes* changes


cdef int open_strips(
    Strip* strip, Arena arena, Py_ssize_t n_columns, Py_ssize_t value_size, Py_ssize_t most_splits
) except -1:
    strip.columns = arena.take_zeros(n_columns, STRIP * value_size)
    strip.missing = <uint64_t*>arena.take(n_columns, 8)
    strip.reach = <Reach*>arena.take(ROOT + most_splits, sizeof(Reach))
    strip.codes = <uint8_t*>arena.take_zeros(ROOT + most_splits, STRIP)
    strip.changes = <Changes*>arena.take(most_splits + 1, sizeof(Changes))
    cdef int code
    for code in range(N_CODES):
        memset(strip.codes + code * STRIP, code, STRIP)
    return 0


cdef void load_strips(
    Strip* strip, const Block* block, Py_ssize_t count, floating* columns
) noexcept nogil:
    cdef Py_ssize_t n_features = block.stride - 1, row, column, place
    cdef double value
    memset(strip.missing, 0, (count + STRIP - 1) // STRIP * n_features * 8)
    for row in range(count):
        for column in range(n_features):
            value = block.rows[row * block.stride + column]
            place = row // STRIP * n_features + column
            columns[place * STRIP + row % STRIP] = <floating>value
            strip.missing[place] |= <uint64_t>(value != value) << row % STRIP


cdef inline void reach_splits(
    const Strip* strip, const StripTree* plan, const floating* columns, const uint64_t* missing,
    uint64_t rows, bint plain, int level,
) noexcept nogil:
    cdef Reach* reach = strip.reach
    cdef Reach* here = reach + ROOT
    cdef const Reach* parent
    cdef const StripSplit* split
    cdef Py_ssize_t i
    cdef uint64_t own, near, goes
    for i in range(plan.n_splits):
        split = plan.splits + i
        here[i].right = strip_above(
            columns + <Py_ssize_t>split.column * STRIP, edge(split, 1, sizeof(floating) == 4), level
        )
        if not plain:
            here[i].right |= missing[split.column] & <uint64_t>split.missing_right
    reach[ROOT - 1] = Reach(rows, rows, 0, rows, rows)  # stands for the root's parent
    for i in range(plan.n_splits):
        split = plan.splits + i
        parent = reach + split.parent
        goes = parent.right ^ <uint64_t>split.is_left
        own, near = parent.own & goes, (parent.near & goes) | parent.forks
        here[i].own, here[i].near, here[i].strayed = own, near, parent.forks & ~own
        here[i].forks = own | (near & reach[split.anchor].strayed)


cdef inline Py_ssize_t list_changes(
    const Strip* strip, const StripTree* plan, int level
) noexcept nogil:
    """Find u everywhere, and count the splits whose children differ in it for a row that forks."""
    cdef Changes* changes = strip.changes
    cdef const StripSplit* split
    cdef Py_ssize_t place
    cdef uint64_t rows
    for place in range(ROOT + plan.n_splits - 1, ROOT - 1, -1):
        split = plan.splits + (place - ROOT)
        rows = strip.reach[place].forks & blend_bytes(
            strip.codes + place * STRIP, strip.codes + <Py_ssize_t>split.child[0] * STRIP,
            strip.codes + <Py_ssize_t>split.child[1] * STRIP, strip.reach[place].right, level,
        )
        changes[0] = Changes(rows, place)
        changes += rows != 0
    return changes - strip.changes


cdef Way quicker_way(
    const Walk* walk, const Strip* strip, const StripTree* plan, Py_ssize_t n_changes, int level
) noexcept nogil:
    cdef Py_ssize_t by_strips = plan.n_splits * SPLIT_COSTS[level], by_items = 0, i, lanes
    for i in range(plan.n_splits):
        lanes = walk.n_lanes * (walk.block.group_of[plan.splits[i].column] != UNSHUFFLED)
        by_items += count_bits(strip.reach[ROOT + i].own) * (STEP_COST + lanes * LANE_STEP_COST)
    for i in range(n_changes):
        by_strips += count_bits(strip.changes[i].rows) * CHANGE_COST
    return BY_STRIPS if by_strips < by_items else BY_ITEMS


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
    values += slot_cell * padded
    while rows:
        row = lowest_bit(rows)
        rows &= rows - 1
        side = left >> row & 1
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


cdef inline Way walk_strip(
    Walk* shared, const Strip* shared_strip, const TreeView* tree, const StripTree* shared_plan,
    const floating* values, Py_ssize_t first, uint64_t rows, bint plain, int level,
) noexcept nogil:
    """As walk_items; unless that proves quicker, and then nothing is done."""
    cdef Walk walk = shared[0]
    cdef Strip strip = shared_strip[0]
    cdef StripTree plan = shared_plan[0]
    cdef Py_ssize_t column = first // STRIP * (walk.block.stride - 1), i
    reach_splits(
        &strip, &plan, <const floating*>strip.columns + column * STRIP, strip.missing + column,
        rows, plain, level,
    )
    cdef Py_ssize_t n_changes = list_changes(&strip, &plan, level)
    if plan.way == UNTRIED and quicker_way(
        shared, shared_strip, shared_plan, n_changes, level
    ) == BY_ITEMS:
        return BY_ITEMS
    if has_one_value(&walk, tree):
        for i in range(n_changes):
            add_changes(&walk, &strip, tree, &plan, values, first, i, True, plain, level)
    else:
        for i in range(n_changes):
            add_changes(&walk, &strip, tree, &plan, values, first, i, False, plain, level)
    for i in range(STRIP):
        walk.own_leaf[first + i] = plan.leaves[strip.codes[ROOT * STRIP + i]]
    return BY_STRIPS
