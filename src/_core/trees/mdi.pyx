# Impurity importance: split scores summed by feature, on the training rows or on others.

from cython cimport floating

from nodes cimport LEAF, TreeView, next_node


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


def credit_paths(
    Forest forest not None,
    const floating[:, :] X not None,
    const double[:, ::1] residuals not None,
    const unsigned char[:, :] voters not None,
    double[:, ::1] out not None,
):
    """Add to `out[tree, feature]` each split's change in prediction times the row's residuals."""
    cdef Py_ssize_t n_rows = X.shape[0], width = forest.n_outputs, first = 0, count, t, i, k
    check_shape("X", (n_rows, X.shape[1]), (n_rows, forest.n_features))
    check_shape("residuals", (residuals.shape[0], residuals.shape[1]), (n_rows, width))
    check_shape("voters", (voters.shape[0], voters.shape[1]), (forest.n_trees, n_rows))
    check_shape("out", (out.shape[0], out.shape[1]), (forest.n_trees, forest.n_features))
    for t in range(forest.n_trees):
        if forest.views[t].values == NULL or forest.views[t].width != width:
            raise ValueError(f"tree {t} must keep every output's value at every node")
    cdef Arena arena = Arena()
    cdef RowBlock block = reserve_rows(arena, n_rows, forest.n_features)
    cdef const TreeView* tree
    cdef Py_ssize_t node, child
    cdef double credit
    with nogil:
        while first < n_rows:
            count = min(block.capacity, n_rows - first)
            load_rows(X, first, count, block.values)
            for t in range(forest.n_trees):
                tree = forest.views + t
                for i in range(count):
                    node = 0
                    while voters[t, first + i] and tree.nodes[node].feature != LEAF:
                        child = next_node(tree, node, block.values + i * block.stride, False)
                        credit = 0
                        for k in range(width):
                            credit += residuals[first + i, k] * (
                                tree.values[child * width + k] - tree.values[node * width + k]
                            )
                        out[t, tree.nodes[node].feature] += credit
                        node = child
            first += count
