# Interactions of pairs of groups: f(x) - f(a shuffled) - f(b shuffled) + f(both), by a second fork.
#
# Let a be the one of the two that leaves the row's own path first. Then f(both) differs from
# f(a shuffled) only if b leaves a's path in turn, and f(b shuffled) from f(x) only if b leaves the
# row's own path further down. Sums are in fixed point, so an additive pair gets exactly 0.
# Uses support/checks, support/memory, models/forest, models/predict, evaluators/descend

from cython cimport floating
from libc.stdint cimport int32_t, uint8_t

from bits cimport on_grid, select
from nodes cimport LEAF, TreeView, next_node

import numpy as np

cdef enum:
    PAIR_BLOCK = 32  # rows, whose sums stay in the cache from tree to tree

cdef struct Fork:
    int32_t group
    int32_t node  # where the donor's value leads, and later the leaf

cdef struct PairJob:
    const int32_t* group_of  # by column
    const int32_t* pair_of  # [group, group]
    Py_ssize_t n_groups
    Py_ssize_t n_pairs
    Py_ssize_t n_outputs
    bint last_only
    double shift
    Fork* firsts
    Fork* seconds
    uint8_t* has_left  # by group: bit 0 for the row's own path so far, bit 1 for the path in hand


cdef inline int32_t list_forks(
    const PairJob* job, const TreeView* tree, int32_t node, int32_t shuffled, const double* own,
    const double* donated, Fork* forks, Py_ssize_t* count, bint plain,
) noexcept nogil:
    """Go to the leaf with one group shuffled, and list where each other first leaves that path."""
    cdef int32_t group, kept, moved
    cdef Py_ssize_t n = 0, is_new, i
    while tree.nodes[node].feature != LEAF:
        group = job.group_of[tree.nodes[node].feature]
        kept, moved = next_node(tree, node, own, plain), next_node(tree, node, donated, plain)
        is_new = (kept != moved) & (job.has_left[group] == 0)
        forks[n] = Fork(group, moved)
        job.has_left[group] |= <uint8_t>(2 * is_new)
        n += is_new
        node = select(group == shuffled, moved, kept)
    for i in range(n):
        job.has_left[forks[i].group] = 0
    count[0] = n
    return node


cdef inline int32_t leaf_of_both(
    const PairJob* job, const TreeView* tree, Fork fork, int32_t first, const double* own,
    const double* donated, bint plain,
) noexcept nogil:
    cdef int32_t node = fork.node, group
    while tree.nodes[node].feature != LEAF:
        group = job.group_of[tree.nodes[node].feature]
        node = next_node(
            tree, node, own + (donated - own) * ((group == first) | (group == fork.group)), plain
        )
    return node


cdef inline void add_difference(
    const PairJob* job, const TreeView* tree, int32_t a, int32_t b, int32_t leaf, int32_t less,
    double* sums,
) noexcept nogil:
    cdef Py_ssize_t pair = job.pair_of[a * job.n_groups + b], k
    cdef const double* values = leaf_values(tree, leaf)
    cdef const double* others = leaf_values(tree, less)
    cdef Py_ssize_t place = pair * job.n_outputs + tree.output - job.last_only
    for k in range(job.last_only, tree.width if 0 <= pair < job.n_pairs else 0):
        sums[place + k] += on_grid(values[k], job.shift) - on_grid(others[k], job.shift)


cdef inline void add_pairs_of_row(
    const PairJob* job, const TreeView* tree, const double* own, const double* donated,
    double* sums, bint plain,
) noexcept nogil:
    cdef Fork* firsts = job.firsts
    cdef Py_ssize_t n_firsts, n_seconds, i, j
    cdef int32_t a, leaf, both
    cdef int32_t own_leaf = list_forks(job, tree, 0, -2, own, donated, firsts, &n_firsts, plain)
    for i in range(n_firsts):
        a = firsts[i].group
        job.has_left[a] = 1
        leaf = list_forks(
            job, tree, firsts[i].node, a, own, donated, job.seconds, &n_seconds, plain
        )
        for j in range(n_seconds):
            both = leaf_of_both(job, tree, job.seconds[j], a, own, donated, plain)
            add_difference(job, tree, a, job.seconds[j].group, both, leaf, sums)
        for j in range(i):
            add_difference(job, tree, firsts[j].group, a, own_leaf, leaf, sums)
    for i in range(n_firsts):
        job.has_left[firsts[i].group] = 0


cdef int check_groups(Forest forest, const int32_t[::1] group_of, Py_ssize_t n_groups) except -1:
    check_shape("group_of", (group_of.shape[0],), (forest.n_features,))
    if not UNSHUFFLED <= np.min(group_of) <= np.max(group_of) < n_groups:
        raise ValueError(f"group_of must be below {n_groups}")
    return 0


def add_interactions(
    Forest forest not None,
    const floating[:, :] X not None,
    const floating[:, :] donated not None,
    const int32_t[::1] group_of not None,
    const int32_t[:, ::1] pair_of not None,
    double[:, :, ::1] out not None,
):
    """Add to `out[row, pair_of[a, b]]`, where a shuffled group has the values in `donated`.
    A pair that isn't one of `out`'s is left out."""
    cdef Py_ssize_t n_rows = out.shape[0], first = 0, count, t, row, stride = forest.n_features + 1
    cdef PairJob job
    job.n_groups, job.n_outputs = pair_of.shape[0], out.shape[2]
    job.last_only = forest.takes_last_only(job.n_outputs)
    check_groups(forest, group_of, job.n_groups)
    check_shape(
        "X, donated and pair_of",
        (X.shape[0], X.shape[1], donated.shape[0], donated.shape[1], pair_of.shape[1]),
        (n_rows, stride - 1, n_rows, stride - 1, job.n_groups),
    )
    if not (job.n_groups and out.shape[1]):
        return
    cdef Arena arena = Arena()
    cdef double* rows = <double*>arena.take(2 * PAIR_BLOCK, stride * sizeof(double)) - LEAF
    cdef double* others = rows + PAIR_BLOCK * stride
    job.group_of, job.pair_of, job.n_pairs = &group_of[0], &pair_of[0, 0], out.shape[1]
    job.shift = grid_shift(2 * forest.largest_sum)
    job.firsts = <Fork*>arena.take(job.n_groups + 1, sizeof(Fork))
    job.seconds = <Fork*>arena.take(job.n_groups + 1, sizeof(Fork))
    job.has_left = <uint8_t*>arena.take_zeros(job.n_groups + 1, 1) - UNSHUFFLED
    job.has_left[UNSHUFFLED] = 1
    cdef bint plain
    cdef TreeView tree
    with nogil:
        while first < n_rows:
            count = min(<Py_ssize_t>PAIR_BLOCK, n_rows - first)
            plain = not (
                load_rows(X, first, count, rows) | load_rows(donated, first, count, others)
                | forest.has_categories
            )
            for t in range(forest.n_trees):
                tree = forest.views[t]
                for row in range(count):
                    if plain:
                        add_pairs_of_row(
                            &job, &tree, rows + row * stride, others + row * stride,
                            &out[first + row, 0, 0], True,
                        )
                    else:
                        add_pairs_of_row(
                            &job, &tree, rows + row * stride, others + row * stride,
                            &out[first + row, 0, 0], False,
                        )
            first += count


def mark_shared_paths(
    Forest forest not None, const int32_t[::1] group_of not None, uint8_t[:, ::1] marks not None
):
    """Set `marks[a, b]` where a split on group a lies below one on group b."""
    check_groups(forest, group_of, min(marks.shape[0], marks.shape[1]))
    cdef Arena arena = Arena()
    cdef int32_t* parents = <int32_t*>arena.take(forest.n_nodes, 4)
    cdef Py_ssize_t t, node, above, a, b
    cdef const TreeView* tree
    with nogil:
        for t in range(forest.n_trees):
            tree, parents[0] = forest.views + t, -1
            for node in range(tree.n_nodes):
                if tree.nodes[node].feature == LEAF:
                    continue
                a = tree.nodes[node].child
                parents[a] = parents[a + 1] = <int32_t>node
                a, above = group_of[tree.nodes[node].feature], parents[node]
                while above >= 0 and a != UNSHUFFLED:
                    b, above = group_of[tree.nodes[above].feature], parents[above]
                    if b != UNSHUFFLED:
                        marks[a, b] = True
