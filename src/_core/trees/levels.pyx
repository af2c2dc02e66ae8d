# The levels of a category column, put in an order of which the best set is a cut.
# Uses support/sort, trees/rowwise, trees/columns

from libc.stdint cimport UINT32_MAX, int32_t, uint32_t, uint64_t
from libc.string cimport memset

from bits cimport FEW_ITEMS
from growing cimport ENTROPY, GINI, SCALAR, TIED_COPIES, Candidate, NodeRows, Pair, Search

cdef enum:
    MAX_ORDERINGS = 16  # with many classes or outputs


cdef inline Py_ssize_t list_levels(int32_t* keys, Py_ssize_t n, uint64_t* levels) noexcept nogil:
    """In the order of their first rows, so that their names decide no tie."""
    cdef int32_t first_row[MAX_CODES + 1]
    cdef Py_ssize_t i, count = 0
    for i in range(padded(n)):
        keys[i] = min(keys[i], <int32_t>MAX_CODES)
    for i in range(n - 1, -1, -1):
        first_row[keys[i]] = <int32_t>i
    for i in range(n):
        levels[count] = keys[i]
        count += first_row[keys[i]] == i
    return count


cdef inline void pair_rows(const NodeRows* node, Py_ssize_t k, Pair* pairs) noexcept nogil:
    """Each row's weight, and its moment for class or output k."""
    cdef Py_ssize_t i
    memset(pairs + node.n, 0, PAD * sizeof(Pair))
    if node.scoring >= GINI:
        for i in range(node.n):
            pairs[i] = Pair(node.weight[i], node.weight[i] * (node.label[i] == k))
    else:
        for i in range(node.n):
            pairs[i] = Pair(node.weight[i], node.moment[i * node.width + k])


cdef inline Py_ssize_t order_levels(Search* search, Candidate* candidate) noexcept nogil:
    """Key each level by its mean residual, and return how many variants there are.

    With one residual there is one. Otherwise each variant orders by one class or output.
    """
    cdef const NodeRows* node = &search.node
    cdef Py_ssize_t orderings = min(node.width, <Py_ssize_t>MAX_ORDERINGS), n = node.n
    cdef Py_ssize_t k = candidate.variant * node.width // orderings, i, copy
    cdef int32_t* keys = candidate.keys
    cdef int32_t place[MAX_CODES + 1]
    cdef uint64_t* items = search.items
    cdef uint32_t* slots = <uint32_t*>search.scratch_items
    cdef Pair* cells = <Pair*>search.histogram
    cdef double scale = 1 if node.scoring >= GINI else node.reach[k], mass, moment
    cdef Py_ssize_t count = list_levels(keys, n, items)
    candidate.low, candidate.high = 0, <int32_t>count - 1
    if count < 2:
        return 0
    if node.scoring != SCALAR or n <= FEW_ITEMS:
        pair_rows(node, k, search.pairs)
    for i in range(count):
        memset(cells + items[i] * TIED_COPIES, 0, TIED_COPIES * sizeof(Pair))
    for i in range(padded(n)):  # rows take turns, so that no addition waits for the last
        slots[i] = keys[i] * TIED_COPIES + <uint32_t>i % TIED_COPIES
    add_pairs(cells, slots, search.pairs, n)
    for i in range(count):
        mass = moment = 0
        for copy in range(TIED_COPIES):
            mass += cells[items[i] * TIED_COPIES + copy].weight
            moment += cells[items[i] * TIED_COPIES + copy].moment
        # Means lie in [-1, 1]. Rounding them keeps equal ones equal, whatever their last bits.
        items[i] = make_item(
            <uint32_t>(1.3e9 * max(0.0, min(3.0, moment / mass * scale + 1.5))), <uint32_t>items[i]
        )
    items = sort_items(items, search.scratch_items, count, UINT32_MAX)
    for i in range(count):
        place[item_position(items[i])] = <int32_t>i
    for i in range(padded(n)):
        keys[i] = place[keys[i]]
    return 1 if count == 2 or (node.width == 2 and node.scoring == ENTROPY) else orderings
