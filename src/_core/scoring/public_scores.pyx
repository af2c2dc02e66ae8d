# The scores of featimp.kernels. Each checks values as it reads them, and gives NaN for a bad one.

from cython cimport floating
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint8_t

cdef enum:
    CHUNK = 256


cdef inline double checked_total(double total, double lowest_weight) noexcept nogil:
    return total if lowest_weight >= 0 and 0 < total < INFINITY else NAN


def weighted_overlap(
    const uint8_t[::1] first not None, const uint8_t[::1] second, const double[::1] weights
):
    """Twice the weight marked 1 in both, over that in the first plus that in the second. With no
    `second`, the share of the weight that `first` marks."""
    cdef Py_ssize_t n = first.shape[0], n_both = 0, n_marks = 0, i
    cdef double both = 0, marks = 0, total = 0, lowest = 0
    cdef bint is_pair = second is not None
    if (is_pair and second.shape[0] != n) or (weights is not None and weights.shape[0] != n):
        raise ValueError(f"second and weights must have {n} entries")
    with nogil:
        if weights is None:
            for i in range(n):
                n_both += first[i] & (second[i] if is_pair else 1)
                n_marks += first[i] + second[i] if is_pair else 2
            both, marks, total = n_both, n_marks / 2.0, n
        else:
            for i in range(n):
                both += weights[i] * (first[i] & (second[i] if is_pair else 1))
                marks += weights[i] * (0.5 * (first[i] + second[i]) if is_pair else 1)
                total, lowest = total + weights[i], min(lowest, weights[i])
    return (both / marks if marks else 0) + 0 * checked_total(total, lowest)


cdef inline void pick_chances(
    const int64_t* classes, const floating* probabilities, Py_ssize_t width, Py_ssize_t count,
    double* chances,
) noexcept nogil:
    """Each row's probability of its class, clipped at its own precision; NaN for bad values."""
    cdef double floor = 2.0 ** (-23 if floating is float else -52), chance
    cdef floating most = 1 + 1e-6
    cdef Py_ssize_t i
    cdef int64_t is_good = True
    for i in range(count * width):
        is_good &= (probabilities[i] >= 0) & (probabilities[i] <= most)
    for i in range(count):
        is_good &= (classes[i] >= 0) & (classes[i] < max(2, width))
    if not is_good:
        for i in range(count):
            chances[i] = NAN
    elif width == 1:
        for i in range(count):
            chance = probabilities[i]
            chances[i] = min(1 - floor, max(floor, chance if classes[i] else 1 - chance))
    else:
        for i in range(count):
            chances[i] = min(1 - floor, max(floor, probabilities[i * width + classes[i]]))


cdef avx2_void pick_chances_avx2(
    const int64_t* classes, const floating* probabilities, Py_ssize_t width, Py_ssize_t count,
    double* chances,
) noexcept nogil:
    pick_chances(classes, probabilities, width, count, chances)


def mean_log_probability(
    const int64_t[::1] classes not None,
    const floating[:, ::1] probabilities not None,
    const double[::1] weights,
):
    """One column of `probabilities` is that of class 1, of two."""
    cdef Py_ssize_t n = classes.shape[0], width = probabilities.shape[1], first = 0, count, i
    cdef double[CHUNK] chances, losses, loss_sums, weight_sums  # sums by position, to vectorise
    cdef double one = 1, loss = 0, total = 0, weight
    cdef int64_t bounds[2]
    if probabilities.shape[0] != n or not width or (weights is not None and weights.shape[0] != n):
        raise ValueError(f"probabilities and weights must have {n} rows")
    cdef LossJob job  # one row of class 1, with a response for each true class's probability
    job.loss, job.n_rows, job.width, job.n_truths = LOG_LOSS, 1, 1, 1
    job.bounds, job.truth, job.scales, job.weights, job.out = bounds, &one, &one, &one, losses
    with nogil:
        for i in range(CHUNK):
            loss_sums[i] = weight_sums[i] = 0
        while first < n:
            count = min(<Py_ssize_t>CHUNK, n - first)
            if vector_level >= AVX2:
                pick_chances_avx2(&classes[first], &probabilities[first, 0], width, count, chances)
            else:
                pick_chances(&classes[first], &probabilities[first, 0], width, count, chances)
            bounds[0], bounds[1] = 0, count
            fill_losses_at_level(&job, <double*>chances, <double*>NULL)
            for i in range(count):
                weight = 1 if weights is None else weights[first + i]
                loss_sums[i] += weight * losses[i]
                weight_sums[i] += weight if weight >= 0 else NAN
            first += CHUNK
        for i in range(CHUNK):
            loss, total = loss + loss_sums[i], total + weight_sums[i]
    return -loss / checked_total(total, 0)
