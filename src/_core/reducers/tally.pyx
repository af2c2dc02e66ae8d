# Adding up what each row loses, in row order, so that no total depends on threads or tiles.
# Uses support/checks, support/memory

from cython cimport view
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from bits cimport sole_doubles


cdef inline void add_lane(
    const double* losses, Py_ssize_t stride, Py_ssize_t n_groups, sole_doubles totals,
    sole_doubles given, sole_doubles received, sole_doubles squared,
) noexcept nogil:
    cdef Py_ssize_t group
    cdef double loss
    for group in range(n_groups):
        loss = losses[group * stride]
        totals[group] += loss
        given[group] += loss
        received[group] += loss
        squared[group] += loss * loss


def tally_losses(
    const double[:, :, ::1] losses not None,
    Py_ssize_t first_row,
    const int32_t[:, :] donors not None,
    double[:, ::view.contiguous] totals not None,
    double[:, ::view.contiguous] credits not None,
    const double[::1] shares not None,
    double[:, ::1] squares not None,
):
    """Add `losses[row, group, lane]` to `totals[group, lane]`, and to `credits[:, group]` of both
    the row that received the value and the one that gave it. `squares[group]` gathers the losses'
    squares, and their products with their rows' `shares`."""
    cdef Py_ssize_t n_rows = losses.shape[0], n_groups = losses.shape[1], n_lanes = losses.shape[2]
    cdef Py_ssize_t row, group, lane, line
    cdef Arena arena = Arena()
    cdef double* by_lane = <double*>arena.take(n_groups, (n_lanes + 2) * sizeof(double))
    cdef double* received = by_lane + n_groups * n_lanes
    cdef double* squared = received + n_groups
    cdef size_t later
    check_shape("totals", (totals.shape[0], totals.shape[1]), (n_groups, n_lanes))
    check_shape("credits", (credits.shape[1],), (n_groups,))
    check_shape("shares", (shares.shape[0],), (n_rows,))
    check_shape("squares", (squares.shape[0], squares.shape[1]), (n_groups, 2))
    check_donors(donors, n_lanes, first_row, n_rows, credits.shape[0])
    with nogil:
        for group in range(n_groups):
            for lane in range(n_lanes):
                by_lane[lane * n_groups + group] = totals[group, lane]
        for row in range(n_rows if n_lanes and n_groups else 0):
            memset(received, 0, 2 * n_groups * sizeof(double))
            for lane in range(n_lanes):
                later = <size_t>&credits[donors[lane, min(row + 2, n_rows - 1)], 0]
                for line in range(min(n_groups // 8 + 1, 16)):
                    prefetch(later + line * CACHE_LINE)
                add_lane(
                    &losses[row, 0, lane], n_lanes, n_groups, by_lane + lane * n_groups,
                    &credits[donors[lane, row], 0], received, squared,
                )
            for group in range(n_groups):
                credits[first_row + row, group] += received[group]
                squares[group, 0] += squared[group]
                squares[group, 1] += shares[row] * received[group]
        for group in range(n_groups):
            for lane in range(n_lanes):
                totals[group, lane] = by_lane[lane * n_groups + group]


def tally_steps(
    const double[::1] losses not None,
    const int64_t[::1] bounds not None,
    const int32_t[:, ::1] steps not None,
    const double[::1] share_below not None,
    double[:, ::1] received not None,
    double[::1] donated not None,
):
    """Add the exact walk's steps to `received[row, group]`, each by its share of the donors, and
    to `donated`, whose running sum over a group's levels is then what a row of that level gave."""
    cdef Py_ssize_t n_levels = donated.shape[0], row, step, group, low, high
    check_shape("steps", (steps.shape[0], steps.shape[1]), (losses.shape[0], 3))
    check_shape("share_below", (share_below.shape[0],), (n_levels,))
    check_bounds(bounds, received.shape[0], losses.shape[0])
    with nogil:
        for row in range(received.shape[0]):
            for step in range(bounds[row], bounds[row + 1]):
                group, low, high = steps[step, 0], steps[step, 1], steps[step, 2]
                if not (0 <= group < received.shape[1] and 0 <= low <= high < n_levels):
                    with gil:
                        raise ValueError(f"step {step} is out of range")
                received[row, group] += losses[step] * (share_below[high] - share_below[low])
                donated[low] += losses[step]
                donated[high] -= losses[step]


def column_moments(const double[:, ::1] values not None):
    """Each column's sum of first, second and fourth powers, taken in row order."""
    found = np.zeros((3, values.shape[1]))
    cdef double[:, ::1] sums = found
    cdef Py_ssize_t row, column
    cdef double value
    with nogil:
        for row in range(values.shape[0]):
            for column in range(values.shape[1]):
                value = values[row, column]
                sums[0, column] += value
                sums[1, column] += value * value
                sums[2, column] += (value * value) * (value * value)
    return found
