# Entropy in bits, of many sides at once, so that the logarithms fill vectors.
#
# A side's "terms" are x log x of each of its sums, plus the same of what it leaves to the other
# side. Its gain is the node's impurity, plus the classes' terms, less the term of the mass.
# Uses support/sort, support/logarithm

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from growing cimport ENTROPY, Task, NodeRows

cdef enum:
    ENTROPY_BATCH = 64  # cuts


cdef inline void apply_xlogx(const Task* task, double* masses, Py_ssize_t n) noexcept nogil:
    """In place. Runs on to a multiple of 4."""
    cdef const double* table = task.xlogx
    cdef Py_ssize_t i
    if table != NULL:
        for i in range(n):
            masses[i] = table[<Py_ssize_t>masses[i]]
    else:
        for i in range((n + 3) & -4):
            masses[i] *= binary_log(masses[i])


cdef inline double* side_terms(
    const NodeRows* node, const Task* task, const double* sides, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil:
    """The terms of consecutive sides, in the node's scratch space."""
    cdef double* terms = node.terms
    cdef const double* total = node.total
    cdef Py_ssize_t i, k, size = count * stride
    for i in range(count):
        for k in range(stride):
            terms[i * stride + k] = sides[i * stride + k]
            terms[size + i * stride + k] = total[k] - sides[i * stride + k]
    memset(terms + 2 * size, 0, 4 * sizeof(double))
    apply_xlogx(task, terms, 2 * size)
    for i in range(size):
        terms[i] += terms[size + i]
    return terms


cdef inline double net_terms(const double* terms, Py_ssize_t stride) noexcept nogil:
    cdef double total = -terms[0]
    cdef Py_ssize_t k
    for k in range(1, stride):
        total += terms[k]
    return total


cdef inline void weigh_entropy(NodeRows* node, const Task* task) noexcept nogil:
    cdef Py_ssize_t stride = 1 + node.width
    memcpy(node.terms, node.total, stride * sizeof(double))
    memset(node.terms + stride, 0, 4 * sizeof(double))
    apply_xlogx(task, node.terms, stride)
    node.scoring, node.impurity = ENTROPY, -net_terms(node.terms, stride)
    node.tolerance = 1e-14 * fabs(node.terms[0])


cdef inline double entropy_gain(
    const NodeRows* node, const Task* task, const double* side
) noexcept nogil:
    cdef Py_ssize_t stride = 1 + node.width
    return node.impurity + net_terms(side_terms(node, task, side, 1, stride), stride)


cdef inline void entropy_along(
    const NodeRows* node, const Task* task, double* side, const uint64_t* items, Py_ssize_t count,
    double* gains,
) noexcept nogil:
    """The gain after each item joins the side. A row changes only its own class's term."""
    cdef double batch[4 * ENTROPY_BATCH]
    cdef double* terms = side_terms(node, task, side, 1, 1 + node.width)
    cdef double mass = side[0], own, of_classes
    cdef Py_ssize_t j, k, position, size
    terms[0] = 0
    while count > 0:
        size = min(count, <Py_ssize_t>ENTROPY_BATCH)
        for j in range(size):
            position = item_position(items[j])
            k = 1 + node.label[position]
            mass += node.weight[position]
            own = side[k] + node.weight[position]
            side[k] = own
            batch[4 * j], batch[4 * j + 1] = own, node.total[k] - own
            batch[4 * j + 2], batch[4 * j + 3] = mass, node.mass - mass
        apply_xlogx(task, batch, 4 * size)
        of_classes = net_terms(terms, 1 + node.width)  # afresh, so that rounding can't build up
        for j in range(size):
            k = 1 + node.label[item_position(items[j])]
            own = batch[4 * j] + batch[4 * j + 1]
            of_classes += own - terms[k]
            terms[k] = own
            gains[j] = node.impurity + (of_classes - (batch[4 * j + 2] + batch[4 * j + 3]))
        items += size
        gains += size
        count -= size


cdef inline void entropy_of_buckets(
    const NodeRows* node, const Task* task, const double* edges, Py_ssize_t count,
    Py_ssize_t stride, double* gains, double* bounds,
) noexcept nogil:
    """The gain at each bucket's end, and unless `bounds` is NULL the most that is inside it."""
    cdef const double* terms = side_terms(node, task, edges, count + 1, stride)
    cdef double* logs = node.terms + (count + 1) * stride
    cdef double slope, bound, middle
    cdef Py_ssize_t b, k
    for b in range(count):
        gains[b] = node.impurity + net_terms(terms + (b + 1) * stride, stride)
    if bounds == NULL:
        return
    # A tangent at the bucket's middle bounds the concave term of the mass. What is left is convex
    # in each class, and so largest at one end.
    for b in range(count):
        middle = (edges[b * stride] + edges[(b + 1) * stride]) / 2
        logs[2 * b] = max(middle, node.least_mass)
        logs[2 * b + 1] = max(node.mass - middle, node.least_mass)
    for b in range(2 * count):
        logs[b] = binary_log(logs[b])
    for b in range(count):
        slope, bound = logs[2 * b] - logs[2 * b + 1], -node.mass * logs[2 * b + 1]
        for k in range(1, stride):
            bound += max(
                terms[k] - slope * edges[k], terms[stride + k] - slope * edges[stride + k]
            )
        bounds[b] = node.impurity + bound
        terms += stride
        edges += stride
