# Scores that are weighted means of a loss per row.
# Uses support/cpu, support/checks, scoring/losses

from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

ctypedef fused Response:
    float
    double
    int64_t

cdef struct LossJob:
    Loss loss
    double parameter
    Py_ssize_t n_rows
    Py_ssize_t width
    Py_ssize_t n_truths
    const int64_t* bounds
    const double* truth
    const double* scales
    const double* weights
    double* out


cdef inline double row_loss(
    const LossJob* job, Loss loss, const Response* response, Py_ssize_t width, const double* truth
) noexcept nogil:
    # A class's truth is its position. One probability is that of the second of two classes.
    cdef double total = 0, own
    cdef Py_ssize_t k
    if loss >= SQUARED_ERROR:
        for k in range(width):
            total += job.scales[k] * number_loss(loss, response[k], truth[k], job.parameter)
        return total
    if loss == MISMATCH:
        total = 1.0 if response[0] != <Response>truth[0] else 0.0
    elif loss == LOG_LOSS:
        own = response[<Py_ssize_t>truth[0]] if width > 2 else response[width - 1]
        total = log_loss(own if width > 2 else chance_of(truth[0], own), Response is float)
    elif loss == BEYOND_TOP:
        own = response[<Py_ssize_t>truth[0] if width > 2 else 0]
        for k in range(width):  # of equal scores, the later class is ahead
            total += (response[k] > own) | (response[k] == own) & (k > truth[0])
        total = total >= job.parameter
    elif width <= 2:
        total = number_loss(SQUARED_ERROR, response[width - 1], truth[0], 0)
    else:
        for k in range(width):
            total += number_loss(SQUARED_ERROR, response[k], k == truth[0], 0)
    return total * job.scales[0]


cdef inline void fill_losses(
    LossJob job, Loss loss, Py_ssize_t width, const Response* responses, const Response* own
) noexcept nogil:
    cdef Py_ssize_t row, i
    cdef const double* truth
    cdef double offset = 0, weight
    for row in range(job.n_rows):
        truth, weight = job.truth + row * job.n_truths, job.weights[row]
        if own != NULL:
            offset = row_loss(&job, loss, own + row * width, width, truth)
        for i in range(job.bounds[row], job.bounds[row + 1]):
            job.out[i] = row_loss(&job, loss, responses + i * width, width, truth) - offset
            job.out[i] *= weight


cdef inline void fill_any_losses(
    const LossJob* job, const Response* responses, const Response* own
) noexcept nogil:
    # The common cases are spelled out, so that they vectorise.
    if job.width > 1:
        fill_losses(job[0], job.loss, job.width, responses, own)
    elif job.loss == MISMATCH:
        fill_losses(job[0], MISMATCH, 1, responses, own)
    elif job.loss == LOG_LOSS:
        fill_losses(job[0], LOG_LOSS, 1, responses, own)
    elif job.loss == BRIER:
        fill_losses(job[0], BRIER, 1, responses, own)
    elif job.loss == SQUARED_ERROR:
        fill_losses(job[0], SQUARED_ERROR, 1, responses, own)
    elif job.loss == SQUARED_LOG_ERROR:
        fill_losses(job[0], SQUARED_LOG_ERROR, 1, responses, own)
    elif job.loss == POISSON:
        fill_losses(job[0], POISSON, 1, responses, own)
    elif job.loss == GAMMA:
        fill_losses(job[0], GAMMA, 1, responses, own)
    elif job.loss == TWEEDIE:
        fill_losses(job[0], TWEEDIE, 1, responses, own)
    else:
        fill_losses(job[0], job.loss, 1, responses, own)


cdef baseline_void fill_losses_baseline(
    const LossJob* job, const Response* responses, const Response* own
) noexcept nogil:
    fill_any_losses(job, responses, own)


cdef avx2_void fill_losses_avx2(
    const LossJob* job, const Response* responses, const Response* own
) noexcept nogil:
    fill_any_losses(job, responses, own)


cdef avx512_void fill_losses_avx512(
    const LossJob* job, const Response* responses, const Response* own
) noexcept nogil:
    fill_any_losses(job, responses, own)


def excess_losses(
    Loss loss,
    double parameter,
    const Response[:, ::1] responses not None,
    const int64_t[::1] bounds not None,
    const Response[:, ::1] own,
    const double[:, ::1] truth not None,
    const double[::1] scales not None,
    const double[::1] weights not None,
    double[::1] out not None,
):
    """Fill `out` with each response's loss, less that of its row's `own` response, times its row's
    weight. Row i's responses are `bounds[i]:bounds[i + 1]`; `scales` weighs the outputs.
    """
    cdef Py_ssize_t n_rows = truth.shape[0], width = responses.shape[1], row
    cdef Py_ssize_t n_truths = width if loss >= SQUARED_ERROR else 1
    if width < 1:
        raise ValueError("responses must have a column")
    check_shape("truth", (truth.shape[1], scales.shape[0]), (n_truths, n_truths))
    check_shape("weights", (weights.shape[0],), (n_rows,))
    check_shape("out", (out.shape[0],), (responses.shape[0],))
    check_bounds(bounds, n_rows, out.shape[0])
    if own is not None:
        check_shape("own", (own.shape[0], own.shape[1]), (n_rows, width))
    if MISMATCH < loss < SQUARED_ERROR:
        for row in range(n_rows):
            if not 0 <= truth[row, 0] < max(2, width):
                raise ValueError(f"classes must be below {max(2, width)}, got {truth[row, 0]}")
    if n_rows == 0 or out.shape[0] == 0:
        return
    cdef const Response* own_start = NULL
    if own is not None:
        own_start = &own[0, 0]
    cdef LossJob job
    job.loss, job.n_rows, job.width, job.n_truths = loss, n_rows, width, n_truths
    job.bounds, job.truth, job.scales = &bounds[0], &truth[0, 0], &scales[0]
    job.weights, job.out, job.parameter = &weights[0], &out[0], parameter
    with nogil:
        if vector_level == AVX512:
            fill_losses_avx512(&job, &responses[0, 0], own_start)
        elif vector_level == AVX2:
            fill_losses_avx2(&job, &responses[0, 0], own_start)
        else:
            fill_losses_baseline(&job, &responses[0, 0], own_start)


def close_calls(const floating[:, ::1] raw not None, double middle, double margin):
    """The rows whose two best outputs, or whose one output and `middle`, are within `margin`."""
    found = np.empty(raw.shape[0] + 1, np.int64)
    cdef int64_t[::1] rows = found
    cdef Py_ssize_t count = 0, row, k
    cdef double best, second
    with nogil:
        for row in range(raw.shape[0] if raw.shape[1] == 1 else 0):
            if fabs(raw[row, 0] - middle) <= margin:
                rows[count] = row
                count += 1
        for row in range(raw.shape[0] if raw.shape[1] > 1 else 0):
            best = second = -INFINITY
            for k in range(raw.shape[1]):
                second = max(second, min(best, raw[row, k]))
                best = max(best, raw[row, k])
            rows[count] = row
            count += best - second <= margin
    return found[:count]
