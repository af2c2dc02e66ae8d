# Scores that need all rows at once. Each also gives every row's influence: the derivative of the
# score by the row's weight, times that weight. Influences add up to 0, and their squares to the
# score's sampling variance.

from libc.math cimport NAN, sqrt
from libc.stdint cimport int64_t, uint8_t

cpdef enum Average:
    BINARY_F1
    MACRO_F1
    WEIGHTED_F1
    MACRO_RECALL

cdef struct ClassCounts:
    double hits
    double actual
    double predicted
    double share  # of this class in the average
    double value
    double denominator
    bint is_present


def confusion_score(
    Average average,
    const int64_t[::1] truth not None,
    const int64_t[:] predicted not None,
    const double[::1] weights not None,
    Py_ssize_t n_classes,
    Py_ssize_t positive,
    double[::1] influence=None,
):
    """F1 of the `positive` class, an average of each class's F1, or balanced accuracy."""
    cdef Py_ssize_t n = truth.shape[0], i, k
    cdef double score = 0, total = 0, slope
    cdef bint is_recall = average == MACRO_RECALL
    check_shape("predicted and weights", (predicted.shape[0], weights.shape[0]), (n, n))
    if influence is not None:
        check_shape("influence", (influence.shape[0],), (n,))
    cdef Arena arena = Arena()
    cdef ClassCounts* classes = <ClassCounts*>arena.take_zeros(n_classes, sizeof(ClassCounts))
    cdef ClassCounts* c
    cdef ClassCounts* guess
    with nogil:
        for i in range(n):
            if not (0 <= truth[i] < n_classes and 0 <= predicted[i] < n_classes):
                with gil:
                    raise ValueError(f"classes must be below {n_classes}, and aren't in row {i}")
            c, guess = classes + truth[i], classes + predicted[i]
            c.actual += weights[i]
            c.hits += weights[i] * (c == guess)
            guess.predicted += weights[i]
            c.is_present = guess.is_present = True
        for k in range(n_classes):
            c = classes + k
            c.denominator = c.actual if is_recall else (c.actual + c.predicted) / 2
            c.value = c.hits / c.denominator if c.denominator > 0 else 0
            if average == BINARY_F1:
                c.share = k == positive
            elif average == WEIGHTED_F1:
                c.share = c.actual
            else:
                c.share = c.actual > 0 if is_recall else c.is_present
            total += c.share
            score += c.share * c.value
        score = score / total if total > 0 else 0
        if influence is not None:
            for k in range(n_classes):
                c = classes + k
                c.share = c.share / c.denominator / total if c.denominator * total > 0 else 0
            for i in range(n):
                c = classes + truth[i]
                guess = c if is_recall else classes + predicted[i]
                slope = c.share * (truth[i] == predicted[i])
                slope -= (c.share * c.value + guess.share * guess.value) / 2
                if average == WEIGHTED_F1:
                    slope += (c.value - score) / total
                influence[i] = weights[i] * slope
    return score


def ranking_score(
    bint is_precision,
    const double[::1] scores not None,
    const int64_t[::1] order not None,
    const uint8_t[::1] is_positive not None,
    const double[::1] weights not None,
    double[::1] influence not None,
):
    """ROC AUC, or average precision, given the `order` that sorts `scores` upward."""
    cdef Py_ssize_t n = scores.shape[0], first = 0, last, i, row
    cdef double positives = 0, negatives = 0, positives_below = 0, negatives_below = 0
    cdef double tied_positives, tied_negatives, above, all_above, score = 0
    cdef double gained = 0, lost = 0
    cdef double slope[2]
    check_shape(
        "order, is_positive, weights and influence",
        (order.shape[0], is_positive.shape[0], weights.shape[0], influence.shape[0]), (n, n, n, n),
    )
    with nogil:
        for i in range(n):
            if not 0 <= order[i] < n:
                with gil:
                    raise ValueError(f"order must be below {n}, got {order[i]}")
            positives += weights[i] * (is_positive[i] != 0)
            negatives += weights[i] * (is_positive[i] == 0)
        while first < n:
            last, tied_positives, tied_negatives = first, 0, 0
            while last == first or (last < n and scores[order[last]] == scores[order[first]]):
                row = order[last]
                tied_positives += weights[row] * (is_positive[row] != 0)
                tied_negatives += weights[row] * (is_positive[row] == 0)
                last += 1
            above = max(tied_positives, positives - positives_below)
            if is_precision:
                # A row counts in the precision at its own score, and at every lower one.
                all_above = above + max(tied_negatives, negatives - negatives_below)
                slope[1] = above / all_above if all_above > 0 else 0
                score += tied_positives * slope[1]
                if tied_positives > 0:
                    gained += tied_positives / all_above * (1 - slope[1])
                    lost += tied_positives / all_above * slope[1]
                slope[0], slope[1] = -lost / positives, (slope[1] + gained) / positives
            else:
                slope[0] = (above - tied_positives / 2) / (positives * negatives)
                slope[1] = (negatives_below + tied_negatives / 2) / negatives
                score += tied_positives * slope[1]
                slope[1] /= positives
            for i in range(first, last):
                influence[order[i]] = slope[is_positive[order[i]] != 0]
            positives_below += tied_positives
            negatives_below += tied_negatives
            first = last
        score = score / positives if positives > 0 else NAN
        slope[0], slope[1] = 0 if is_precision else score / negatives, score / positives
        for i in range(n):
            influence[i] = weights[i] * (influence[i] - slope[is_positive[i] != 0])
    return score


def negated_rmse(
    const double[:, ::1] truth not None,
    const double[:, ::1] predicted not None,
    const double[::1] weights not None,
    double[::1] influence not None,
):
    """Minus the mean over outputs of the root mean squared error. Weights add up to 1."""
    cdef Py_ssize_t n = truth.shape[0], width = truth.shape[1], i, k
    cdef double score = 0, mean, root, error
    check_shape("predicted", (predicted.shape[0], predicted.shape[1]), (n, width))
    check_shape("weights and influence", (weights.shape[0], influence.shape[0]), (n, n))
    with nogil:
        influence[:] = 0
        for k in range(width):
            mean = 0
            for i in range(n):
                error = predicted[i, k] - truth[i, k]
                mean += weights[i] * error * error
            root = sqrt(mean)
            score -= root / width
            for i in range(n if root > 0 else 0):
                error = predicted[i, k] - truth[i, k]
                influence[i] -= weights[i] * (error * error - mean) / (2 * root * width)
    return score
