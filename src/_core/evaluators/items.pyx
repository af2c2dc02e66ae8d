# The forked walk of any tree, by items.
#
# A shuffle changes a tree's answer only where the row's path tests the shuffled column. There, the
# lanes whose donors go the other way fork off as an item, which follows the row's own values and
# splits again at its own columns. That costs about depth**2 / 2 steps per row and tree, where
# predicting again costs columns x repeats x depth.
# Uses evaluators/descend, evaluators/lanes, evaluators/sums

from cython cimport floating
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

from bits cimport lowest_bit, on_grid
from nodes cimport CATEGORICAL, LEAF, MISSING_LEFT, TreeView, goes_right, next_node
from walking cimport Item, Walk


cdef inline uint32_t lanes_going_right(
    const Walk* walk, const TreeView* tree, const floating* values, Py_ssize_t node,
    Py_ssize_t row, bint plain, int level,
) noexcept nogil:
    cdef Py_ssize_t cell = walk.slot_of[tree.nodes[node].feature] * walk.pitch + row, lane
    cdef uint32_t right = 0
    values += cell * walk.padded
    if not plain and tree.flags[node] & CATEGORICAL:
        for lane in range(walk.n_lanes):
            right |= <uint32_t>goes_right(tree, node, values[lane]) << lane
        return right
    right = lanes_above_threshold(values, tree.nodes[node].threshold, level)
    if not plain:
        right |= walk.missing[cell] & (<uint32_t>(tree.flags[node] & MISSING_LEFT) - 1)
    return right


cdef inline void follow_own_paths(
    Walk* shared, const TreeView* tree, const floating* values, Py_ssize_t n_paths, bint plain,
    int level,
) noexcept nogil:
    """Take the rows in the `arrived` queue to their leaves, and queue the lanes that leave them."""
    cdef Walk walk = shared[0]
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
            on_path = walk.on_path + group * walk.pitch + row
            leaving = lanes_going_right(&walk, &view, values, at, row, plain, level)
            leaving = (leaving ^ <uint32_t>-is_right) & on_path[0]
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
    Walk* shared, const TreeView* tree, const floating* values, bint plain, int level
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
        right = lanes_going_right(&walk, &view, values, item.node, item.row, plain, level)
        right &= item.donors
        child = view.nodes[item.node].child
        moving[0] = Item(child, item.group, item.row, item.donors ^ right)
        moving += item.donors != right
        moving[0] = Item(child + 1, item.group, item.row, right)
        moving += right != 0
    shared.queues.n_moving = moving - walk.queues.moving
    shared.queues.n_forking = 0


cdef inline void add_arrivals(const Walk* shared, const TreeView* tree, int level) noexcept nogil:
    cdef Walk walk = shared[0]
    cdef TreeView view = tree[0]
    cdef Item* items = walk.queues.arrived
    cdef Py_ssize_t n_items = walk.queues.n_arrived, n_changed = 0, i
    cdef Py_ssize_t cell_size = walk.n_outputs * walk.padded
    cdef double* sums = walk.sums + view.output * walk.padded
    cdef double* cell
    cdef double own, value
    cdef bint is_single = has_one_value(&walk, &view)
    cdef Item item
    if not walk.ordered and (walk.last_only or view.width > 2):
        # In a classifier most forks end in the row's own class, and change nothing.
        for i in range(n_items):
            item = items[i]
            own = view.nodes[walk.own_leaf[item.row]].threshold
            items[n_changed] = item
            n_changed += (view.nodes[item.node].threshold != own) | (not is_single) & (own < 0)
        n_items = n_changed
    for i in range(n_items):
        item = items[i]
        cell = sums + (item.group * walk.pitch + item.row) * cell_size
        if is_single and not walk.ordered:
            value = on_grid(view.nodes[item.node].threshold, walk.shift)
            own = on_grid(view.nodes[walk.own_leaf[item.row]].threshold, walk.shift)
            add_to_lanes(cell, walk.padded, item.donors, value - own, level)
        else:
            add_leaf(&walk, &view, item.node, cell, item.donors, 1, level)
            if not walk.ordered:
                add_leaf(&walk, &view, walk.own_leaf[item.row], cell, item.donors, -1, level)


cdef inline void walk_items(
    Walk* walk, const TreeView* tree, const floating* values, Py_ssize_t first, uint64_t rows,
    bint plain, int level,
) noexcept nogil:
    """Add the own leaves of a strip's `rows`, and what the shuffles change."""
    cdef Py_ssize_t n_paths = 0, i
    cdef const Item* item
    cdef uint64_t left = rows
    while left:
        walk.queues.arrived[n_paths] = Item(0, 0, <int32_t>first + lowest_bit(left), 0)
        left &= left - 1
        n_paths += 1
    follow_own_paths(walk, tree, values, n_paths, plain, level)
    if not walk.ordered:  # otherwise add_to_unmoved needs the masks, and resets them
        for i in range(walk.queues.n_moving):
            item = walk.queues.moving + i
            walk.on_path[item.group * walk.pitch + item.row] = walk.all_lanes
    walk.queues.n_arrived = 0
    while walk.queues.n_moving:
        advance(&walk.queues, tree, &walk.block, plain)
        split_forks(walk, tree, values, plain, level)
    add_arrivals(walk, tree, level)
    add_own_leaves(walk, tree, first, rows, level)
