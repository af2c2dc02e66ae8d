# Plain prediction: each row down each tree, summed in tree order.
# Uses support/checks, support/memory, models/tree, models/forest

from cython cimport floating
from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from nodes cimport LEAF, Node, TreeView, next_node

cdef enum:
    ABREAST = 16  # rows that descend together, to overlap their loads
    LEVELS_PER_ROUND = 6
    PREDICT_BLOCK_BYTES = 1 << 19

cdef struct RowBlock:
    double* values  # as load_rows lays them out
    Py_ssize_t stride
    Py_ssize_t capacity
    int32_t* leaves
    int32_t* moving  # the rows that aren't at a leaf yet


cdef bint load_rows(
    const floating[:, :] X, Py_ssize_t first, Py_ssize_t count, double* rows
) noexcept nogil:
    """Copy rows to a block of stride n_features + 1, where -inf precedes each. True if any NaN."""
    cdef Py_ssize_t i, j, n_features = X.shape[1]
    cdef bint has_missing = False
    cdef double* row
    for i in range(count):
        row = rows + i * (n_features + 1)
        row[LEAF] = -INFINITY
        for j in range(n_features):
            row[j] = X[first + i, j]
            has_missing |= row[j] != row[j]
    return has_missing


cdef bint load_tested_cells(
    Forest forest, const floating[:, :] X, Py_ssize_t first, Py_ssize_t count, double* rows
) noexcept nogil:
    """As load_rows, but only the columns that some node tests."""
    cdef Py_ssize_t t, node, i, feature, stride = X.shape[1] + 1
    cdef bint has_missing = False
    cdef double x
    for t in range(forest.n_trees):
        for node in range(forest.views[t].n_nodes):
            feature = forest.views[t].nodes[node].feature
            for i in range(count):
                x = -INFINITY if feature == LEAF else X[first + i, feature]
                rows[i * stride + feature] = x
                has_missing |= x != x
    return has_missing


cdef inline void descend_in_rounds(
    const TreeView* tree, const RowBlock* block, Py_ssize_t count, bint plain
) noexcept nogil:
    """Move rows a few levels at a time, without a branch, and drop those that have arrived."""
    cdef TreeView view = tree[0]
    cdef const double* rows = block.values
    cdef int32_t* leaves = block.leaves
    cdef int32_t* moving = block.moving
    cdef int32_t at[ABREAST]
    cdef const double* row[ABREAST]
    cdef Py_ssize_t i, lane, group, n_moving, stride = block.stride
    while count:
        for lane in range(ABREAST):
            moving[count + lane] = moving[count - 1]
        for group in range((count + ABREAST - 1) // ABREAST):
            for lane in range(ABREAST):
                i = moving[group * ABREAST + lane]
                at[lane], row[lane] = leaves[i], rows + i * stride
            for _ in range(LEVELS_PER_ROUND):
                for lane in range(ABREAST):
                    at[lane] = next_node(&view, at[lane], row[lane], plain)
            for lane in range(ABREAST):
                leaves[moving[group * ABREAST + lane]] = at[lane]
        n_moving = 0
        for i in range(count):
            moving[n_moving] = moving[i]
            n_moving += view.nodes[leaves[moving[i]]].feature != LEAF
        count = n_moving


cdef void find_leaves(
    const TreeView* tree, const RowBlock* block, Py_ssize_t count, bint plain
) noexcept nogil:
    if plain:
        descend_in_rounds(tree, block, count, True)
    else:
        descend_in_rounds(tree, block, count, False)


cdef inline const double* leaf_values(const TreeView* tree, Py_ssize_t leaf) noexcept nogil:
    return &tree.nodes[leaf].threshold if tree.width == 1 else tree.values + leaf * tree.width


cdef RowBlock reserve_rows(Arena arena, Py_ssize_t n_rows, Py_ssize_t n_features) except *:
    cdef RowBlock block
    block.stride = n_features + 1
    block.capacity = max(<Py_ssize_t>ABREAST, PREDICT_BLOCK_BYTES // 8 // block.stride)
    block.capacity = min(n_rows, block.capacity)
    block.values = <double*>arena.take(block.capacity * block.stride, sizeof(double)) - LEAF
    block.leaves = <int32_t*>arena.take(block.capacity, sizeof(int32_t))
    block.moving = <int32_t*>arena.take(block.capacity + ABREAST, sizeof(int32_t))
    return block


cdef int check_answers(
    Forest forest, Py_ssize_t n_rows, double[:, ::1] out, const unsigned char[:, :] voters,
    int32_t[:, :] leaves,
) except -1:
    check_shape("out", (out.shape[0], out.shape[1]), (n_rows, forest.n_outputs))
    if voters is not None:
        check_shape("voters", (voters.shape[0], voters.shape[1]), (forest.n_trees, n_rows))
    if leaves is not None:
        check_shape("leaves", (leaves.shape[0], leaves.shape[1]), (n_rows, forest.n_trees))
    return 0


cdef void predict_block(
    Forest forest, RowBlock block, Py_ssize_t first, Py_ssize_t count, bint has_missing,
    double[:, ::1] out, const unsigned char[:, :] voters, int32_t[:, :] leaves,
) noexcept nogil:
    cdef Py_ssize_t t, i, k, n_moving, n_outputs = forest.n_outputs
    cdef bint plain = not (has_missing or forest.has_categories), has_voters = voters is not None
    cdef const TreeView* tree
    cdef const double* values
    cdef double* sums
    cdef double lone
    for i in range(first, first + count):
        for k in range(n_outputs):
            out[i, k] = forest.start[k]
    for t in range(forest.n_trees):
        tree = forest.views + t
        n_moving = 0
        for i in range(count):
            block.leaves[i], block.moving[n_moving] = 0, <int32_t>i
            n_moving += not has_voters or voters[t, first + i] != 0
        fetch(tree.nodes, tree.n_nodes * sizeof(Node), 8 * n_moving)
        find_leaves(tree, &block, n_moving, plain)
        if leaves is not None:
            for i in range(count):
                leaves[first + i, t] = block.leaves[i]
        for i in range(count):
            if has_voters and not voters[t, first + i]:
                continue
            sums = &out[first + i, tree.output]
            lone = tree.nodes[block.leaves[i]].threshold
            if tree.width > 2 and lone >= 0 and not forest.single_precision:
                sums[<Py_ssize_t>lone] += 1
                continue
            values = leaf_values(tree, block.leaves[i])
            for k in range(tree.width):
                sums[k] += values[k]
                if forest.single_precision:
                    sums[k] = <float>sums[k]


def mean_depth(Tree tree not None):
    """The splits that a training row passed, or without covers as many as in an even tree."""
    cdef Py_ssize_t node
    cdef double total = 0
    if tree.cover == NULL or not tree.cover[0] > 0:
        return log2(tree.view.n_nodes + 1) - 1
    for node in range(1, tree.view.n_nodes):
        total += tree.cover[node]
    return total / tree.cover[0]


def predict(
    Forest forest not None,
    const floating[:, :] X not None,
    double[:, ::1] out not None,
    const unsigned char[:, :] voters=None,
    int32_t[:, :] leaves=None,
):
    """Fill `out` with the forest's raw sums. `voters[tree, row]`, if given, says which count.

    `leaves[row, tree]`, if given, receives the node at which each row that counts ends.
    """
    cdef Py_ssize_t n_rows = X.shape[0], first = 0, count
    check_shape("X", (n_rows, X.shape[1]), (n_rows, forest.n_features))
    check_answers(forest, n_rows, out, voters, leaves)
    cdef Arena arena = Arena()
    cdef RowBlock block = reserve_rows(arena, n_rows, forest.n_features)
    cdef bint has_missing, is_mostly_untested = (
        forest.n_trees < forest.n_features and 4 * forest.n_nodes < forest.n_features
    )
    with nogil:
        while first < n_rows:
            count = min(block.capacity, n_rows - first)
            if is_mostly_untested:
                has_missing = load_tested_cells(forest, X, first, count, block.values)
            else:
                has_missing = load_rows(X, first, count, block.values)
            predict_block(forest, block, first, count, has_missing, out, voters, leaves)
            first += count


def predict_sparse(
    Forest forest not None,
    const int64_t[::1] starts not None,
    const int64_t[::1] columns not None,
    const double[::1] entries not None,
    double[:, ::1] out not None,
    const unsigned char[:, :] voters=None,
    int32_t[:, :] leaves=None,
):
    """As `predict`, for the rows of a CSR matrix whose absent cells are 0."""
    cdef Py_ssize_t n_rows = starts.shape[0] - 1, first = 0, count, i, entry
    check_answers(forest, n_rows, out, voters, leaves)
    check_shape("entries", (entries.shape[0],), (columns.shape[0],))
    for i in range(n_rows):
        if not 0 <= starts[i] <= starts[i + 1] <= columns.shape[0]:
            raise ValueError(f"damaged sparse matrix: row {i} is out of range")
    for entry in range(columns.shape[0]):
        if not 0 <= columns[entry] < forest.n_features:
            raise ValueError(f"damaged sparse matrix: column {columns[entry]} is out of range")
    cdef Arena arena = Arena()
    cdef RowBlock block = reserve_rows(arena, n_rows, forest.n_features)
    cdef bint has_missing
    cdef double* cell
    with nogil:
        memset(block.values + LEAF, 0, block.capacity * block.stride * sizeof(double))
        for i in range(block.capacity):
            block.values[i * block.stride + LEAF] = -INFINITY
        while first < n_rows:
            count, has_missing = min(block.capacity, n_rows - first), False
            for i in range(count):
                for entry in range(starts[first + i], starts[first + i + 1]):
                    cell = block.values + i * block.stride + columns[entry]
                    cell[0] += entries[entry]
                    has_missing |= cell[0] != cell[0]
            predict_block(forest, block, first, count, has_missing, out, voters, leaves)
            for i in range(count):
                for entry in range(starts[first + i], starts[first + i + 1]):
                    block.values[i * block.stride + columns[entry]] = 0
            first += count
