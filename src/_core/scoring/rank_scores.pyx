# Scores of how predictions order rows: within groups, and against survival times.
# Uses support/checks, support/memory

from libc.math cimport NAN, fabs
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset


def rank_products(
    const double[::1] scores not None,
    const int64_t[::1] order not None,
    const int64_t[::1] groups not None,
    const double[::1] gains not None,
    const double[::1] totals not None,
    double[:, ::1] out not None,
):
    """Give each row the weight of its place in its group, from the highest score down. The first
    k places weigh `totals[k]` together, and rows that tie share theirs. `out[group]` receives the
    sum of weight times gain, and the sum of squared weights. `order` sorts `scores` upward."""
    cdef Py_ssize_t n = scores.shape[0], n_groups = out.shape[0], i, group, first, last, start = 0
    cdef double gain, weight
    check_shape(
        "order, groups, gains, totals and out",
        (order.shape[0], groups.shape[0], gains.shape[0], totals.shape[0], out.shape[1]),
        (n, n, n, n + 1, 2),
    )
    check_below("order", order, n)
    check_below("groups", groups, n_groups)
    cdef Arena arena = Arena()
    cdef int64_t* ends = <int64_t*>arena.take_zeros(n_groups + 1, sizeof(int64_t))
    cdef int64_t* rows = <int64_t*>arena.take(n, sizeof(int64_t))
    with nogil:
        for i in range(n):
            ends[groups[order[i]] + 1] += 1
        for group in range(n_groups):
            ends[group + 1] += ends[group]
        for i in range(n - 1, -1, -1):
            rows[ends[groups[order[i]]]] = order[i]
            ends[groups[order[i]]] += 1
        for group in range(n_groups):
            out[group, 0] = out[group, 1] = 0
            first = start
            while first < ends[group]:
                last, gain = first + 1, gains[rows[first]]
                while last < ends[group] and scores[rows[last]] == scores[rows[first]]:
                    gain += gains[rows[last]]
                    last += 1
                weight = (totals[last - start] - totals[first - start]) / (last - first)
                out[group, 0] += weight * gain
                out[group, 1] += weight * weight * (last - first)
                first = last
            start = ends[group]


# A Fenwick tree holds weights by place, and adds up those before any place in log n steps.
cdef inline void add_at(double* tree, Py_ssize_t n, Py_ssize_t place, double weight) noexcept nogil:
    while place < n:
        tree[place] += weight
        place |= place + 1


cdef inline double sum_before(const double* tree, Py_ssize_t place) noexcept nogil:
    cdef double total = 0
    while place:
        total += tree[place - 1]
        place &= place - 1
    return total


def concordance(
    const double[::1] risks not None,
    const int64_t[::1] order not None,
    const int64_t[::1] stages not None,
    const uint8_t[::1] is_event not None,
    const double[::1] weights not None,
    double tie,
    double[::1] influence not None,
):
    """Harrell's C: the share of pairs, an event and a row of a later stage, in which the event has
    the higher risk. Risks within `tie` count half. `stages` must rise, and `order` sort `risks`."""
    cdef Py_ssize_t n = risks.shape[0], i, low = 0, high = 0, is_rising, row, other, added
    cdef double mass, below, agreeing = 0, pairs = 0
    check_shape(
        "order, stages, is_event, weights and influence",
        (order.shape[0], stages.shape[0], is_event.shape[0], weights.shape[0], influence.shape[0]),
        (n, n, n, n, n),
    )
    check_below("order", order, n)
    cdef Arena arena = Arena()
    cdef int64_t* places = <int64_t*>arena.take_zeros(3 * n, sizeof(int64_t))  # own, tied from, to
    cdef double* tree = <double*>arena.take(n, sizeof(double))
    cdef double* partners = <double*>arena.take_zeros(n, sizeof(double))
    with nogil:
        for i in range(n):
            while low < i and fabs(risks[order[i]] - risks[order[low]]) > tie:
                low += 1
            while high < n and (high <= i or fabs(risks[order[high]] - risks[order[i]]) <= tie):
                high += 1
            places[3 * order[i]], places[3 * order[i] + 1], places[3 * order[i] + 2] = i, low, high
            influence[i] = 0
        # Going down, each event meets the later rows. Going up, each row meets the earlier events.
        for is_rising in range(2):
            memset(tree, 0, n * sizeof(double))
            mass, added = 0, 0
            for i in range(n):
                row = i if is_rising else n - 1 - i
                while added < i:
                    other = added if is_rising else n - 1 - added
                    if stages[other] == stages[row]:
                        break
                    if is_event[other] or not is_rising:
                        add_at(tree, n, places[3 * other], weights[other])
                        mass += weights[other]
                    added += 1
                if is_rising or is_event[row]:
                    below = sum_before(tree, places[3 * row + 1])
                    below = (below + sum_before(tree, places[3 * row + 2])) / 2
                    influence[row] += weights[row] * (mass - below if is_rising else below)
                    partners[row] += weights[row] * mass
        for i in range(n):
            agreeing, pairs = agreeing + influence[i], pairs + partners[i]
        for i in range(n):
            influence[i] = 2 * (influence[i] - agreeing / pairs * partners[i]) / pairs
    return agreeing / pairs if pairs > 0 else NAN
