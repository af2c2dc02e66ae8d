# Scores that need all rows at once. Each also gives every row's influence: the derivative of the
# score by the row's weight, times that weight. Influences add up to 0, and their squares to the
# score's sampling variance.
# Uses support/checks, support/memory, scoring/losses

from libc.math cimport NAN, sqrt
from libc.stdint cimport int64_t, uint8_t

cpdef enum Average:
    BINARY
    MACRO  # over the classes that occur or are predicted
    WEIGHTED
    BALANCED  # over the classes that occur
    MATTHEWS  # no average, but one correlation


cdef struct ClassCounts:
    double hits
    double actual
    double predicted
    bint is_present
    double value
    double by_hits  # the score's derivatives by those three sums
    double by_actual
    double by_predicted


def confusion_score(
    Average average,
    double recall_part,
    bint is_union,
    const int64_t[::1] truth not None,
    const int64_t[:] predicted not None,
    const double[::1] weights not None,
    Py_ssize_t n_classes,
    Py_ssize_t positive,
    double[::1] influence not None,
):
    """An average over classes, or the value of the `positive` one, of precision (`recall_part` 0),
    F1 (1/2) or recall (1). `is_union` makes F1 into Jaccard's index."""
    cdef Py_ssize_t n = truth.shape[0], i
    cdef double score
    check_shape(
        "predicted, weights and influence",
        (predicted.shape[0], weights.shape[0], influence.shape[0]), (n, n, n),
    )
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
        if average == MATTHEWS:
            score = correlate_classes(classes, n_classes)
        else:
            score = average_classes(classes, n_classes, average, recall_part, is_union, positive)
        for i in range(n):
            c, guess = classes + truth[i], classes + predicted[i]
            influence[i] = c.by_hits * (c == guess) + c.by_actual + guess.by_predicted
            influence[i] *= weights[i]
    return score


cdef double average_classes(
    ClassCounts* classes, Py_ssize_t n_classes, Average average, double recall_part,
    bint is_union, Py_ssize_t positive,
) noexcept nogil:
    cdef double score = 0, total = 0, share, denominator
    cdef ClassCounts* c
    cdef Py_ssize_t k
    for k in range(n_classes):
        c = classes + k
        if average == BINARY:
            share = k == positive
        elif average == WEIGHTED:
            share = c.actual
        else:
            share = c.actual > 0 if average == BALANCED else c.is_present
        total += share
        denominator = relevant(c.actual, c.predicted, recall_part)
        if is_union:
            denominator = 2 * denominator - c.hits
        if denominator > 0:
            c.value, c.by_hits = c.hits / denominator, share / denominator
            score += share * c.value
    if not total > 0:
        return 0
    score /= total
    for k in range(n_classes):
        c = classes + k
        c.by_hits *= (1 + is_union) / total
        c.by_predicted = (recall_part - 1) * c.by_hits * c.value
        c.by_actual = -recall_part * c.by_hits * c.value
        c.by_hits *= (1 + c.value) / 2 if is_union else 1
        if average == WEIGHTED:
            c.by_actual += (c.value - score) / total
    return score


cdef double correlate_classes(ClassCounts* classes, Py_ssize_t n_classes) noexcept nogil:
    cdef double hits = 0, actual = 0, predicted = 0, covariance = 0
    cdef double actual_variance = 0, predicted_variance = 0, scale, score
    cdef ClassCounts* c
    cdef Py_ssize_t k
    for k in range(n_classes):
        c = classes + k
        hits, actual, predicted = hits + c.hits, actual + c.actual, predicted + c.predicted
    for k in range(n_classes):
        c = classes + k
        covariance += c.hits * actual - c.actual * c.predicted
        actual_variance += c.actual * (actual - c.actual)
        predicted_variance += c.predicted * (predicted - c.predicted)
    scale = sqrt(actual_variance * predicted_variance)
    if not scale > 0:
        return 0
    score = covariance / scale
    for k in range(n_classes):
        c = classes + k
        c.by_hits = actual / scale
        c.by_actual = (hits - c.predicted) / scale - score * (actual - c.actual) / actual_variance
        c.by_predicted = -c.actual / scale - score * (predicted - c.predicted) / predicted_variance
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
    cdef double gained = 0, lost = 0, per_pair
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
        per_pair = 1 / (positives * negatives)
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
                slope[1] = negatives_below + tied_negatives / 2
                score += tied_positives * slope[1]
                slope[0], slope[1] = (above - tied_positives / 2) * per_pair, slope[1] * per_pair
            for i in range(first, last):
                influence[order[i]] = slope[is_positive[order[i]] != 0]
            positives_below += tied_positives
            negatives_below += tied_negatives
            first = last
        score = score / positives / (1 if is_precision else negatives) if positives > 0 else NAN
        slope[0], slope[1] = 0 if is_precision else score / negatives, score / positives
        for i in range(n):
            influence[i] = weights[i] * (influence[i] - slope[is_positive[i] != 0])
    return score
