# The rows of the node being split, and what any division of them would gain.
#
# A "side" is one part's sums: its mass, then `width` numbers. Gini on two classes is squared error
# on one residual, so both take the SCALAR loops.

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

cdef enum:
    MAX_EXACT_MASS = 1 << 13  # a double holds twice its fourth power exactly


cdef enum Scoring:
    SCALAR  # a side holds one sum of weighted residuals
    VECTOR  # one such sum per output
    GINI  # the mass of each class that the node has
    ENTROPY

cdef struct Sample:
    double mass
    double target  # a class, or the first output

cdef struct Goal:
    Py_ssize_t width  # classes or outputs
    bint is_classes
    bint is_entropy
    bint has_whole_masses
    const double* targets  # rows by outputs
    const double* xlogx  # by whole mass; NULL where rows have weights
    Py_ssize_t min_leaf_rows
    double min_leaf_mass

cdef struct Focus:
    const int32_t* rows
    Py_ssize_t n
    Scoring scoring
    Py_ssize_t width
    double mass
    double impurity  # times mass, so also the most that a split can gain
    double gain_unit  # 2 for Gini as SCALAR, else 1
    double tolerance  # gains this close are ties
    double least_mass  # stands for a side whose mass was lost to rounding
    double* weight  # by position in the node, as are the next two
    double* moment  # weight times residual, `width` per row
    int32_t* label  # the class among those present; for SCALAR, whether the moment is negative
    double* total  # the side that has every row
    double* reach  # per output, 1 / the largest residual; for classes, their shares
    int32_t* class_slot
    double* terms  # scratch space for entropy


cdef inline bint focus_on(
    Focus* node, const Goal* goal, const Sample* samples, double* value
) noexcept nogil:
    """Sum the node's rows and write its prediction. False if they all have one target."""
    node.gain_unit, node.tolerance = 1, 0
    if not goal.is_classes and goal.width == 1:
        focus_on_output(node, samples, value)
    elif not goal.is_classes:
        focus_on_outputs(node, goal, samples, value)
    elif goal.width == 2:
        focus_on_two_classes(node, samples, value)
    else:
        focus_on_classes(node, goal, samples, value)
    if (node.width < 2) if goal.is_classes else (node.impurity == 0):
        return False
    memset(node.weight + node.n, 0, PAD * sizeof(double))
    memset(node.label + node.n, 0, PAD * sizeof(int32_t))
    node.total[0] = node.mass
    if goal.is_entropy:
        weigh_entropy(node, goal)
    elif goal.is_classes:
        weigh_gini(node)
    node.least_mass = 1e-15 * node.mass
    node.tolerance += 1e-12 * node.impurity
    return node.impurity > node.tolerance


cdef apart_void focus_on_output(Focus* node, const Sample* samples, double* value) noexcept nogil:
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


cdef apart_void focus_on_outputs(
    Focus* node, const Goal* goal, const Sample* samples, double* value
) noexcept nogil:
    cdef Py_ssize_t i, k, n = node.n, width = goal.width
    cdef const int32_t* rows = node.rows
    cdef double* weight = node.weight
    cdef double* moment
    cdef double origin, offset, mass = 0, residual, largest, squares = 0
    node.scoring, node.width = VECTOR, width
    for k in range(width):
        moment = node.moment + k
        origin = goal.targets[rows[0] * width + k]
        mass = offset = largest = 0
        for i in range(n):
            weight[i] = samples[rows[i]].mass
            residual = goal.targets[rows[i] * width + k] - origin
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


cdef apart_void focus_on_two_classes(
    Focus* node, const Sample* samples, double* value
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


cdef apart_void focus_on_classes(
    Focus* node, const Goal* goal, const Sample* samples, double* value
) noexcept nogil:
    cdef Py_ssize_t i, k, present = 0
    cdef double mass = 0
    for k in range(goal.width):
        value[k] = 0
    for i in range(node.n):
        node.weight[i] = samples[node.rows[i]].mass
        node.label[i] = <int32_t>samples[node.rows[i]].target
        value[node.label[i]] += node.weight[i]
    for k in range(goal.width):
        node.class_slot[k] = <int32_t>present
        node.total[1 + present] = value[k]
        present += value[k] > 0
        mass += value[k]
    for k in range(goal.width):
        value[k] /= mass
    node.mass, node.width = mass, present
    if present > 1:
        for i in range(node.n):
            node.label[i] = node.class_slot[node.label[i]]


cdef inline void weigh_gini(Focus* node) noexcept nogil:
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


cdef inline void clear_side(const Focus* node, double* side) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(1 + node.width):
        side[k] = 0


cdef inline void add_row(const Focus* node, double* side, Py_ssize_t position) noexcept nogil:
    cdef Py_ssize_t k
    side[0] += node.weight[position]
    if node.scoring >= GINI:
        side[1 + node.label[position]] += node.weight[position]
    else:
        for k in range(node.width):
            side[1 + k] += node.moment[position * node.width + k]


cdef inline void take_complement(const Focus* node, double* side) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(1 + node.width):
        side[k] = node.total[k] - side[k]


cdef inline double squared_gain(
    double squares, double side_mass, double mass, double least_mass
) noexcept nogil:
    return squares * mass / max(side_mass * (mass - side_mass), least_mass * mass)


cdef inline double side_gain(
    const Focus* node, const Goal* goal, const double* side
) noexcept nogil:
    """The gain of parting this side from the other rows."""
    cdef Py_ssize_t k
    cdef double total = 0, excess
    if node.scoring == ENTROPY:
        return entropy_gain(node, goal, side)
    if node.scoring == GINI:
        for k in range(node.width):
            excess = side[1 + k] - node.reach[k] * side[0]
            total += excess * excess
    else:
        for k in range(node.width):
            total += side[1 + k] * side[1 + k]
    return squared_gain(total, side[0], node.mass, node.least_mass)


cdef inline bint has_exact_squares(const Focus* node, const Goal* goal) noexcept nogil:
    return node.scoring == GINI and goal.has_whole_masses and node.mass <= MAX_EXACT_MASS


cdef inline void gini_along(
    const Focus* node, double* side, const uint64_t* items, Py_ssize_t count, double* gains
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
    const Focus* node, const Goal* goal, Py_ssize_t side_rows, double side_mass
) noexcept nogil:
    return min(side_rows, node.n - side_rows) >= goal.min_leaf_rows and (
        goal.min_leaf_mass == 0 or min(side_mass, node.mass - side_mass) >= goal.min_leaf_mass
    )


cdef inline bint limits_leaves(const Goal* goal) noexcept nogil:
    return (goal.min_leaf_rows > 1) | (goal.min_leaf_mass > 0)


cdef inline double squared_bound(
    const Focus* node, double excess, double reach, double before, double after
) noexcept nogil:
    # A side whose residuals add up to `excess` can't weigh less than excess * reach.
    cdef double lightest = max(excess * reach, node.least_mass)
    cdef double left = max(before, lightest), right = max(node.mass - after, lightest)
    return excess * excess * (left + right) / (left * right)


cdef double bucket_bound(
    const Focus* node, const double* before, const double* after, const double* spread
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
