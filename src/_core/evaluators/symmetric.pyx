# CatBoost's symmetric trees on combined categories, where a shuffle changes many inputs at once.
# Each level of such a tree has one test, which is one bit of the leaf's number.
# Uses support/checks, support/memory

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from bits cimport sole_doubles

import numpy as np

cdef enum:
    MAX_SYMMETRIC_DEPTH = 24


cdef inline void add_bit(
    sole_doubles numbers, const double* values, double border, double bit, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        numbers[i] += bit if values[i] > border else 0


cdef inline void add_leaves(
    sole_doubles sums, const double* leaves, const double* numbers, Py_ssize_t width,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(width):
        for i in range(count):
            sums[i * width + k] += leaves[<int32_t>numbers[i] * width + k]


def predict_symmetric(
    const int64_t[::1] depths not None,
    const int64_t[::1] inputs not None,
    const double[::1] borders not None,
    const double[:, ::1] leaves not None,
    const double[:, ::1] own not None,
    const int64_t[::1] places not None,
    const double[:, :, ::1] changed not None,
):
    """Lanes by rows by outputs: the trees' sums, in order. Input j is `own[j, row]`, or unless its
    place is negative `changed[places[j], lane, row]`. Tests are listed from the lowest bit up."""
    cdef Py_ssize_t n_lanes = changed.shape[1], n_rows = own.shape[1], width = leaves.shape[1]
    cdef Py_ssize_t t, lane, level, i, test = 0, leaf = 0, size = n_rows * width
    if not (depths.shape[0] and 0 <= np.min(depths) <= np.max(depths) <= MAX_SYMMETRIC_DEPTH):
        raise ValueError(f"depths must be from 0 to {MAX_SYMMETRIC_DEPTH}")
    check_shape(
        "inputs, borders, leaves, places and changed",
        (inputs.shape[0], borders.shape[0], leaves.shape[0], places.shape[0], changed.shape[2]),
        (np.sum(depths), np.sum(depths), np.sum(1 << np.asarray(depths)), own.shape[0], n_rows),
    )
    check_below("inputs", inputs, own.shape[0])
    if np.max(places, initial=-1) >= changed.shape[0] or not size:
        raise ValueError(f"places must be below {changed.shape[0]}, for some rows and outputs")
    found = np.zeros((n_lanes, n_rows, width))
    cdef double[:, :, ::1] out = found
    cdef Arena arena = Arena()
    cdef double* fixed = <double*>arena.take(2 * n_rows + size, sizeof(double))
    cdef double* numbers = fixed + n_rows
    cdef double* terms = numbers + n_rows
    cdef double* sums
    cdef bint is_changed
    with nogil:
        for t in range(depths.shape[0]):
            memset(fixed, 0, n_rows * sizeof(double))
            is_changed = False
            for level in range(depths[t]):
                i = inputs[test + level]
                is_changed |= places[i] >= 0
                if places[i] < 0:
                    add_bit(fixed, &own[i, 0], borders[test + level], 1 << level, n_rows)
            if not is_changed:
                memset(terms, 0, size * sizeof(double))
                add_leaves(terms, &leaves[leaf, 0], fixed, width, n_rows)
            for lane in range(n_lanes):
                sums = &out[lane, 0, 0]
                if not is_changed:
                    for i in range(size):
                        sums[i] += terms[i]
                    continue
                memcpy(numbers, fixed, n_rows * sizeof(double))
                for level in range(depths[t]):
                    i = places[inputs[test + level]]
                    if i >= 0:
                        add_bit(
                            numbers, &changed[i, lane, 0], borders[test + level], 1 << level, n_rows
                        )
                add_leaves(sums, &leaves[leaf, 0], numbers, width, n_rows)
            test, leaf = test + depths[t], leaf + (1 << depths[t])
    return found


def look_up_hashes(
    const uint64_t[::1] table not None, const double[::1] values not None,
    const uint64_t[::1] keys not None,
):
    """The value at each key's slot, or the first empty one (all ones) from its lowest bits on."""
    cdef Py_ssize_t i, slot, last = table.shape[0] - 1, n_left
    check_shape("values", (values.shape[0],), (last + 1,))
    if last < 0 or last & (last + 1):
        raise ValueError(f"table must have a power of two of slots, got {last + 1}")
    found = np.empty(keys.shape[0])
    cdef double[::1] out = found
    with nogil:
        for i in range(keys.shape[0]):
            slot, n_left = keys[i] & last, last
            while (table[slot] != keys[i]) & (table[slot] != ~0ULL) & (n_left > 0):
                slot, n_left = (slot + 1) & last, n_left - 1
            out[i] = values[slot]
    return found
