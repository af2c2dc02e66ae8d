# The scores of featimp.kernels. Each checks values as it reads them, and gives NaN for a bad one.
# Uses support/cpu, scoring/losses

from cython cimport floating
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset


cdef enum:
    CHUNK = 128

ctypedef fused Label:
    uint8_t
    int32_t
    int64_t


# A ratio of weighted sums over rows. The sums are kept by position in a chunk, to vectorise.
cdef struct Ratio:
    double above[CHUNK]
    double below[CHUNK]
    double mass[CHUNK]
    Py_ssize_t width  # of the part in use


cdef int open_ratio(Ratio* ratio, Py_ssize_t n, const double[::1] weights) except -1:
    if n == 0 or (weights is not None and weights.shape[0] != n):
        raise ValueError(f"there must be rows, and a weight for each of the {n}")
    if weights is not None:
        check_aligned(&weights[0], sizeof(double))
    memset(ratio, 0, sizeof(Ratio))
    ratio.width = min(n, <Py_ssize_t>CHUNK)
    return 0


cdef inline int check_aligned(const void* start, size_t size) except -1:
    if <size_t>start % size:
        raise ValueError("arrays must be aligned")
    return 0


cdef inline void add_to_ratio(
    Ratio* ratio, Py_ssize_t i, double weight, double above, double below
) noexcept nogil:
    ratio.above[i] += weight * above
    ratio.below[i] += weight * below
    ratio.mass[i] += weight if weight >= 0 else NAN


cdef double close_ratio(const Ratio* ratio) noexcept nogil:
    cdef double above = 0, below = 0, mass = 0
    cdef Py_ssize_t i
    for i in range(ratio.width):
        above, below, mass = above + ratio.above[i], below + ratio.below[i], mass + ratio.mass[i]
    return NAN if not 0 < mass < INFINITY else above / below if below else 0


cdef inline void add_matches(
    Ratio* ratio, const Label* truth, const Label* guesses, const double* weights, Py_ssize_t n,
    const Label* positive,
) noexcept nogil:
    """For F1 of the `positive` label, or without one for accuracy."""
    cdef Label wanted = positive[0] if positive else 0, hit, hits, n_true, n_guessed
    cdef Label any_label = positive == NULL, is_true, is_guessed
    cdef Py_ssize_t count, i
    while n:
        count, hits, n_true, n_guessed = min(n, <Py_ssize_t>CHUNK), 0, 0, 0  # a byte holds them
        for i in range(count):
            is_true = any_label | (truth[i] == wanted)
            is_guessed = any_label | (guesses[i] == wanted)
            hit = is_true & (truth[i] == guesses[i])
            if weights:
                add_to_ratio(
                    ratio, i, weights[i], <int>hit, relevant(<int>is_true, <int>is_guessed, 0.5)
                )
            else:
                hits, n_true, n_guessed = hits + hit, n_true + is_true, n_guessed + is_guessed
        if weights:
            weights += count
        else:
            add_to_ratio(ratio, 0, 1, hits, relevant(n_true, n_guessed, 0.5))
        truth, guesses, n = truth + count, guesses + count, n - count


cdef avx2_void add_matches_avx2(
    Ratio* ratio, const Label* truth, const Label* guesses, const double* weights, Py_ssize_t n,
    const Label* positive,
) noexcept nogil:
    add_matches(ratio, truth, guesses, weights, n, positive)


cdef double match(
    const Label[::1] truth, const Label[::1] guesses, const double[::1] weights, label
) except -1:
    cdef Py_ssize_t n = truth.shape[0]
    cdef Label wanted = 0 if label is None else label
    cdef const Label* positive = NULL if label is None else &wanted
    cdef Ratio ratio
    open_ratio(&ratio, n, weights)
    if guesses.shape[0] != n:
        raise ValueError(f"there must be a guess for each of the {n} rows")
    check_aligned(<void*>(<size_t>&truth[0] | <size_t>&guesses[0]), sizeof(Label))
    cdef const double* weighing = &weights[0] if weights is not None else NULL
    with nogil:
        if vector_level >= AVX2:
            add_matches_avx2(&ratio, &truth[0], &guesses[0], weighing, n, positive)
        else:
            add_matches(&ratio, &truth[0], &guesses[0], weighing, n, positive)
    return close_ratio(&ratio)


def match_labels(truth not None, guesses not None, const double[::1] weights, positive):
    """F1 of the label `positive`, or with None accuracy. Both arrays have one type of Label."""
    cdef Py_ssize_t size = truth.itemsize  # Cython's own choice of type would take longer
    if size == 1:
        return match[uint8_t](truth, guesses, weights, positive)
    if size == 4:
        return match[int32_t](truth, guesses, weights, positive)
    return match[int64_t](truth, guesses, weights, positive)


cdef inline void add_log_chances(
    Ratio* ratio, const int64_t* classes, const floating* probabilities, Py_ssize_t width,
    const double* weights, Py_ssize_t n,
) noexcept nogil:
    cdef double chances[CHUNK]
    cdef floating most = 1 + 1e-6
    cdef Py_ssize_t count, i
    cdef int64_t is_good = True
    while n:
        count = min(n, <Py_ssize_t>CHUNK)
        for i in range(count * width):
            is_good &= (probabilities[i] >= 0) & (probabilities[i] <= most)
        for i in range(count):
            is_good &= (classes[i] >= 0) & (classes[i] < max(2, width))
        if not is_good:
            ratio.mass[0] = NAN
            return
        if width == 1:
            for i in range(count):
                chances[i] = chance_of(<int>classes[i], probabilities[i])
        else:
            for i in range(count):
                chances[i] = probabilities[i * width + classes[i]]
        for i in range(count):
            chances[i] = -log_loss(chances[i], floating is float)
        for i in range(count):
            add_to_ratio(ratio, i, weights[i] if weights else 1, chances[i], 1)
        weights += count if weights else 0
        classes, probabilities, n = classes + count, probabilities + count * width, n - count


cdef avx2_void add_log_chances_avx2(
    Ratio* ratio, const int64_t* classes, const floating* probabilities, Py_ssize_t width,
    const double* weights, Py_ssize_t n,
) noexcept nogil:
    add_log_chances(ratio, classes, probabilities, width, weights, n)


cdef avx512_void add_log_chances_avx512(
    Ratio* ratio, const int64_t* classes, const floating* probabilities, Py_ssize_t width,
    const double* weights, Py_ssize_t n,
) noexcept nogil:
    add_log_chances(ratio, classes, probabilities, width, weights, n)


def mean_log_probability(
    const int64_t[::1] classes not None,
    const floating[:, ::1] probabilities not None,
    const double[::1] weights,
):
    """One column of `probabilities` is that of class 1, of two."""
    cdef Py_ssize_t n = classes.shape[0], width = probabilities.shape[1]
    cdef Ratio ratio
    open_ratio(&ratio, n, weights)
    if probabilities.shape[0] != n or not width:
        raise ValueError(f"probabilities must have {n} rows, and a column")
    cdef const floating* chances = &probabilities[0, 0]
    check_aligned(&classes[0], sizeof(int64_t))
    check_aligned(chances, sizeof(floating))
    cdef const double* weighing = &weights[0] if weights is not None else NULL
    with nogil:
        if vector_level == AVX512:
            add_log_chances_avx512(&ratio, &classes[0], chances, width, weighing, n)
        elif vector_level == AVX2:
            add_log_chances_avx2(&ratio, &classes[0], chances, width, weighing, n)
        else:
            add_log_chances(&ratio, &classes[0], chances, width, weighing, n)
    return close_ratio(&ratio)
