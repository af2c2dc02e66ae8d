# The rows of the node being split, and what any division of them would gain.
#
# A "side" is one part's sums: its mass, then `width` numbers. Gini on two classes is squared error
# on one residual, so both take the SCALAR loops.

from libc.math cimport INFINITY, fabs, log2
from libc.stdint cimport int32_t

cdef enum Scoring:
    SCALAR  # a side holds one sum of weighted residuals
    VECTOR  # one such sum per output
    GINI  # the mass of each class that the node has
    ENTROPY

cdef enum:
    PAD = 4  # loops over a node's rows may run on to a multiple of this, over rows of no weight

cdef struct Sample:
    double mass
    double target  # a class, or the first output

cdef struct Goal:
    Py_ssize_t width  # classes or outputs
    bint is_classes
    bint is_entropy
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
    int32_t* label  # the class among those present; for SCALAR, whether the residual is negative
    double* total  # the side that has every row
    double* reach  # per output, 1 / the largest residual; for classes, their shares
    int32_t* class_slot


cdef inline double xlogx(const Goal* goal, double mass) noexcept nogil:
    if goal.xlogx != NULL:
        return goal.xlogx[<Py_ssize_t>mass]
    return mass * log2(mass) if mass > 0 else 0


cdef inline bint focus_on(
    Focus* node, const Goal* goal, const Sample* samples, double* value
) noexcept nogil:
    """Sum the node's rows and write its prediction. False if they all have one target."""
    cdef Py_ssize_t i
    cdef bint is_mixed
    node.gain_unit = 1
    if not goal.is_classes:
        is_mixed = focus_on_outputs(node, goal, samples, value)
    elif goal.width == 2:
        is_mixed = focus_on_two_classes(node, goal, samples, value)
    else:
        is_mixed = focus_on_classes(node, goal, samples, value)
    if not is_mixed:
        return False
    if goal.is_classes:
        weigh_classes(node, goal)
    node.total[0] = node.mass
    node.least_mass = 1e-15 * node.mass
    node.tolerance = 1e-12 * node.impurity
    if node.scoring == ENTROPY:
        node.tolerance += 1e-14 * fabs(xlogx(goal, node.mass))
    if node.scoring == SCALAR:
        for i in range(PAD):
            node.weight[node.n + i] = node.moment[node.n + i] = 0
    return node.impurity > node.tolerance


cdef inline bint focus_on_outputs(
    Focus* node, const Goal* goal, const Sample* samples, double* value
) noexcept nogil:
    cdef Py_ssize_t i, k, n = node.n, width = goal.width
    cdef const int32_t* rows = node.rows
    cdef double* weight = node.weight
    cdef double* moment
    cdef double origin, offset, mass = 0, residual, largest, squares = 0
    node.scoring, node.width = SCALAR if width == 1 else VECTOR, width
    for k in range(width):
        # Measured from one of the node's own targets, so that a large mean costs no precision.
        moment = node.moment + k
        origin = goal.targets[rows[0] * width + k] if k else samples[rows[0]].target
        mass = offset = largest = 0
        for i in range(n):
            weight[i] = samples[rows[i]].mass
            residual = (goal.targets[rows[i] * width + k] if k else samples[rows[i]].target) - origin
            moment[i * width] = residual
            mass += weight[i]
            offset += weight[i] * residual
        offset /= mass
        value[k] = origin + offset
        for i in range(n):
            residual = moment[i * width] - offset
            moment[i * width] = weight[i] * residual
            node.label[i] = residual < 0
            squares += weight[i] * residual * residual
            largest = max(largest, fabs(residual))
        node.total[1 + k] = 0
        node.reach[k] = 1 / largest if largest > 0 else 0
    node.mass, node.impurity = mass, squares
    return squares > 0


cdef inline bint focus_on_two_classes(
    Focus* node, const Goal* goal, const Sample* samples, double* value
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double first = 0, second = 0
    cdef Sample sample
    for i in range(node.n):
        sample = samples[node.rows[i]]
        node.weight[i] = sample.mass
        node.label[i] = <int32_t>sample.target
        second += sample.mass * sample.target
        first += sample.mass - sample.mass * sample.target
    node.mass, node.width = first + second, 2
    node.total[1], node.total[2] = first, second
    value[0], value[1] = first / node.mass, second / node.mass
    return first > 0 and second > 0


cdef bint focus_on_classes(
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
    return present > 1


cdef inline void weigh_classes(Focus* node, const Goal* goal) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double impurity = 0
    cdef double residual[2]
    for k in range(node.width):
        node.reach[k] = node.total[1 + k] / node.mass
    if goal.is_entropy:
        node.scoring = ENTROPY
        impurity = xlogx(goal, node.mass)
        for k in range(node.width):
            impurity -= xlogx(goal, node.total[1 + k])
    elif node.width > 2:
        node.scoring = GINI
        for k in range(node.width):
            impurity += node.total[1 + k] * (1 - node.reach[k])
    else:
        node.scoring, node.width, node.gain_unit = SCALAR, 1, 2
        residual[0], residual[1] = node.reach[1], -node.reach[0]
        for i in range(node.n):
            node.moment[i] = node.weight[i] * residual[node.label[i]]
        impurity = node.total[1] * node.reach[1]
        node.total[1], node.reach[0] = 0, 1 / max(residual[0], -residual[1])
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
        for k in range(1, 1 + node.width):
            total += xlogx(goal, side[k]) + xlogx(goal, node.total[k] - side[k])
        return node.impurity + (total - xlogx(goal, side[0]) - xlogx(goal, node.mass - side[0]))
    if node.scoring == GINI:
        for k in range(node.width):
            excess = side[1 + k] - node.reach[k] * side[0]
            total += excess * excess
    else:
        for k in range(node.width):
            total += side[1 + k] * side[1 + k]
    return squared_gain(total, side[0], node.mass, node.least_mass)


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
    const Focus* node, const Goal* goal, const double* before, const double* after,
    const double* spread,
) noexcept nogil:
    """No side between these two gains more. `spread` sums the rows' |moment|, for VECTOR."""
    cdef Py_ssize_t k
    cdef double bound = 0, middle, slope, added = after[0] - before[0], own, start, share
    if node.scoring == ENTROPY:
        # A tangent bounds the concave term in the side's mass. What is left is convex in each
        # class, and so largest at one end.
        middle = before[0] + added / 2
        if not 0 < middle < node.mass:
            return INFINITY
        own, start = log2(middle), log2(node.mass - middle)
        slope = own - start
        for k in range(1, 1 + node.width):
            bound += max(
                xlogx(goal, before[k]) + xlogx(goal, node.total[k] - before[k]) - slope * before[k],
                xlogx(goal, after[k]) + xlogx(goal, node.total[k] - after[k]) - slope * after[k],
            )
        return node.impurity + (bound - node.mass * start)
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
