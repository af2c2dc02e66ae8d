# The forked walk: a forest's outputs under every shuffle, from one descent per row and tree.
#
# A shuffle changes a tree's answer only where the row's path tests the shuffled column. There, the
# lanes whose donors go the other way fork off as an item, which follows the row's own values and
# splits again at its own columns. That costs about depth**2 / 2 steps per row and tree, where
# predicting again costs columns x repeats x depth.

from cython cimport floating
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memset

from lanes cimport MAX_LANES, QUAD, lanes_above, on_grid
from nodes cimport CATEGORICAL, LEAF, MISSING_LEFT, TreeView, goes_right, next_node

cdef enum:
    WALK_BLOCK_ROWS = 64

cdef struct Walk:
    Block block
    Queues queues
    Py_ssize_t n_groups
    Py_ssize_t n_slots  # shuffled columns
    Py_ssize_t n_outputs
    Py_ssize_t n_lanes
    Py_ssize_t padded  # n_lanes, up to a whole quad
    uint32_t all_lanes
    bint ordered
    bint last_only
    double shift
    int32_t* slot_of  # by column
    uint16_t* missing  # [row, slot]: the lanes that are NaN
    uint16_t* on_path  # [row, group]: the lanes that haven't left the row's own path
    int32_t* own_leaf  # [row]
    double* own_sums  # [row, output]
    double* sums  # [row, group, output, lane]: totals if `ordered`, else changes from own_sums


cdef double QUAD_WEIGHTS[1 << QUAD][QUAD]
QUAD_WEIGHTS = [[mask >> lane & 1 for lane in range(QUAD)] for mask in range(1 << QUAD)]


cdef inline void add_to_lanes(
    double* sums, Py_ssize_t padded, uint32_t lanes, double value
) noexcept nogil:
    cdef const double* end = sums + padded
    cdef double total[QUAD]
    cdef Py_ssize_t lane
    while True:
        for lane in range(QUAD):
            total[lane] = sums[lane] + QUAD_WEIGHTS[lanes % (1 << QUAD)][lane] * value
        for lane in range(QUAD):
            sums[lane] = total[lane]
        lanes >>= QUAD
        sums += QUAD
        if sums == end:
            return


cdef inline uint32_t lanes_going_right(
    const Walk* walk, const TreeView* tree, const floating* values, Py_ssize_t node,
    Py_ssize_t row, bint plain,
) noexcept nogil:
    cdef Py_ssize_t cell = row * walk.n_slots + walk.slot_of[tree.nodes[node].feature], lane
    cdef uint32_t right = 0
    values += cell * walk.padded
    if not plain and tree.flags[node] & CATEGORICAL:
        for lane in range(walk.n_lanes):
            right |= <uint32_t>goes_right(tree, node, values[lane]) << lane
        return right
    right = lanes_above(values, tree.nodes[node].threshold)
    if not plain:
        right |= walk.missing[cell] & (<uint32_t>(tree.flags[node] & MISSING_LEFT) - 1)
    return right


cdef inline void follow_own_paths(
    Walk* shared, const TreeView* tree, const floating* values, Py_ssize_t n_paths, bint plain
) noexcept nogil:
    """Take the rows in the `arrived` queue to their leaves, and queue the lanes that leave them."""
    cdef Walk walk = shared[0]  # local copies can stay in registers
    cdef TreeView view = tree[0]
    cdef Item* paths = walk.queues.arrived
    cdef Item* forks = walk.queues.moving
    cdef Py_ssize_t i, n_left, row
    cdef int32_t at, below, group, is_right
    cdef uint32_t leaving
    cdef uint16_t* on_path
    while n_paths:
        n_left = 0
        for i in range(n_paths):
            at, row = paths[i].node, paths[i].row
            below = next_node(&view, at, walk.block.rows + row * walk.block.stride, plain)
            is_right = below - view.nodes[at].child
            group = walk.block.group_of[view.nodes[at].feature]
            on_path = walk.on_path + row * (walk.n_groups + 1) + group
            leaving = lanes_going_right(&walk, &view, values, at, row, plain) ^ <uint32_t>-is_right
            leaving &= on_path[0]
            on_path[0] ^= leaving
            forks[0] = Item(below + 1 - 2 * is_right, group, <int32_t>row, leaving)
            forks += leaving != 0
            walk.own_leaf[row] = below
            paths[n_left].node = below
            paths[n_left].row = <int32_t>row
            n_left += view.nodes[below].feature != LEAF
        n_paths = n_left
    shared.queues.n_moving = forks - walk.queues.moving


cdef inline void split_forks(
    Walk* shared, const TreeView* tree, const floating* values, bint plain
) noexcept nogil:
    cdef Walk walk = shared[0]
    cdef TreeView view = tree[0]
    cdef Item* moving = walk.queues.moving + walk.queues.n_moving
    cdef Item item
    cdef Py_ssize_t i
    cdef uint32_t right
    cdef int32_t child
    for i in range(walk.queues.n_forking):
        item = walk.queues.forking[i]
        right = item.donors & lanes_going_right(&walk, &view, values, item.node, item.row, plain)
        child = view.nodes[item.node].child
        moving[0] = Item(child, item.group, item.row, item.donors ^ right)
        moving += item.donors != right
        moving[0] = Item(child + 1, item.group, item.row, right)
        moving += right != 0
    shared.queues.n_moving = moving - walk.queues.moving
    shared.queues.n_forking = 0


cdef inline void descend_tree(
    Walk* walk, const TreeView* tree, const floating* values, Py_ssize_t n_paths, bint plain
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const Item* item
    follow_own_paths(walk, tree, values, n_paths, plain)
    if not walk.ordered:  # otherwise add_own_leaves needs the masks, and resets them
        for i in range(walk.queues.n_moving):
            item = walk.queues.moving + i
            walk.on_path[item.row * (walk.n_groups + 1) + item.group] = walk.all_lanes
    while walk.queues.n_moving:
        advance(&walk.queues, tree, &walk.block, plain)
        split_forks(walk, tree, values, plain)


cdef inline void add_leaf(
    const Walk* walk, const TreeView* tree, Py_ssize_t leaf, double* cell, uint32_t lanes,
    double sign,
) noexcept nogil:
    cdef double summary = tree.nodes[leaf].threshold
    cdef const double* values
    cdef Py_ssize_t k
    if tree.width == 1 or walk.last_only:
        add_to_lanes(cell, walk.padded, lanes, sign * on_grid(summary, walk.shift))
    elif tree.width > 2 and summary >= 0:
        add_to_lanes(cell + <Py_ssize_t>summary * walk.padded, walk.padded, lanes, sign)
    else:
        values = leaf_values(tree, leaf)
        for k in range(tree.width):
            add_to_lanes(
                cell + k * walk.padded, walk.padded, lanes, sign * on_grid(values[k], walk.shift)
            )


cdef inline void add_arrivals(const Walk* shared, const TreeView* tree) noexcept nogil:
    cdef Walk walk = shared[0]
    cdef TreeView view = tree[0]
    cdef Item* items = walk.queues.arrived
    cdef Py_ssize_t n_items = walk.queues.n_arrived, n_changed = 0, i
    cdef Py_ssize_t cell_size = walk.n_outputs * walk.padded
    cdef double* sums = walk.sums + view.output * walk.padded
    cdef double* cell
    cdef double own, value
    cdef bint is_single = view.width == 1 or walk.last_only
    cdef Item item
    if not walk.ordered and (is_single or view.width > 2):
        # In a classifier most forks end in the row's own class, and change nothing.
        for i in range(n_items):
            item = items[i]
            own = view.nodes[walk.own_leaf[item.row]].threshold
            items[n_changed] = item
            n_changed += (view.nodes[item.node].threshold != own) | (not is_single) & (own < 0)
        n_items = n_changed
    for i in range(n_items):
        item = items[i]
        cell = sums + (item.row * walk.n_groups + item.group) * cell_size
        if is_single and not walk.ordered:
            value = on_grid(view.nodes[item.node].threshold, walk.shift)
            own = on_grid(view.nodes[walk.own_leaf[item.row]].threshold, walk.shift)
            add_to_lanes(cell, walk.padded, item.donors, value - own)
        else:
            add_leaf(&walk, &view, item.node, cell, item.donors, 1)
            if not walk.ordered:
                add_leaf(&walk, &view, walk.own_leaf[item.row], cell, item.donors, -1)


cdef inline void add_own_leaf(
    const Walk* shared, const TreeView* tree, Py_ssize_t row, bint single_precision
) noexcept nogil:
    cdef Walk walk = shared[0]
    cdef Py_ssize_t leaf = walk.own_leaf[row], group, k
    cdef Py_ssize_t width = 1 if walk.last_only else tree.width
    cdef const double* values = &tree.nodes[leaf].threshold
    cdef double* sums = walk.own_sums + row * walk.n_outputs + tree.output
    cdef uint16_t* on_path = walk.on_path + row * (walk.n_groups + 1)
    if width > 1:
        values = leaf_values(tree, leaf)
    for k in range(width):
        sums[k] += on_grid(values[k], walk.shift)
        if single_precision:
            sums[k] = <float>sums[k]
    if not walk.ordered:
        return
    sums = walk.sums + (row * walk.n_groups * walk.n_outputs + tree.output) * walk.padded
    for group in range(walk.n_groups):
        add_leaf(&walk, tree, leaf, sums, on_path[group], 1)
        on_path[group] = walk.all_lanes
        if single_precision:
            for k in range(width * walk.padded):
                sums[k] = <float>sums[k]
        sums += walk.n_outputs * walk.padded


cdef void walk_tree(
    Walk* walk, const TreeView* tree, const floating* values, const int32_t* rows,
    Py_ssize_t n_rows, bint plain, bint single_precision,
) noexcept nogil:
    cdef Py_ssize_t i
    walk.queues.n_arrived = 0
    for i in range(n_rows):
        walk.queues.arrived[i].node = 0
        walk.queues.arrived[i].row = rows[i]
    if plain:
        descend_tree(walk, tree, values, n_rows, True)
    else:
        descend_tree(walk, tree, values, n_rows, False)
    add_arrivals(walk, tree)
    for i in range(n_rows):
        add_own_leaf(walk, tree, rows[i], single_precision)


cdef bint load_lanes(
    Walk* walk, const floating[:, :] X, const int32_t[:, :] donors, Py_ssize_t first,
    Py_ssize_t count, const int32_t* shuffled, floating* values,
) noexcept nogil:
    """Gather the block's donor values. True if any is NaN."""
    cdef Py_ssize_t row, lane, slot, donor, n_slots = walk.n_slots, padded = walk.padded
    cdef Py_ssize_t n_values = count * n_slots * padded
    cdef int has_missing = False
    for row in range(count):
        for lane in range(walk.n_lanes):
            donor = donors[lane, first + row]
            for slot in range(n_slots):
                values[(row * n_slots + slot) * padded + lane] = X[donor, shuffled[slot]]
    for slot in range(n_values):
        has_missing |= values[slot] != values[slot]
    memset(walk.missing, 0, count * n_slots * sizeof(uint16_t))
    if has_missing:
        for slot in range(count * n_slots):
            for lane in range(walk.n_lanes):
                walk.missing[slot] |= (
                    values[slot * padded + lane] != values[slot * padded + lane]
                ) << lane
    return has_missing


cdef void start_sums(Walk* walk, const double* start, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t cell, k, lane
    for cell in range(count):
        for k in range(walk.n_outputs):
            walk.own_sums[cell * walk.n_outputs + k] = on_grid(start[k], walk.shift)
    if not walk.ordered:
        memset(walk.sums, 0, count * walk.n_groups * walk.n_outputs * walk.padded * sizeof(double))
        return
    for cell in range(count * walk.n_groups):
        for k in range(walk.n_outputs):
            for lane in range(walk.padded):
                walk.sums[(cell * walk.n_outputs + k) * walk.padded + lane] = start[k]


cdef void write_row(
    const Walk* walk, Py_ssize_t row, double divisor, double* own, double* out
) noexcept nogil:
    cdef Py_ssize_t n_outputs = walk.n_outputs, n_lanes = walk.n_lanes, group, k, lane
    cdef const double* sums
    cdef double offset
    for k in range(n_outputs):
        own[k] = walk.own_sums[row * n_outputs + k] / divisor
        offset = 0 if walk.ordered else walk.own_sums[row * n_outputs + k]
        for group in range(walk.n_groups):
            sums = walk.sums + ((row * walk.n_groups + group) * n_outputs + k) * walk.padded
            for lane in range(n_lanes):
                out[(group * n_lanes + lane) * n_outputs + k] = (offset + sums[lane]) / divisor


def forked_walk(
    Forest forest not None,
    const floating[:, :] X not None,
    Py_ssize_t first_row,
    const int32_t[:, :] donors not None,
    const int32_t[::1] group_of not None,
    double[:, ::1] own not None,
    double[:, :, :, ::1] out not None,
    bint ordered,
    bint averaged,
    const unsigned char[:, :] voters=None,
):
    """Fill `out[row, group, lane]` with the raw outputs of rows `first_row` onward, each taking the
    group's columns from row `donors[lane, row]`, and `own` with those of the rows as they are.

    Changes are summed in fixed point. `ordered` instead adds every tree to every total in turn,
    which is slower but rounds as the model does. One output of a forest's two is the second.
    `voters[tree, row]` says which trees count, and `averaged` divides by their number.
    """
    cdef Py_ssize_t n_rows = out.shape[0], n_features = forest.n_features, column, row, t
    cdef Walk walk
    walk.n_groups, walk.n_lanes, walk.n_outputs = out.shape[1], out.shape[2], out.shape[3]
    walk.last_only = forest.takes_last_only(walk.n_outputs)
    if not (0 < walk.n_lanes <= MAX_LANES and walk.n_groups > 0):
        raise ValueError(f"out must have a group and 1 to {MAX_LANES} lanes, got {walk.n_lanes}")
    check_shape("X", (X.shape[1],), (n_features,))
    check_shape("group_of", (group_of.shape[0],), (n_features,))
    check_shape("own", (own.shape[0], own.shape[1]), (n_rows, walk.n_outputs))
    check_donors(donors, walk.n_lanes, first_row, n_rows, X.shape[0])
    if voters is not None:
        check_shape("voters", (voters.shape[0], voters.shape[1]), (forest.n_trees, n_rows))

    cdef Arena arena = Arena()
    cdef Py_ssize_t size = max(1, min(n_rows, <Py_ssize_t>WALK_BLOCK_ROWS))
    open_block(&walk.block, arena, group_of, walk.n_groups, size)
    walk.ordered = ordered
    walk.shift = 0 if ordered else grid_shift(forest.largest_sum)
    walk.padded = (walk.n_lanes + QUAD - 1) // QUAD * QUAD
    walk.all_lanes = (1 << walk.n_lanes) - 1

    # Other columns share slot 0 and a group with no lanes on the path, so they never fork.
    cdef int32_t* shuffled = <int32_t*>arena.take(n_features, sizeof(int32_t))
    walk.slot_of = <int32_t*>arena.take_zeros(n_features + 1, sizeof(int32_t)) - LEAF
    walk.n_slots = 0
    for column in range(n_features):
        if walk.block.group_of[column] != UNSHUFFLED:
            shuffled[walk.n_slots] = column
            walk.slot_of[column] = walk.n_slots
            walk.n_slots += 1
    walk.on_path = <uint16_t*>arena.take_zeros(size * (walk.n_groups + 1), 2) - UNSHUFFLED
    for row in range(size):
        for column in range(walk.n_groups):
            walk.on_path[row * (walk.n_groups + 1) + column] = walk.all_lanes

    cdef Py_ssize_t n_cells = size * walk.n_groups
    cdef floating* values = <floating*>arena.take_zeros(
        size * walk.n_slots * walk.padded + MAX_LANES, sizeof(floating)
    )
    walk.missing = <uint16_t*>arena.take_zeros(size * walk.n_slots + 1, sizeof(uint16_t))
    walk.own_leaf = <int32_t*>arena.take(size, sizeof(int32_t))
    walk.own_sums = <double*>arena.take(size * walk.n_outputs, sizeof(double))
    walk.sums = <double*>arena.take(n_cells * walk.padded, walk.n_outputs * sizeof(double))
    # A lane is in one item at most, and the queues are written one past their ends.
    walk.queues.moving = <Item*>arena.take(n_cells * walk.n_lanes + 1, sizeof(Item))
    walk.queues.forking = <Item*>arena.take(n_cells * walk.n_lanes + 1, sizeof(Item))
    walk.queues.arrived = <Item*>arena.take(n_cells * walk.n_lanes + 1, sizeof(Item))
    walk.queues.n_forking = 0

    cdef int32_t* voting = <int32_t*>arena.take(size, sizeof(int32_t))
    cdef int32_t* n_votes = <int32_t*>arena.take(size, sizeof(int32_t))
    cdef Py_ssize_t first = 0, count, n_voting
    cdef bint plain, votes
    with nogil:
        while first < n_rows:
            count = min(size, n_rows - first)
            plain = not (
                load_rows(X, first_row + first, count, walk.block.rows)
                | load_lanes(&walk, X, donors, first, count, shuffled, values)
                | forest.has_categories
            )
            start_sums(&walk, forest.start + walk.last_only, count)
            memset(n_votes, 0, count * sizeof(int32_t))
            for t in range(forest.n_trees):
                n_voting = 0
                for row in range(count):
                    votes = voters is None or voters[t, first + row] != 0
                    voting[n_voting] = row
                    n_voting += votes
                    n_votes[row] += votes
                walk_tree(
                    &walk, forest.views + t, values, voting, n_voting, plain,
                    ordered and forest.single_precision,
                )
            for row in range(count):
                write_row(
                    &walk, row, n_votes[row] if averaged else 1, &own[first + row, 0],
                    &out[first + row, 0, 0, 0],
                )
            first += count
