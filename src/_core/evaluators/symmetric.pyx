# CatBoost's symmetric trees on combined categories, where a shuffle changes many inputs at once.
# Each level of such a tree has one test, which is one bit of the leaf's number.
# Uses support/cpu, support/checks, support/memory

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from bits cimport sole_doubles

import numpy as np

cdef enum:
    MAX_SYMMETRIC_DEPTH = 24

cdef struct SymmetricJob:
    Py_ssize_t n_trees
    Py_ssize_t n_lanes
    Py_ssize_t n_rows
    Py_ssize_t width
    const int64_t* depths
    const int64_t* inputs
    const float* borders
    const double* leaves
    const float* own
    const int64_t* places
    const float* changed
    int32_t* numbers  # of the leaves: by the unchanged inputs alone, and then by all
    double* terms
    double* out


cdef inline void add_bit(
    const int32_t* before, int32_t* after, const float* values, float border, int32_t bit,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        after[i] = before[i] | (bit & -<int32_t>(values[i] > border))


cdef inline void add_leaves(
    sole_doubles sums, const double* leaves, const int32_t* numbers, Py_ssize_t width,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(count if width == 1 else 0):
        sums[i] += leaves[numbers[i]]
    for i in range(count if width > 1 else 0):
        for k in range(width):
            sums[i * width + k] += leaves[numbers[i] * width + k]


cdef inline void add_symmetric_trees(SymmetricJob job) noexcept nogil:
    cdef Py_ssize_t t, lane, level, i, n_rows = job.n_rows, size = n_rows * job.width
    cdef int32_t* fixed = job.numbers
    cdef const int32_t* numbers
    cdef sole_doubles sums
    cdef bint is_changed
    for t in range(job.n_trees):
        memset(fixed, 0, n_rows * sizeof(int32_t))
        is_changed = False
        for level in range(job.depths[t]):
            i = job.inputs[level]
            is_changed |= job.places[i] >= 0
            if job.places[i] < 0:
                add_bit(fixed, fixed, job.own + i * n_rows, job.borders[level], 1 << level, n_rows)
        if not is_changed:
            memset(job.terms, 0, size * sizeof(double))
            add_leaves(job.terms, job.leaves, fixed, job.width, n_rows)
        for lane in range(job.n_lanes):
            sums, numbers = job.out + lane * size, fixed
            if not is_changed:
                for i in range(size):
                    sums[i] += job.terms[i]
                continue
            for level in range(job.depths[t]):
                i = job.places[job.inputs[level]]
                if i >= 0:
                    add_bit(
                        numbers, fixed + n_rows, job.changed + (i * job.n_lanes + lane) * n_rows,
                        job.borders[level], 1 << level, n_rows,
                    )
                    numbers = fixed + n_rows
            add_leaves(sums, job.leaves, numbers, job.width, n_rows)
        job.inputs += job.depths[t]
        job.borders += job.depths[t]
        job.leaves += job.width << job.depths[t]


cdef avx2_void add_symmetric_trees_avx2(SymmetricJob job) noexcept nogil:
    add_symmetric_trees(job)


def predict_symmetric(
    const int64_t[::1] depths not None,
    const int64_t[::1] inputs not None,
    const float[::1] borders not None,
    const double[:, ::1] leaves not None,
    const float[:, ::1] own not None,
    const int64_t[::1] places not None,
    const float[:, :, ::1] changed not None,
):
    """Lanes by rows by outputs: the trees' sums, in order. Input j is `own[j, row]`, or unless its
    place is negative `changed[places[j], lane, row]`. Tests are listed from the lowest bit up."""
    cdef Py_ssize_t n_lanes = changed.shape[1], n_rows = own.shape[1], width = leaves.shape[1]
    if not (depths.shape[0] and 0 <= np.min(depths) <= np.max(depths) <= MAX_SYMMETRIC_DEPTH):
        raise ValueError(f"depths must be from 0 to {MAX_SYMMETRIC_DEPTH}")
    check_shape(
        "inputs, borders, leaves, places and changed",
        (inputs.shape[0], borders.shape[0], leaves.shape[0], places.shape[0], changed.shape[2]),
        (np.sum(depths), np.sum(depths), np.sum(1 << np.asarray(depths)), own.shape[0], n_rows),
    )
    check_below("inputs", inputs, own.shape[0])
    if np.max(places, initial=-1) >= changed.shape[0] or not n_rows * width * n_lanes:
        raise ValueError(f"places must be below {changed.shape[0]}, for some rows and lanes")
    found = np.zeros((n_lanes, n_rows, width))
    cdef double[:, :, ::1] out = found
    cdef Arena arena = Arena()
    cdef SymmetricJob job
    job.n_trees, job.n_lanes, job.n_rows, job.width = depths.shape[0], n_lanes, n_rows, width
    job.depths, job.leaves, job.out = &depths[0], &leaves[0, 0], &out[0, 0, 0]
    with cython.boundscheck(False):  # these may be empty, and are then never read
        job.inputs, job.borders, job.own = &inputs[0], &borders[0], &own[0, 0]
        job.places, job.changed = &places[0], &changed[0, 0, 0]
    job.numbers = <int32_t*>arena.take(2 * n_rows, sizeof(int32_t))
    job.terms = <double*>arena.take(n_rows * width, sizeof(double))
    with nogil:
        if vector_level >= AVX2:
            add_symmetric_trees_avx2(job)
        else:
            add_symmetric_trees(job)
    return found


def look_up_hashes(const uint64_t[::1] table not None, const uint64_t[::1] keys not None):
    """Each key's slot, or the first empty one (all ones) from its lowest bits on."""
    cdef Py_ssize_t i, slot, last = table.shape[0] - 1, n_left
    if last < 0 or last & (last + 1):
        raise ValueError(f"table must have a power of two of slots, got {last + 1}")
    found = np.empty(keys.shape[0], np.int64)
    cdef int64_t[::1] slots = found
    with nogil:
        for i in range(keys.shape[0]):
            slot, n_left = keys[i] & last, last
            for _ in range(2):  # most searches end here, without a branch to mispredict
                slot = (slot + ((table[slot] != keys[i]) & (table[slot] != ~0ULL))) & last
            while (table[slot] != keys[i]) & (table[slot] != ~0ULL) & (n_left > 0):
                slot, n_left = (slot + 1) & last, n_left - 1
            slots[i] = slot
    return found
