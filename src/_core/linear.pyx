# Linear models under every shuffle, by exchanging one term of the sum.

from cython cimport floating
from libc.stdint cimport int32_t

from bits cimport on_grid


def exchange_terms(
    const floating[:, :] X not None,
    Py_ssize_t first_row,
    const int32_t[:, :] donors not None,
    const int32_t[::1] group_of not None,
    const double[:, ::1] weights not None,
    const double[:, ::1] own not None,
    double shift,
    double[:, :, :, ::1] out not None,
):
    """Fill `out[row, group, lane]` with `own[row]`, after trading the group's terms for those of
    row `donors[lane, row]`. Terms are rounded to the grid of `shift`."""
    cdef Py_ssize_t n_rows = out.shape[0], n_groups = out.shape[1], n_lanes = out.shape[2]
    cdef Py_ssize_t n_outputs = out.shape[3], n_columns = X.shape[1], row, lane, column, group, k
    cdef double weight, term
    cdef Arena arena = Arena()
    cdef Py_ssize_t* lenders = <Py_ssize_t*>arena.take(n_lanes, sizeof(Py_ssize_t))
    check_shape("group_of", (group_of.shape[0],), (n_columns,))
    check_shape("weights", (weights.shape[0], weights.shape[1]), (n_columns, n_outputs))
    check_shape("own", (own.shape[0], own.shape[1]), (n_rows, n_outputs))
    check_donors(donors, n_lanes, first_row, n_rows, X.shape[0])
    for column in range(n_columns):
        if group_of[column] >= n_groups:
            raise ValueError(f"group_of must be below {n_groups}, got {group_of[column]}")
    with nogil:
        for row in range(n_rows):
            for lane in range(n_lanes):
                lenders[lane] = donors[lane, row]
            for k in range(n_outputs):
                for group in range(n_groups):
                    for lane in range(n_lanes):
                        out[row, group, lane, k] = own[row, k]
                for column in range(n_columns):
                    group, weight = group_of[column], weights[column, k]
                    if group < 0:
                        continue
                    term = on_grid(X[first_row + row, column] * weight, shift)
                    for lane in range(n_lanes):
                        out[row, group, lane, k] += (
                            on_grid(X[lenders[lane], column] * weight, shift) - term
                        )
