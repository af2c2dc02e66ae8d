# Linear models under every shuffle, by exchanging one term of the sum.
# Uses support/checks, support/memory

from cython cimport floating
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t

from bits cimport on_grid

import numpy as np

ctypedef fused sum_t:
    float
    double


cdef inline void write_sums(
    const double* sums, Py_ssize_t n_cells, Py_ssize_t width, double least, sum_t* out,
    uint8_t* is_small,
) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(n_cells * width):
        out[i] = <sum_t>sums[i]
    for i in range(n_cells if width == 1 else 0):
        is_small[i] = fabs(sums[i]) < least
    for i in range(n_cells if width > 1 else 0):
        is_small[i] = True
        for k in range(width):
            is_small[i] &= fabs(sums[i * width + k]) < least


def exchange_terms(
    const floating[:, :] X not None,
    Py_ssize_t first_row,
    const int32_t[:, :] donors not None,
    const int32_t[::1] group_of not None,
    const double[:, ::1] weights not None,
    const double[:, ::1] own not None,
    double shift,
    double least,
    sum_t[:, :, :, ::1] out not None,
):
    """Fill `out[row, group, lane]` with `own[row]`, after trading the group's terms for those of
    row `donors[lane, row]`. Terms are rounded to the grid of `shift`. Returns a mask of the cells
    whose outputs are all smaller than `least`."""
    cdef Py_ssize_t n_rows = out.shape[0], n_groups = out.shape[1], n_lanes = out.shape[2]
    cdef Py_ssize_t n_outputs = out.shape[3], n_columns = X.shape[1], row, lane, column, group, k
    cdef double weight, term, start
    cdef double* cells
    cdef Py_ssize_t offset, n_cells = n_groups * n_lanes
    check_shape("group_of", (group_of.shape[0],), (n_columns,))
    check_shape("weights", (weights.shape[0], weights.shape[1]), (n_columns, n_outputs))
    check_shape("own", (own.shape[0], own.shape[1]), (n_rows, n_outputs))
    check_donors(donors, n_lanes, first_row, n_rows, X.shape[0])
    cdef Arena arena = Arena()
    cdef const char** givers = <const char**>arena.take(n_lanes, sizeof(char*))
    cdef Py_ssize_t* leaders = <Py_ssize_t*>arena.take_zeros(n_groups, sizeof(Py_ssize_t))
    for column in range(n_columns - 1, -1, -1):
        if group_of[column] >= n_groups:
            raise ValueError(f"group_of must be below {n_groups}, got {group_of[column]}")
        if group_of[column] >= 0:
            leaders[group_of[column]] = column + 1  # which starts the group's cells
    cdef double* sums = <double*>arena.take(n_cells, n_outputs * sizeof(double))
    found = np.empty((n_rows, n_groups, n_lanes), np.uint8)
    cdef uint8_t[:, :, ::1] is_small = found
    with nogil:
        for row in range(n_rows if n_cells and n_outputs else 0):
            for lane in range(n_lanes if n_columns else 0):
                givers[lane] = <const char*>&X[donors[lane, row], 0]
            for k in range(n_outputs):
                start = own[row, k]
                for group in range(n_groups):
                    for lane in range(0 if leaders[group] else n_lanes):
                        sums[(group * n_lanes + lane) * n_outputs + k] = start
                for column in range(n_columns):
                    group, weight = group_of[column], weights[column, k]
                    if group < 0:
                        continue
                    cells, offset = sums + group * n_lanes * n_outputs + k, column * X.strides[1]
                    term = on_grid(X[first_row + row, column] * weight, shift)
                    for lane in range(n_lanes):
                        cells[0] = (start if leaders[group] == column + 1 else cells[0]) + (
                            on_grid((<const floating*>(givers[lane] + offset))[0] * weight, shift)
                            - term
                        )
                        cells += n_outputs
            write_sums(sums, n_cells, n_outputs, least, &out[row, 0, 0, 0], &is_small[row, 0, 0])
    return found.view(np.bool_)
