# The one tree layout that every kernel reads.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

cdef enum:
    LEAF = -1
    MISSING_LEFT = 1
    CATEGORICAL = 2

# The right child follows the left one. A leaf is its own child and has feature LEAF, so a row that
# keeps -inf at index LEAF stays there without a branch. A leaf's threshold holds its value (the
# last one, of two), or for wider leaves the position of a lone 1 among zeros, and otherwise -1.
# A categorical node's threshold is the offset of its set: a word count, then the bits.
cdef struct Node:
    double threshold
    int32_t feature
    int32_t child

cdef struct TreeView:
    Node* nodes
    uint8_t* flags
    double* values  # `width` per node; NULL where the leaves' thresholds say it all
    uint32_t* categories
    Py_ssize_t n_nodes
    Py_ssize_t width
    Py_ssize_t output  # the first of the forest's outputs that this tree adds to

cdef struct Pending:
    int64_t source
    int64_t slot


cdef inline bint goes_right(const TreeView* tree, Py_ssize_t index, double x) noexcept nogil:
    cdef uint8_t flags = tree.flags[index]
    cdef double threshold = tree.nodes[index].threshold
    cdef bint missing_right = (x != x) & ((flags & MISSING_LEFT) == 0)
    cdef const uint32_t* members
    cdef size_t code
    if not flags & CATEGORICAL:
        return (x > threshold) | missing_right
    members = tree.categories + <Py_ssize_t>threshold
    if not 0 <= x < 32.0 * members[0]:
        return (x == x) | missing_right
    code = <size_t><Py_ssize_t>x
    return ((members[1 + code // 32] >> (code % 32)) & 1) == 0


cdef inline int32_t next_node(
    const TreeView* tree, Py_ssize_t index, const double* row, bint plain
) noexcept nogil:
    # `plain` promises no NaN and no categories. Callers pass a constant, so that it compiles away.
    cdef const Node* node = tree.nodes + index
    if plain:
        return node.child + (row[node.feature] > node.threshold)
    return node.child + goes_right(tree, index, row[node.feature])
