# Impurity importance: split scores summed by feature, on the training rows or on others.
# Uses support/checks, models/tree

from libc.stdint cimport int32_t
from libc.string cimport memset

from nodes cimport LEAF, TreeView


def accumulate_mdi(Tree tree not None, double[:] out not None, bint normalize):
    """Add the tree's split scores to `out`, over their total or else over the root's mass."""
    cdef Py_ssize_t node, feature
    cdef double total = 0, divisor
    if tree.gain == NULL:
        raise ValueError("the tree has no split scores")
    if out.shape[0] < tree.min_features:
        raise ValueError(f"out must have at least {tree.min_features} entries, got {out.shape[0]}")
    with nogil:
        for node in range(tree.view.n_nodes):
            total += tree.gain[node]
        divisor = total if normalize else tree.root_mass
        for node in range(tree.view.n_nodes if total > 0 else 0):
            feature = tree.view.nodes[node].feature
            if feature != LEAF:
                out[feature] += tree.gain[node] / divisor


def credit_splits(
    Tree tree not None,
    const int32_t[::1] leaves not None,
    const double[:, ::1] residuals not None,
    const unsigned char[::1] voters not None,
    double[:, ::1] sums not None,
    double[::1] out not None,
):
    """Add to `out[feature]` each split's change in prediction times the residuals of the `voters`
    that pass it on the way to their `leaves`. `sums` is scratch space, with a row per node."""
    cdef TreeView view = tree.view
    cdef Py_ssize_t n_rows = leaves.shape[0], width = sums.shape[1], row, node, child, k
    check_shape("residuals", (residuals.shape[0], residuals.shape[1]), (n_rows, width))
    check_shape("voters", (voters.shape[0],), (n_rows,))
    check_shape("values", (view.width,), (width,))
    if view.values == NULL or out.shape[0] < tree.min_features or sums.shape[0] < view.n_nodes:
        raise ValueError("the tree must keep a value at every node, and out and sums must fit it")
    cdef const double* at = view.values
    for row in range(n_rows):
        if not 0 <= leaves[row] < view.n_nodes:
            raise ValueError(f"leaves must be below {view.n_nodes}, got {leaves[row]}")
    cdef double credit
    with nogil:
        memset(&sums[0, 0], 0, view.n_nodes * width * sizeof(double))
        for row in range(n_rows):
            for k in range(width if voters[row] else 0):
                sums[leaves[row], k] += residuals[row, k]
        for node in range(view.n_nodes - 1, -1, -1):  # children come after their parent
            if view.nodes[node].feature == LEAF:
                continue
            child, credit = view.nodes[node].child, 0
            for k in range(width):
                sums[node, k] = sums[child, k] + sums[child + 1, k]
                credit += (
                    sums[child, k] * (at[child * width + k] - at[node * width + k])
                    + sums[child + 1, k] * (at[(child + 1) * width + k] - at[node * width + k])
                )
            out[view.nodes[node].feature] += credit
