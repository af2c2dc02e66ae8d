# The rows of the node being split, and what any division of them would gain.
#
# A "side" is one part's sums: its mass, then `width` numbers. Gini on two classes is squared error
# on one residual, so both take the SCALAR loops.
# Uses support/sort, trees/rowwise, trees/entropy

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from growing cimport ENTROPY, GINI, SCALAR, VECTOR, Task, NodeRows, Sample

cdef enum:
    MAX_EXACT_MASS = 1 << 13  # a double holds twice its fourth power exactly


cdef inline bint load_node(
    NodeRows* node, const Task* task, const Sample* samples, double* value
) noexcept nogil:
    """Sum the node's rows and write its prediction. False if they all have one target."""
    node.gain_unit, node.tolerance = 1, 0
    if not task.is_classes and task.width == 1:
        load_output(node, samples, value)
    elif not task.is_classes:
        load_outputs(node, task, samples, value)
    elif task.width == 2:
        load_two_classes(node, samples, value)
    else:
        load_classes(node, task, samples, value)
    if (node.width < 2) if task.is_classes else (node.impurity == 0):
        return False
    memset(node.weight + node.n, 0, PAD * sizeof(double))
    memset(node.label + node.n, 0, PAD * sizeof(int32_t))
    node.total[0] = node.mass
    if task.is_entropy:
        weigh_entropy(node, task)
    elif task.is_classes:
        weigh_gini(node)
    node.least_mass = 1e-15 * node.mass
    node.tolerance += 1e-12 * node.impurity
    return node.impurity > node.tolerance


cdef apart_void load_output(NodeRows* node, const Sample* samples, double* value) noexcept nogil:
    # Measured from one of the node's own targets, so that a large mean costs no precision.
    cdef Sample sample = samples[node.rows[0]]
    cdef double* weight = node.weight
    cdef double* moment = node.moment
    cdef double origin = sample.target, mass = 0, offset = 0, squares = 0, largest = 0, residual
    cdef Py_ssize_t i, n = node.n
    if n == 1:
        node.mass, node.impurity, value[0] = sample.mass, 0, origin
        return
    for i in range(n):
        sample = samples[node.rows[i]]
        weight[i], moment[i] = sample.mass, sample.target - origin
        mass += sample.mass
        offset += sample.mass * (sample.target - origin)
    offset /= mass
    for i in range(n):
        residual = moment[i] - offset
        moment[i] = weight[i] * residual
        squares += moment[i] * residual
        largest = max(largest, fabs(residual))
    memset(moment + n, 0, PAD * sizeof(double))
    node.scoring, node.width, node.mass, node.impurity = SCALAR, 1, mass, squares
    value[0], node.total[1], node.reach[0] = origin + offset, 0, 1 / max(largest, 1e-300)


cdef apart_void load_outputs(
    NodeRows* node, const Task* task, const Sample* samples, double* value
) noexcept nogil:
    cdef Py_ssize_t i, k, n = node.n, width = task.width
    cdef const int32_t* rows = node.rows
    cdef double* weight = node.weight
    cdef double* moment
    cdef double origin, offset, mass = 0, residual, largest, squares = 0
    node.scoring, node.width = VECTOR, width
    for k in range(width):
        moment = node.moment + k
        origin = task.targets[rows[0] * width + k]
        mass = offset = largest = 0
        for i in range(n):
            weight[i] = samples[rows[i]].mass
            residual = task.targets[rows[i] * width + k] - origin
            moment[i * width] = residual
            mass += weight[i]
            offset += weight[i] * residual
        offset /= mass
        value[k] = origin + offset
        for i in range(n):
            residual = moment[i * width] - offset
            moment[i * width] = weight[i] * residual
            squares += weight[i] * residual * residual
            largest = max(largest, fabs(residual))
        node.total[1 + k] = 0
        node.reach[k] = 1 / largest if largest > 0 else 0
    node.mass, node.impurity = mass, squares


cdef apart_void load_two_classes(
    NodeRows* node, const Sample* samples, double* value
) noexcept nogil:
    cdef const int32_t* rows = node.rows
    cdef double* weight = node.weight
    cdef int32_t* label = node.label
    cdef double first = 0, second = 0
    cdef Py_ssize_t i
    cdef Sample sample
    for i in range(node.n):
        sample = samples[rows[i]]
        weight[i], label[i] = sample.mass, <int32_t>sample.target
        second += sample.mass * sample.target
        first += sample.mass - sample.mass * sample.target
    node.mass, node.width = first + second, (first > 0) + (second > 0)
    node.total[1], node.total[2] = first, second
    value[0], value[1] = first / node.mass, second / node.mass


cdef apart_void load_classes(
    NodeRows* node, const Task* task, const Sample* samples, double* value
) noexcept nogil:
    cdef Py_ssize_t i, k, present = 0
    cdef double mass = 0
    for k in range(task.width):
        value[k] = 0
    for i in range(node.n):
        node.weight[i] = samples[node.rows[i]].mass
        node.label[i] = <int32_t>samples[node.rows[i]].target
        value[node.label[i]] += node.weight[i]
    for k in range(task.width):
        node.class_slot[k] = <int32_t>present
        node.total[1 + present] = value[k]
        present += value[k] > 0
        mass += value[k]
    for k in range(task.width):
        value[k] /= mass
    node.mass, node.width = mass, present
    if present > 1:
        for i in range(node.n):
            node.label[i] = node.class_slot[node.label[i]]


cdef inline void weigh_gini(NodeRows* node) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double impurity = 0
    cdef double share, other
    for k in range(node.width):
        node.reach[k] = node.total[1 + k] / node.mass
    if node.width > 2:
        node.scoring = GINI
        for k in range(node.width):
            impurity += node.total[1 + k] * (1 - node.reach[k])
    else:
        node.scoring, node.width, node.gain_unit = SCALAR, 1, 2
        share, other = node.reach[1], node.reach[0]
        for i in range(padded(node.n)):
            node.moment[i] = node.weight[i] * (share * (1 - node.label[i]) - other * node.label[i])
        impurity = node.total[1] * share
        node.total[1], node.reach[0] = 0, 1 / max(share, other)
    node.impurity = impurity


cdef inline void clear_side(const NodeRows* node, double* side) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(1 + node.width):
        side[k] = 0


cdef inline void add_row(const NodeRows* node, double* side, Py_ssize_t position) noexcept nogil:
    cdef Py_ssize_t k
    side[0] += node.weight[position]
    if node.scoring >= GINI:
        side[1 + node.label[position]] += node.weight[position]
    else:
        for k in range(node.width):
            side[1 + k] += node.moment[position * node.width + k]


cdef inline void take_complement(const NodeRows* node, double* side) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(1 + node.width):
        side[k] = node.total[k] - side[k]


cdef inline double squared_gain(
    double squares, double side_mass, double mass, double least_mass
) noexcept nogil:
    return squares * mass / max(side_mass * (mass - side_mass), least_mass * mass)


cdef inline double side_gain(
    const NodeRows* node, const Task* task, const double* side
) noexcept nogil:
    """The gain of parting this side from the other rows."""
    cdef Py_ssize_t k
    cdef double total = 0, excess
    if node.scoring == ENTROPY:
        return entropy_gain(node, task, side)
    if node.scoring == GINI:
        for k in range(node.width):
            excess = side[1 + k] - node.reach[k] * side[0]
            total += excess * excess
    else:
        for k in range(node.width):
            total += side[1 + k] * side[1 + k]
    return squared_gain(total, side[0], node.mass, node.least_mass)


cdef inline bint has_exact_squares(const NodeRows* node, const Task* task) noexcept nogil:
    return node.scoring == GINI and task.has_whole_masses and node.mass <= MAX_EXACT_MASS


cdef inline void gini_along(
    const NodeRows* node, double* side, const uint64_t* items, Py_ssize_t count, double* gains
) noexcept nogil:
    """The gain after each item joins the side, at a cost that doesn't grow with the classes.

    This multiplies out side_gain's squares, which would cancel badly if they weren't exact.
    """
    cdef const double* total = node.total
    cdef double own = 0, mixed = 0, whole = 0, side_mass = side[0], mass = node.mass, weight
    cdef Py_ssize_t j, k
    for k in range(1, 1 + node.width):
        own += side[k] * side[k]
        mixed += side[k] * total[k]
        whole += total[k] * total[k]
    for j in range(count):
        k, weight = 1 + node.label[item_position(items[j])], node.weight[item_position(items[j])]
        own += weight * (2 * side[k] + weight)
        mixed += weight * total[k]
        side[k] += weight
        side_mass += weight
        gains[j] = (mass * mass * own + side_mass * (side_mass * whole - 2 * mass * mixed)) / (
            mass * max(side_mass * (mass - side_mass), 1)
        )


cdef inline bint leaves_enough(
    const NodeRows* node, const Task* task, Py_ssize_t side_rows, double side_mass
) noexcept nogil:
    return min(side_rows, node.n - side_rows) >= task.min_leaf_rows and (
        task.min_leaf_mass == 0 or min(side_mass, node.mass - side_mass) >= task.min_leaf_mass
    )


cdef inline bint limits_leaves(const Task* task) noexcept nogil:
    return (task.min_leaf_rows > 1) | (task.min_leaf_mass > 0)


cdef inline double squared_bound(
    const NodeRows* node, double excess, double reach, double before, double after
) noexcept nogil:
    # A side whose residuals add up to `excess` can't weigh less than excess * reach.
    cdef double lightest = max(excess * reach, node.least_mass)
    cdef double left = max(before, lightest), right = max(node.mass - after, lightest)
    return excess * excess * (left + right) / (left * right)


cdef double bucket_bound(
    const NodeRows* node, const double* before, const double* after, const double* spread
) noexcept nogil:
    """No side between these two gains more. `spread` sums the rows' |moment|, for VECTOR."""
    cdef Py_ssize_t k
    cdef double bound = 0, added = after[0] - before[0], own, start, share
    for k in range(node.width):
        own = after[1 + k] - before[1 + k]
        if node.scoring == GINI:
            share = node.reach[k]
            start = before[1 + k] - share * before[0]
            own = max(start + (1 - share) * own, share * (added - own) - start)
            bound += squared_bound(node, own, 1, before[0], after[0])
        else:
            own = fabs(before[1 + k] + own / 2) + spread[k] / 2
            bound += squared_bound(node, own, node.reach[k], before[0], after[0])
    return bound
