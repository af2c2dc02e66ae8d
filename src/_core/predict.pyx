# Plain prediction: each row down each tree, summed in tree order.

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from nodes cimport LEAF, TreeView, next_node

cdef enum:
    ABREAST = 8  # rows that descend together, to overlap their loads
    PREDICT_BLOCK_BYTES = 1 << 18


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


cdef inline void descend_abreast(
    const TreeView* tree, const double* rows, Py_ssize_t stride, Py_ssize_t count,
    int32_t* leaves, bint plain,
) noexcept nogil:
    cdef int32_t at[ABREAST]
    cdef const double* row[ABREAST]
    cdef Py_ssize_t first = 0, i
    cdef int32_t all_features
    while first < count:
        for i in range(ABREAST):
            at[i] = 0
            row[i] = rows + min(first + i, count - 1) * stride
        all_features = 0
        while all_features != LEAF:
            all_features = LEAF
            for i in range(ABREAST):
                at[i] = next_node(tree, at[i], row[i], plain)
                all_features &= tree.nodes[at[i]].feature
        for i in range(min(<Py_ssize_t>ABREAST, count - first)):
            leaves[first + i] = at[i]
        first += ABREAST


cdef void find_leaves(
    const TreeView* tree, const double* rows, Py_ssize_t stride, Py_ssize_t count,
    int32_t* leaves, bint plain,
) noexcept nogil:
    if plain:
        descend_abreast(tree, rows, stride, count, leaves, True)
    else:
        descend_abreast(tree, rows, stride, count, leaves, False)


cdef inline const double* leaf_values(const TreeView* tree, Py_ssize_t leaf) noexcept nogil:
    return &tree.nodes[leaf].threshold if tree.width == 1 else tree.values + leaf * tree.width


def predict(
    Forest forest not None,
    const floating[:, :] X not None,
    double[:, ::1] out not None,
    const unsigned char[:, :] voters=None,
):
    """Fill `out` with the forest's raw sums. `voters[tree, row]`, if given, says which count."""
    cdef Py_ssize_t n_rows = X.shape[0], stride = forest.n_features + 1
    check_shape("X", (n_rows, X.shape[1]), (n_rows, forest.n_features))
    check_shape("out", (out.shape[0], out.shape[1]), (n_rows, forest.n_outputs))
    if voters is not None:
        check_shape("voters", (voters.shape[0], voters.shape[1]), (forest.n_trees, n_rows))
    cdef Py_ssize_t block = min(n_rows, max(<Py_ssize_t>ABREAST, PREDICT_BLOCK_BYTES // 8 // stride))
    cdef Arena arena = Arena()
    cdef double* rows = <double*>arena.take(block * stride, sizeof(double)) - LEAF
    cdef int32_t* leaves = <int32_t*>arena.take(block, sizeof(int32_t))
    cdef Py_ssize_t first = 0, count, t, i, k
    cdef const TreeView* tree
    cdef const double* values
    cdef double* sums
    cdef bint plain
    with nogil:
        while first < n_rows:
            count = min(block, n_rows - first)
            plain = not (load_rows(X, first, count, rows) or forest.has_categories)
            for i in range(first, first + count):
                for k in range(forest.n_outputs):
                    out[i, k] = forest.start[k]
            for t in range(forest.n_trees):
                tree = forest.views + t
                find_leaves(tree, rows, stride, count, leaves, plain)
                for i in range(count):
                    if voters is not None and not voters[t, first + i]:
                        continue
                    values = leaf_values(tree, leaves[i])
                    sums = &out[first + i, tree.output]
                    for k in range(tree.width):
                        sums[k] += values[k]
                        if forest.single_precision:
                            sums[k] = <float>sums[k]
            first += count
