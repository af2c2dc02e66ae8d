# The forked walk of a tree with few leaf values, by strips: 64 rows at a time, a bit each.
#
# Let u(node) be the leaf that a row's own values reach from a node. A donor's leaf differs from
# u(root) by a telescoping sum: u(other child) - u(own child), at each split on the shuffled column
# that the donor reaches and leaves by the other side. So one pass down finds the rows that some
# donor could bring to each split, one pass up finds u, and only what is left is done row by row.

from cython cimport floating
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from bits cimport count_bits, lowest_bit
from nodes cimport TreeView

# Rough cycles, to choose between strips and items.
cdef enum:
    CHANGE_COST = 8
    PATH_STEP_COST = 30
    LANE_STEP_COST = 6
cdef Py_ssize_t SPLIT_COSTS[3]
SPLIT_COSTS = [60, 20, 12]  # by level

# The rows at one place.
cdef struct Reach:
    uint64_t own  # by their own values
    uint64_t near  # by those and other values of one column
    uint64_t strayed  # by other values of the parent's column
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
    strip.changes = <Changes*>arena.take(most_splits + 2, sizeof(Changes))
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
            value, place = block.rows[row * block.stride + column], row // STRIP * n_features + column
            columns[place * STRIP + row % STRIP] = <floating>value
            strip.missing[place] |= <uint64_t>(value != value) << row % STRIP


cdef inline Py_ssize_t reach_splits(
    const Strip* strip, const StripSplit* splits, const floating* columns, const uint64_t* missing,
    uint64_t rows, bint plain, int level,
) noexcept nogil:
    """List the splits that are within reach, parents first, each with the rows that may fork."""
    cdef Reach* reach = strip.reach
    cdef Changes* changes = strip.changes
    cdef const StripSplit* split
    cdef Py_ssize_t done = 0, count = 1, place, child, i, side
    cdef uint64_t right, own, near, forks, goes
    reach[ROOT] = Reach(rows, rows, 0, 0)
    changes[0].place = ROOT
    while done < count:
        place = changes[done].place
        split = splits + (place - ROOT)
        right = 0 if plain else missing[split.column] & -<uint64_t>split.missing_right
        for i in range(0, STRIP, 16):
            right |= <uint64_t>lanes_above(
                columns + <Py_ssize_t>split.column * STRIP + i, split.edges[1], level
            ) << i
        own, near = reach[place].own, reach[place].near
        forks = own | (near & reach[split.anchor].strayed)
        reach[place].right, changes[done].rows = right, forks
        done += 1
        for side in range(2):
            child, goes = split.child[side], right if side else ~right
            reach[child].own = own & goes
            reach[child].near = (near & goes) | forks
            reach[child].strayed = forks & ~(own & goes)
            changes[count].place = child
            count += (child > ROOT) & (((near & goes) | forks) != 0)
    return count


cdef inline void add_changes(
    const Walk* walk, const Strip* strip, const TreeView* tree, const StripTree* plan,
    const floating* values, Py_ssize_t first, Changes changes, bint is_single, bint plain,
    int level,
) noexcept nogil:
    cdef const StripSplit* split = plan.splits + (changes.place - ROOT)
    cdef Py_ssize_t padded = walk.padded, cell_size = walk.n_outputs * padded, row, side
    cdef Py_ssize_t slot_cell = walk.slot_of[split.column] * walk.pitch + first
    cdef Py_ssize_t group_cell = walk.block.group_of[split.column] * walk.pitch + first
    cdef double* sums = walk.sums + group_cell * cell_size + tree.output * padded
    cdef uint64_t left = ~strip.reach[changes.place].right, rows = changes.rows
    cdef uint32_t lanes, missing
    cdef uint8_t other, own
    values += slot_cell * padded
    while rows:
        row = lowest_bit(rows)
        rows &= rows - 1
        side = left >> row & 1
        lanes = lanes_above(values + row * padded, split.edges[side], level) | split.unbounded[side]
        lanes &= ~lanes_above(values + row * padded, split.edges[side + 1], level)
        if not plain:
            missing = walk.missing[slot_cell + row]
            lanes = (lanes & ~missing) | (missing & split.takes_missing[side])
        other = strip.codes[<Py_ssize_t>split.child[side] * STRIP + row]
        own = strip.codes[changes.place * STRIP + row]
        if is_single:
            add_to_lanes(
                sums + row * cell_size, padded, lanes, plan.values[other] - plan.values[own], level
            )
        else:
            add_leaf(walk, tree, plan.leaves[other], sums + row * cell_size, lanes, 1, level)
            add_leaf(walk, tree, plan.leaves[own], sums + row * cell_size, lanes, -1, level)


cdef inline bint walk_strip(
    Walk* shared, const Strip* shared_strip, const TreeView* tree, StripTree* shared_plan,
    const floating* values, Py_ssize_t first, uint64_t rows, bint plain, int level,
) noexcept nogil:
    """As walk_items; or False, with nothing done, where that would be quicker."""
    cdef Walk walk = shared[0]
    cdef Strip strip = shared_strip[0]
    cdef StripTree plan = shared_plan[0]
    cdef Py_ssize_t column = first // STRIP * (walk.block.stride - 1), i, place, saving = 0
    cdef Py_ssize_t n_reached = reach_splits(
        &strip, plan.splits, <const floating*>strip.columns + column * STRIP,
        strip.missing + column, rows, plain, level,
    )
    cdef Changes* changes = strip.changes + n_reached  # the ones kept gather at the end
    cdef const StripSplit* split
    cdef bint is_shuffled
    cdef Py_ssize_t lane_cost = LANE_STEP_COST * walk.n_lanes
    for i in range(n_reached - 1, -1, -1):
        place = strip.changes[i].place
        split = plan.splits + (place - ROOT)
        is_shuffled = walk.block.group_of[split.column] != UNSHUFFLED
        rows = strip.changes[i].rows & -<uint64_t>is_shuffled & blend_bytes(
            strip.codes + place * STRIP, strip.codes + <Py_ssize_t>split.child[0] * STRIP,
            strip.codes + <Py_ssize_t>split.child[1] * STRIP, strip.reach[place].right, level,
        )
        (changes - 1)[0] = Changes(rows, place)
        changes -= rows != 0
        saving += count_bits(strip.reach[place].own) * (PATH_STEP_COST + is_shuffled * lane_cost)
        saving -= count_bits(rows) * CHANGE_COST
    if saving < n_reached * SPLIT_COSTS[level]:
        return False
    while changes < strip.changes + n_reached:
        if has_one_value(&walk, tree):
            add_changes(&walk, &strip, tree, &plan, values, first, changes[0], True, plain, level)
        else:
            add_changes(&walk, &strip, tree, &plan, values, first, changes[0], False, plain, level)
        changes += 1
    for i in range(STRIP):
        walk.own_leaf[first + i] = plan.leaves[strip.codes[ROOT * STRIP + i]]
    return True
