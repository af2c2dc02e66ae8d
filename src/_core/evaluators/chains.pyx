# A forest's outputs along a chain: a donor's row, whose columns become the row's own step by step.
#
# Up to 64 donors go down a tree together, as the bits of a word, with the span of steps in which
# they are at that node. A leaf adds its value where the span begins and takes it off where it ends.
# Uses support/cpu, support/checks, support/memory, models/forest, models/predict,
#   evaluators/descend, evaluators/lanes

from cython cimport floating
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from bits cimport lowest_bit, on_grid
from nodes cimport LEAF, Node, TreeView, goes_right

import numpy as np

cdef struct Stretch:
    uint64_t donors
    int32_t node
    int32_t start
    int32_t stop

cdef struct ChainJob:
    const TreeView* trees
    Py_ssize_t n_trees
    Py_ssize_t n_donors
    Py_ssize_t n_outputs
    bint last_only
    double shift
    const int32_t* turns  # by column: the first step at which it is the row's own
    double* own  # by column
    double* values  # [column, donor]
    uint64_t* missing  # by column
    uint64_t* differing  # by node: the donors that go the other way than the row
    int32_t* own_child  # by node; 0 until it is reached
    Stretch* stack
    double* changes  # [step, donor, output]


cdef inline void add_stretch(
    const ChainJob* job, const TreeView* tree, Stretch span
) noexcept nogil:
    cdef Py_ssize_t size = job.n_donors * job.n_outputs, k, place
    cdef double* start = job.changes + span.start * size + tree.output
    cdef double* stop = job.changes + span.stop * size + tree.output
    cdef const double* values = leaf_values(tree, span.node) + job.last_only
    cdef uint64_t donors
    cdef double value
    for k in range(tree.width - job.last_only):
        value = on_grid(values[k], job.shift)
        donors = span.donors if value else 0
        while donors:
            place, donors = lowest_bit(donors) * job.n_outputs + k, donors & (donors - 1)
            start[place] += value
            stop[place] -= value


cdef inline void follow_chain(ChainJob* shared, int32_t n_steps, int level) noexcept nogil:
    cdef ChainJob job = shared[0]
    cdef Py_ssize_t t
    cdef const TreeView* tree
    cdef const Node* node
    cdef Stretch* top
    cdef Stretch span
    cdef uint64_t differing
    cdef int32_t turn, child, is_right
    for t in range(job.n_trees):
        tree, top = job.trees + t, job.stack + 1
        memset(job.own_child, 0, 4 * tree.n_nodes)
        job.stack[0] = Stretch(~0ULL >> (STRIP - job.n_donors), 0, 0, n_steps)
        while top > job.stack:
            top -= 1
            # Field by field, since one wide load would wait for the narrow stores before it.
            span.donors, span.node = (<volatile Stretch*>top).donors, (<volatile Stretch*>top).node
            span.start, span.stop = (<volatile Stretch*>top).start, (<volatile Stretch*>top).stop
            node = tree.nodes + span.node
            if node.feature == LEAF:
                add_stretch(&job, tree, span)
                continue
            if not job.own_child[span.node]:
                is_right = goes_right(tree, span.node, job.own[node.feature])
                job.own_child[span.node] = node.child + is_right
                job.differing[span.node] = <uint64_t>-is_right ^ going_right(
                    tree, span.node, node.threshold, tree.flags[span.node],
                    job.values + node.feature * STRIP, job.missing[node.feature], job.n_donors,
                    level,
                )
            child, turn = job.own_child[span.node], job.turns[node.feature]
            differing = span.donors & job.differing[span.node] & -<uint64_t>(turn > span.start)
            top[0] = Stretch(span.donors ^ differing, child, span.start, span.stop)
            top += span.donors != differing
            top[0] = Stretch(differing, child, turn, span.stop)
            top += (differing != 0) & (turn < span.stop)
            child = 2 * node.child + 1 - child
            top[0] = Stretch(differing, child, span.start, min(turn, span.stop))
            top += differing != 0


cdef baseline_void follow_chain_baseline(ChainJob* job, int32_t n_steps) noexcept nogil:
    follow_chain(job, n_steps, BASELINE)


cdef avx2_void follow_chain_avx2(ChainJob* job, int32_t n_steps) noexcept nogil:
    follow_chain(job, n_steps, AVX2)


cdef avx512_void follow_chain_avx512(ChainJob* job, int32_t n_steps) noexcept nogil:
    follow_chain(job, n_steps, AVX512)


def walk_chains(
    Forest forest not None,
    const floating[:, :] X not None,
    const int32_t[:, :] members not None,
    const int32_t[:, ::1] turns not None,
    double[:, :, :, ::1] out not None,
):
    """Fill `out[chain, step, donor]` with the raw outputs of the donor `members[chain, 1 + donor]`,
    with the columns of row `members[chain, 0]` for which `turns[chain, column] <= step`."""
    cdef Py_ssize_t n_chains = out.shape[0], n_steps = out.shape[1], n_columns = forest.n_features
    cdef Py_ssize_t chain, column, donor, step, i, most_nodes = 1
    cdef ChainJob job
    job.n_donors, job.n_outputs = out.shape[2], out.shape[3]
    job.last_only = forest.takes_last_only(job.n_outputs)
    if not (0 < job.n_donors <= STRIP and 0 < n_steps < 1 << 30):
        raise ValueError(f"out must have a step and 1 to {STRIP} donors, got {job.n_donors}")
    check_shape("X", (X.shape[1],), (n_columns,))
    check_shape("turns", (turns.shape[0], turns.shape[1]), (n_chains, n_columns))
    check_shape("members", (members.shape[0], members.shape[1]), (n_chains, job.n_donors + 1))
    if n_chains and not 0 <= np.min(members) <= np.max(members) < X.shape[0]:
        raise ValueError(f"members must be below {X.shape[0]}")
    for i in range(forest.n_trees):
        most_nodes = max(most_nodes, forest.views[i].n_nodes)
    cdef Arena arena = Arena()
    cdef Py_ssize_t size = job.n_donors * job.n_outputs
    job.trees, job.n_trees, job.shift = forest.views, forest.n_trees, grid_shift(forest.largest_sum)
    job.own = <double*>arena.take(n_columns, sizeof(double))
    job.values = <double*>arena.take_zeros(n_columns, STRIP * sizeof(double))
    job.missing = <uint64_t*>arena.take(n_columns, 8)
    job.differing = <uint64_t*>arena.take(most_nodes, 8)
    job.own_child = <int32_t*>arena.take(most_nodes, 4)
    job.stack = <Stretch*>arena.take(most_nodes + 3, sizeof(Stretch))
    job.changes = <double*>arena.take(n_steps + 1, size * sizeof(double))
    cdef double* sums
    cdef double value
    with nogil:
        for chain in range(n_chains):
            job.turns = &turns[chain, 0]
            for column in range(n_columns):
                job.own[column], job.missing[column] = X[members[chain, 0], column], 0
                for donor in range(job.n_donors):
                    value = X[members[chain, 1 + donor], column]
                    job.values[column * STRIP + donor] = value
                    job.missing[column] |= <uint64_t>(value != value) << donor
            memset(job.changes, 0, (n_steps + 1) * size * sizeof(double))
            if vector_level == AVX512:
                follow_chain_avx512(&job, <int32_t>n_steps)
            elif vector_level == AVX2:
                follow_chain_avx2(&job, <int32_t>n_steps)
            else:
                follow_chain_baseline(&job, <int32_t>n_steps)
            sums = &out[chain, 0, 0, 0]
            for i in range(size):
                value = forest.start[job.last_only + i % job.n_outputs]
                sums[i] = on_grid(value, job.shift) + job.changes[i]
            for step in range(size, n_steps * size):
                sums[step] = sums[step - size] + job.changes[step]
