# A small node's best gain along some keys, roughly and without sorting them.
#
# Most nodes are small, and only one candidate wins. Comparing all pairs of rows takes a few vector
# steps, and rules out all but the near-winners, which are then cut exactly.
# Uses trees/rowwise

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from bits cimport FEW_ITEMS
from growing cimport NodeRows, Rough

cdef enum:
    ROUGH_MASS = 1 << 30
    # With no row below this part of the mass, rounding is well within this part of the impurity.
    ROUGHNESS = 1000
    ROWS_PER_PASS = 4

cdef struct RoughSide:
    int32_t mass
    int32_t excess


cdef inline bint make_rough(Rough* rough, const NodeRows* node) noexcept nogil:
    """False if a row is too light for estimates to hold."""
    cdef double per_mass = ROUGH_MASS / node.mass, per_moment = per_mass * node.reach[0]
    cdef Py_ssize_t i, n = node.n
    cdef int n_light = 0
    for i in range(padded(n)):
        rough.weight[i] = <int32_t>(node.weight[i] * per_mass)
        rough.moment[i] = <int32_t>(node.moment[i] * per_moment)
        n_light += rough.weight[i] < ROUGH_MASS // ROUGHNESS
    rough.gain_unit = node.mass / (node.reach[0] * node.reach[0])
    return n_light == padded(n) - n


cdef inline RoughSide add_rows_above(
    RoughSide side, const Rough* rough, const int32_t* keys, Py_ssize_t first, int32_t key
) noexcept nogil:
    cdef Py_ssize_t j
    cdef int32_t is_above
    for j in range(ROWS_PER_PASS):
        is_above = -<int32_t>(keys[first + j] > key)
        side.mass += is_above & rough.weight[first + j]
        side.excess += is_above & rough.moment[first + j]
    return side


cdef inline double estimate_gain(
    const Rough* rough, const int32_t* keys, Py_ssize_t n
) noexcept nogil:
    cdef int32_t mass[FEW_ITEMS]
    cdef int32_t excess[FEW_ITEMS]
    cdef Py_ssize_t i, turn
    cdef int32_t top = 0, bits
    cdef RoughSide side
    cdef float gain
    for i in range(padded(n)):
        side = add_rows_above(RoughSide(0, 0), rough, keys, 0, keys[i])
        mass[i], excess[i] = side.mass, side.excess
    for turn in range(1, (n + ROWS_PER_PASS - 1) // ROWS_PER_PASS):
        for i in range(padded(n)):
            side = RoughSide(mass[i], excess[i])
            side = add_rows_above(side, rough, keys, turn * ROWS_PER_PASS, keys[i])
            mass[i], excess[i] = side.mass, side.excess
    for i in range(padded(n)):
        gain = <float>excess[i]
        gain = gain * gain / (<float>(mass[i] + 1) * <float>(ROUGH_MASS - mass[i]))
        memcpy(&bits, &gain, 4)
        top = max(top, bits)
    memcpy(&gain, &top, 4)
    return gain * rough.gain_unit
