# Adding up what each row loses, in row order, so that no total depends on threads or tiles.

from libc.stdint cimport int32_t


def tally_losses(
    const double[:, :, ::1] losses not None,
    Py_ssize_t first_row,
    const int32_t[:, :] donors not None,
    double[:, :] totals not None,
    double[:, :] credits,
):
    """Add `losses[row, group, lane]` to `totals[group, lane]`, and to `credits[:, group]` of both
    the row that received the value and the one that lent it."""
    cdef Py_ssize_t n_rows = losses.shape[0], n_groups = losses.shape[1], n_lanes = losses.shape[2]
    cdef Py_ssize_t row, group, lane
    cdef double received
    cdef bint any_loss
    cdef const double* cell
    check_shape("totals", (totals.shape[0], totals.shape[1]), (n_groups, n_lanes))
    if credits is not None:
        check_shape("credits", (credits.shape[1],), (n_groups,))
        check_donors(donors, n_lanes, first_row, n_rows, credits.shape[0])
    with nogil:
        for row in range(n_rows if n_lanes else 0):
            for group in range(n_groups):
                cell = &losses[row, group, 0]
                any_loss = False
                for lane in range(n_lanes):
                    any_loss |= cell[lane] != 0
                if not any_loss:
                    continue
                received = 0
                for lane in range(n_lanes):
                    totals[group, lane] += cell[lane]
                    received += cell[lane]
                if credits is not None:
                    credits[first_row + row, group] += received
                    for lane in range(n_lanes):
                        credits[donors[lane, row], group] += cell[lane]
