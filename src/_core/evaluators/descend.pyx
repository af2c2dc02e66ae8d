# What both forked walks share: items that follow their row's own values down a tree.
# Uses support/memory

from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from bits cimport select
from nodes cimport LEAF, TreeView, next_node
from walking cimport Block, Item, Queues

cdef enum:
    UNSHUFFLED = -1
    STEPS_PER_ROUND = 4
    ITEMS_ABREAST = 8  # the moving queue has room for this many more than it holds


cdef inline void advance(
    Queues* queues, const TreeView* tree, const Block* block, bint plain
) noexcept nogil:
    """Move every item a few levels, then sort it into a queue, all without a branch.

    Items are independent, so the processor overlaps their loads.
    """
    cdef TreeView view = tree[0]
    cdef const int32_t* group_of = block.group_of
    cdef const double* rows = block.rows
    cdef Py_ssize_t stride = block.stride, i, _step
    cdef Item* items = queues.moving
    cdef Item* moving = items
    cdef Item* forking = queues.forking + queues.n_forking
    cdef Item* arrived = queues.arrived + queues.n_arrived
    cdef int32_t whole[4]
    cdef int32_t below, feature
    cdef Py_ssize_t is_leaf, is_fork
    cdef int32_t[ITEMS_ABREAST] at, group
    cdef const double* row[ITEMS_ABREAST]
    cdef Item* abreast = items
    for i in range(ITEMS_ABREAST):
        items[queues.n_moving + i] = items[0]
    while abreast < items + queues.n_moving:
        for i in range(ITEMS_ABREAST):
            at[i], group[i] = abreast[i].node, abreast[i].group
            row[i] = rows + abreast[i].row * stride
        for _step in range(STEPS_PER_ROUND):
            for i in range(ITEMS_ABREAST):
                below = next_node(&view, at[i], row[i], plain)
                at[i] = select(group_of[view.nodes[at[i]].feature] == group[i], at[i], below)
        for i in range(ITEMS_ABREAST):
            abreast[i].node = at[i]
        abreast += ITEMS_ABREAST
    for i in range(queues.n_moving):
        feature = view.nodes[items[i].node].feature
        is_leaf = feature == LEAF
        is_fork = group_of[feature] == items[i].group
        memcpy(whole, items + i, sizeof(Item))  # one move each, where assigning takes three
        memcpy(moving, whole, sizeof(Item))
        memcpy(forking, whole, sizeof(Item))
        memcpy(arrived, whole, sizeof(Item))
        arrived += is_leaf
        forking += is_fork
        moving += 1 - is_leaf - is_fork
    queues.n_moving = moving - queues.moving
    queues.n_forking = forking - queues.forking
    queues.n_arrived = arrived - queues.arrived


cdef int open_block(
    Block* block, Arena arena, const int32_t[::1] group_of, Py_ssize_t n_groups, Py_ssize_t n_rows
) except -1:
    cdef Py_ssize_t column
    block.stride = group_of.shape[0] + 1
    block.rows = <double*>arena.take(n_rows * block.stride, sizeof(double)) - LEAF
    block.group_of = <int32_t*>arena.take(block.stride, sizeof(int32_t)) - LEAF
    block.group_of[LEAF] = UNSHUFFLED
    for column in range(group_of.shape[0]):
        if not UNSHUFFLED <= group_of[column] < n_groups:
            raise ValueError(f"group_of must be below {n_groups}, got {group_of[column]}")
        block.group_of[column] = group_of[column]
    return 0


cpdef double grid_shift(double largest_sum) noexcept:
    """The shift for on_grid under which sums and differences up to this size are exact."""
    cdef int exponent
    frexp(largest_sum, &exponent)
    return ldexp(1.5, exponent + 1)
