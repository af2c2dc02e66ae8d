# Each loss, written once for the reducers and for featimp.kernels.
# Uses support/logarithm, models/logistic

from libc.math cimport NAN, fabs

cpdef enum Loss:
    MISMATCH
    LOG_LOSS
    BRIER
    BEYOND_TOP  # `parameter` classes have a higher score than the true one
    SQUARED_ERROR  # from here on, losses of numbers
    ABSOLUTE_ERROR
    PERCENTAGE_ERROR
    PINBALL  # of the quantile `parameter`
    SQUARED_LOG_ERROR  # from here on, NaN for a prediction that is too low
    POISSON
    GAMMA
    TWEEDIE  # of the power `parameter`


cdef inline double chance_of(double truth, double second) noexcept nogil:
    """Of two classes, the probability of the true one."""
    return (1 - truth) + (2 * truth - 1) * second


cdef inline double log_loss(double chance, bint is_single) noexcept nogil:
    """The probability is kept off 0 and 1 by its precision's epsilon. NaN stays NaN."""
    cdef double floor = 2.0 ** -23 if is_single else 2.0 ** -52
    return 0 * chance - natural_log(min(1 - floor, max(floor, chance)))


cdef inline double relevant(double actual, double predicted, double recall_part) noexcept nogil:
    """What hits are divided by, for precision (`recall_part` 0), F1 (1/2) or recall (1)."""
    return recall_part * actual + (1 - recall_part) * predicted


cdef inline double percentage_error(double predicted, double truth) noexcept nogil:
    return fabs(predicted - truth) / max(fabs(truth), 2.0 ** -52)


cdef inline double power_of(double base, double power) noexcept nogil:
    return plain_exp(min(710, max(-700, power * natural_log(base)))) * (base > 0)


cdef inline double deviance(Loss loss, double mean, double truth, double power) noexcept nogil:
    if loss == POISSON:
        return 2 * (truth * natural_log(truth / mean) - truth + mean)
    if loss == GAMMA:
        return 2 * (natural_log(mean / truth) + truth / mean - 1)
    return 2 * (
        power_of(truth, 2 - power) * (1 / ((1 - power) * (2 - power)))
        + power_of(mean, 1 - power) * (mean * (1 / (2 - power)) - truth * (1 / (1 - power)))
    )


cdef inline double number_loss(
    Loss loss, double predicted, double truth, double parameter
) noexcept nogil:
    cdef double error = predicted - truth
    if loss == SQUARED_ERROR:
        return error * error
    if loss == ABSOLUTE_ERROR:
        return fabs(error)
    if loss == PERCENTAGE_ERROR:
        return percentage_error(predicted, truth)
    if loss == PINBALL:
        return max((1 - parameter) * error, -parameter * error)
    if loss == SQUARED_LOG_ERROR:
        error = natural_log(1 + predicted) - natural_log(1 + truth)
        return error * error if predicted > -1 else NAN
    error = deviance(loss, predicted, truth, parameter)
    return error if predicted > 0 else NAN
