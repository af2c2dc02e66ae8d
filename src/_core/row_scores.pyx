# Scores that are weighted means of a loss per row.

from libc.math cimport fabs, log
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cpdef enum Loss:
    MISMATCH
    LOG_LOSS
    BRIER
    SQUARED_ERROR
    ABSOLUTE_ERROR

ctypedef fused Response:
    float
    double
    int64_t

cdef enum:
    MEMO_BITS = 9

# A forest's votes take few distinct values, so their logarithms are remembered.
cdef struct Memo:
    double argument
    double logarithm


cdef inline double remembered_log(Memo* memo, double argument) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &argument, 8)
    memo += ((bits ^ bits >> 29) * 0x9E3779B97F4A7C15ULL) >> (64 - MEMO_BITS)
    if memo.argument != argument:
        memo[0] = Memo(argument, log(argument))
    return memo.logarithm


cdef inline double row_loss(
    Loss loss, const Response* response, Py_ssize_t width, const double* truth,
    const double* scales, Memo* memo,
) noexcept nogil:
    # A class's truth is its position. One probability is that of the second of two classes.
    cdef double total = 0, error, floor = 2.0 ** (-23 if Response is float else -52)
    cdef Py_ssize_t k
    if loss == MISMATCH:
        return response[0] != truth[0]
    if loss == LOG_LOSS:
        if width > 2:
            total = response[<Py_ssize_t>truth[0]]
        else:
            total = response[width - 1] if truth[0] else 1.0 - response[width - 1]
        return -remembered_log(memo, min(1 - floor, max(floor, total)))
    if loss == BRIER and width <= 2:
        error = response[width - 1] - truth[0]
        return error * error
    for k in range(width):
        if loss == BRIER:
            error = response[k] - <double>(k == truth[0])
            total += error * error
        else:
            error = response[k] - truth[k]
            total += scales[k] * (error * error if loss == SQUARED_ERROR else fabs(error))
    return total


cdef inline void fill_losses(
    Loss loss, const Response* responses, Py_ssize_t count, Py_ssize_t width, const double* truth,
    const double* scales, Memo* memo, double offset, double weight, double* out,
) noexcept nogil:
    cdef Py_ssize_t i
    if width == 1:  # spelled out, so that the common case vectorises
        for i in range(count):
            out[i] = weight * (row_loss(loss, responses + i, 1, truth, scales, memo) - offset)
    else:
        for i in range(count):
            out[i] = row_loss(loss, responses + i * width, width, truth, scales, memo)
            out[i] = weight * (out[i] - offset)


def excess_losses(
    Loss loss,
    const Response[:, ::1] responses not None,
    const int64_t[::1] bounds not None,
    const Response[:, ::1] own,
    const double[:, ::1] truth not None,
    const double[::1] scales not None,
    const double[::1] weights not None,
    double[::1] out not None,
):
    """Fill `out` with each response's loss, less that of its row's `own` response, times its row's
    weight. Row i's responses are `bounds[i]:bounds[i + 1]`; `scales` weighs a regressor's outputs.
    """
    cdef Py_ssize_t n_rows = truth.shape[0], width = responses.shape[1], row, first, count
    cdef Py_ssize_t n_truths = width if loss >= SQUARED_ERROR else 1
    cdef Memo memo[1 << MEMO_BITS]
    cdef double offset = 0
    cdef const Response* start
    cdef const double* target
    if width < 1 or not MISMATCH <= loss <= ABSOLUTE_ERROR:
        raise ValueError("responses must have a column, and the loss must be a Loss")
    check_shape("truth", (truth.shape[1], scales.shape[0]), (n_truths, n_truths))
    check_shape("weights", (weights.shape[0],), (n_rows,))
    check_shape("out", (out.shape[0],), (responses.shape[0],))
    check_bounds(bounds, n_rows, out.shape[0])
    if own is not None:
        check_shape("own", (own.shape[0], own.shape[1]), (n_rows, width))
    if loss == LOG_LOSS or loss == BRIER:
        for row in range(n_rows):
            if not 0 <= truth[row, 0] < max(2, width):
                raise ValueError(f"classes must be below {max(2, width)}, got {truth[row, 0]}")
    with nogil:
        for row in range(1 << MEMO_BITS):
            memo[row] = Memo(1, 0)
        for row in range(n_rows):
            first, count = bounds[row], bounds[row + 1] - bounds[row]
            if count == 0:
                continue
            start, target = &responses[first, 0], &truth[row, 0]
            if own is not None:
                offset = row_loss(loss, &own[row, 0], width, target, &scales[0], memo)
            fill_losses(
                loss, start, count, width, target, &scales[0], memo, offset, weights[row],
                &out[first],
            )


cdef int check_bounds(const int64_t[::1] bounds, Py_ssize_t n_rows, Py_ssize_t total) except -1:
    cdef Py_ssize_t row
    check_shape("bounds", (bounds.shape[0],), (n_rows + 1,))
    for row in range(n_rows):
        if not 0 <= bounds[row] <= bounds[row + 1] <= total:
            raise ValueError(f"bounds must rise from 0 to {total}")
    return 0


def close_calls(const double[:, ::1] raw not None, double middle, double margin):
    """The rows whose two best outputs, or whose one output and `middle`, are within `margin`."""
    found = np.empty(raw.shape[0] + 1, np.int64)
    cdef int64_t[::1] rows = found
    cdef Py_ssize_t count = 0, row, k
    cdef double best, second
    with nogil:
        for row in range(raw.shape[0]):
            best = middle if raw.shape[1] == 1 else -INFINITY
            second = -INFINITY
            for k in range(raw.shape[1]):
                second = max(second, min(best, raw[row, k]))
                best = max(best, raw[row, k])
            rows[count] = row
            count += best - second <= margin
    return found[:count]


def weighted_share(const unsigned char[::1] marks not None, const double[::1] weights):
    """The share of the weight, or of the rows, that is marked 1 rather than 0."""
    cdef Py_ssize_t n = marks.shape[0], count = 0, i
    cdef double marked = 0, total = 0
    if weights is not None:
        check_shape("weights", (weights.shape[0],), (n,))
    with nogil:
        if weights is None:
            for i in range(n):
                count += marks[i]
            marked, total = count, n
        else:
            for i in range(n):
                marked += marks[i] * weights[i]
                total += weights[i]
    return marked / total
