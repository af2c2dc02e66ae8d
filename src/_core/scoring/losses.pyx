# Each loss, written once for the reducers and for featimp.kernels.
# Uses support/logarithm

from libc.math cimport fabs

from bits cimport Logarithm

cpdef enum Loss:
    MISMATCH
    LOG_LOSS
    BRIER
    SQUARED_ERROR  # from here on, losses of numbers
    ABSOLUTE_ERROR
    PERCENTAGE_ERROR


cdef inline double chance_of(double truth, double second) noexcept nogil:
    """Of two classes, the probability of the true one."""
    return (1 - truth) + (2 * truth - 1) * second


cdef inline double log_loss(double chance, bint is_single) noexcept nogil:
    """The probability is kept off 0 and 1 by its precision's epsilon. NaN stays NaN."""
    cdef double floor = 2.0 ** -23 if is_single else 2.0 ** -52
    cdef Logarithm log = split_log(min(1 - floor, max(floor, chance)))
    return 0 * chance - (log.twos * 0.6931471805599453 + log.rest)


cdef inline double relevant(double actual, double predicted, double recall_part) noexcept nogil:
    """What hits are divided by, for precision (`recall_part` 0), F1 (1/2) or recall (1)."""
    return recall_part * actual + (1 - recall_part) * predicted


cdef inline double percentage_error(double predicted, double truth) noexcept nogil:
    return fabs(predicted - truth) / max(fabs(truth), 2.0 ** -52)


cdef inline double number_loss(Loss loss, double predicted, double truth) noexcept nogil:
    if loss == PERCENTAGE_ERROR:
        return percentage_error(predicted, truth)
    if loss == ABSOLUTE_ERROR:
        return fabs(predicted - truth)
    return (predicted - truth) * (predicted - truth)
