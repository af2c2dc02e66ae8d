# Shapley values where an absent player's splits go both ways, by the shares of the cover.
#
# Let each player be present with chance u. A Shapley value is the integral over u of the output's
# derivative by that player's chance: a polynomial, for which a few Gauss points are exact. A row
# then goes left at a split with the chance `left_share + presence * pull`. Presence is the player's
# chance given the path so far, and the pull is towards the row's own side. So one pass down gives
# the chance of reaching each split, and one pass up the mean output below it. Every factor lies
# in [0, 1], so depth costs no precision.
# Uses support/cpu, support/memory, evaluators/lanes, shapley/splits

from cython cimport floating
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from bits cimport sole_doubles
from shapley cimport Split, Strips

cdef enum:
    FEW_ROWS = 8  # so many are quicker one by one than as a strip

# What is kept for one depth of the path. Arrays are by row, or by point and row.
cdef struct Stage:
    const Split* split
    uint64_t following[2]  # the rows that take each side, and passed the player's earlier splits
    double* pulls
    double* presences  # by point
    double* slopes  # of those, by u
    double* reaching  # times the point's weight
    double* below[2]  # the mean output on each side

cdef struct CoverJob:
    const Split* first
    const Split* end
    double** rules
    Strips rows
    Stage* stages
    double* sums
    double* out
    Py_ssize_t n_players


cdef inline Stage* open_stage(CoverJob* job, const Split* split, uint64_t right) noexcept nogil:
    cdef Stage* stage = job.stages + split.depth
    cdef uint64_t passed = job.stages[split.anchor].following[split.anchor_side]
    cdef const double* points = job.rules[split.n_points]
    cdef double earlier = split.earlier_share
    cdef double[QUAD] u, scales
    cdef Py_ssize_t q, i
    stage.split, stage.following[0], stage.following[1] = split, passed & ~right, passed & right
    for q in range(0, split.n_points, 4):
        for i in range(QUAD):
            u[i] = points[q + i]
            scales[i] = 1 / (u[i] + earlier * (1 - u[i]))
        for i in range(QUAD):
            stage.presences[q + i] = u[i] * scales[i]
        for i in range(QUAD):
            stage.slopes[q + i] = earlier * scales[i] * scales[i]
    return stage


cdef inline double pull_of(double goes_left, double goes_right, double left_share) noexcept nogil:
    return goes_left * (1 - left_share) - goes_right * left_share


cdef inline double* values_of(
    const CoverJob* job, const Split* split, Py_ssize_t strip
) noexcept nogil:
    cdef Py_ssize_t place = split.output * job.n_players + split.player
    return job.out + STRIP * (place * job.rows.count + strip)


cdef inline void set_pulls(const Stage* stage) noexcept nogil:
    cdef uint64_t left = stage.following[0], right = stage.following[1]
    cdef double share = stage.split.left_share
    cdef double* pulls = stage.pulls
    cdef double found[QUAD]
    cdef Py_ssize_t quad, i
    for quad in range(STRIP // QUAD):
        for i in range(QUAD):
            found[i] = pull_of(
                QUAD_WEIGHTS[left % (1 << QUAD)][i], QUAD_WEIGHTS[right % (1 << QUAD)][i], share
            )
        for i in range(QUAD):
            pulls[quad * QUAD + i] = found[i]
        left, right = left >> QUAD, right >> QUAD


cdef inline void pass_down(
    sole_doubles out, const Stage* parent, Py_ssize_t side, Py_ssize_t q
) noexcept nogil:
    cdef const double* reaching = parent.reaching + q * STRIP
    cdef const double* pulls = parent.pulls
    cdef double share = share_of(parent.split, side)
    cdef double presence = parent.presences[q] * (1 - 2 * side)
    cdef Py_ssize_t i
    for i in range(STRIP):
        out[i] = reaching[i] * (share + presence * pulls[i])


cdef inline void pass_up(
    sole_doubles out, sole_doubles sums, const Stage* stage, Py_ssize_t q, int leaves, bint is_first
) noexcept nogil:
    cdef const double* lefts = stage.below[0] + q * STRIP
    cdef const double* rights = stage.below[1] + q * STRIP
    cdef const double* reaching = stage.reaching + q * STRIP
    cdef const double* pulls = stage.pulls
    cdef double left = stage.split.values[0], right = stage.split.values[1]
    cdef double share = stage.split.left_share
    cdef double presence = stage.presences[q], slope = stage.slopes[q]
    cdef Py_ssize_t i
    for i in range(STRIP):
        if not leaves & 1:
            left = lefts[i]
        if not leaves & 2:
            right = rights[i]
        out[i] = right + (left - right) * (share + presence * pulls[i])
        sums[i] = slope * (left - right) * reaching[i] + (-0.0 if is_first else sums[i])


cdef inline void credit_player(
    CoverJob* job, const Stage* stage, sole_doubles values, int leaves
) noexcept nogil:
    # `leaves` is a constant, so that each case has its own loop.
    cdef double* out = (stage - 1).below[stage.split.side]
    cdef const double* pulls = stage.pulls
    cdef double* sums = job.sums
    cdef Py_ssize_t q, i
    pass_up(out, sums, stage, 0, leaves, True)
    for q in range(1, stage.split.n_points):
        pass_up(out + q * STRIP, sums, stage, q, leaves, False)
    for i in range(STRIP):
        values[i] += sums[i] * pulls[i]


cdef inline void explain_strip(CoverJob* job, Py_ssize_t strip, int level) noexcept nogil:
    cdef const Split* split = job.first
    cdef const Stage* stage
    cdef double* values
    cdef double weight
    cdef Py_ssize_t depth, q, i
    while split < job.end:
        stage = open_stage(job, split, rows_going_right(split, &job.rows, strip, 0, STRIP, level))
        set_pulls(stage)
        for q in range(split.n_points):
            if split.depth:
                pass_down(stage.reaching + q * STRIP, stage - 1, split.side, q)
                continue
            weight = gauss_weights(job.rules, split.n_points)[q]
            for i in range(STRIP):
                stage.reaching[q * STRIP + i] = weight
        for depth in range(split.depth, split[1].depth - 1, -1):
            stage = job.stages + depth
            values = values_of(job, stage.split, strip)
            if stage.split.leaves == 3:
                credit_player(job, stage, values, 3)
            elif stage.split.leaves == 2:
                credit_player(job, stage, values, 2)
            elif stage.split.leaves == 1:
                credit_player(job, stage, values, 1)
            else:
                credit_player(job, stage, values, 0)
        split += 1


cdef inline void explain_row(CoverJob* job, Py_ssize_t strip, Py_ssize_t row) noexcept nogil:
    """The same sums as for a strip, with points abreast in place of rows."""
    cdef const Split* split = job.first
    cdef const Stage* stage
    cdef const Stage* parent
    cdef const double* reaching
    cdef double* out
    cdef double[QUAD] found, terms
    cdef double share, pull, total, lead
    cdef Py_ssize_t depth, q, i
    while split < job.end:
        stage = open_stage(job, split, rows_going_right(split, &job.rows, strip, row, 1, BASELINE))
        stage.pulls[0] = pull_of(stage.following[0] & 1, stage.following[1] & 1, split.left_share)
        parent, reaching, share, pull = stage, gauss_weights(job.rules, split.n_points), 1, 0
        if split.depth:
            parent = stage - 1
            reaching, share = parent.reaching, share_of(parent.split, split.side)
            pull = parent.pulls[0] * (1 - 2 * split.side)
        for q in range(0, split.n_points, 4):
            for i in range(QUAD):
                found[i] = reaching[q + i] * (share + parent.presences[q + i] * pull)
            put_quad(stage.reaching + q, found)
            fill_quad(stage.below[0] + q, split.values[0])
            fill_quad(stage.below[1] + q, split.values[1])
        for depth in range(split.depth, split[1].depth - 1, -1):
            stage = job.stages + depth
            share, pull, total = stage.split.left_share, stage.pulls[0], 0
            out = (stage - 1).below[stage.split.side]
            for q in range(0, split.n_points, 4):
                for i in range(QUAD):
                    lead = stage.below[0][q + i] - stage.below[1][q + i]
                    found[i] = lead * (share + stage.presences[q + i] * pull)
                    found[i] += stage.below[1][q + i]
                    terms[i] = stage.slopes[q + i] * lead * stage.reaching[q + i]
                put_quad(out + q, found)
                for i in range(QUAD):
                    total += terms[i]
            values_of(job, stage.split, strip)[row] += total * pull
        split += 1


cdef inline void put_quad(double* out, const double* values) noexcept nogil:
    memcpy(out, values, QUAD * sizeof(double))


cdef inline void fill_quad(double* out, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(QUAD):
        out[i] = value


cdef inline void explain_by_cover(CoverJob* job, int level) noexcept nogil:
    cdef Py_ssize_t strip, row, n_left
    for strip in range(job.rows.count):
        n_left = job.rows.n_rows - strip * STRIP
        if n_left > FEW_ROWS:
            explain_strip(job, strip, level)
        for row in range(n_left if n_left <= FEW_ROWS else 0):
            explain_row(job, strip, row)


cdef baseline_void by_cover_baseline(CoverJob* job) noexcept nogil:
    explain_by_cover(job, BASELINE)


cdef avx2_void by_cover_avx2(CoverJob* job) noexcept nogil:
    explain_by_cover(job, AVX2)


cdef avx512_void by_cover_avx512(CoverJob* job) noexcept nogil:
    explain_by_cover(job, AVX512)


def shapley_by_cover(
    ShapleyTrees trees not None, Py_ssize_t first, Py_ssize_t last, const floating[:, :] X not None
):
    """Outputs by players by rows: the values for the trees from `first` up to `last`."""
    trees.check_trees(first, last, X.shape[1])
    if trees.rules == NULL:
        raise ValueError("trees must be made with a rule")
    cdef Arena arena = Arena()
    cdef CoverJob job
    job.rows = as_strips(X, arena)
    found = trees.new_values(&job.rows)
    cdef double[:, :, ::1] out = found
    cdef Py_ssize_t n_points = (trees.most_slots + 1) // 2, depth
    cdef Py_ssize_t size = n_points * STRIP, n_padded = (n_points + 7) // 8 * 8
    cdef Py_ssize_t pitch = 3 * size + STRIP + 2 * n_padded
    cdef double* room = <double*>arena.take(trees.most_depth + 2, pitch * sizeof(double))
    cdef Stage* stage
    job.stages = <Stage*>arena.take(trees.most_depth + 2, sizeof(Stage)) + 1  # above the root too
    for depth in range(-1, trees.most_depth + 1):
        stage = job.stages + depth
        stage.reaching, stage.below[0], stage.below[1] = room, room + size, room + 2 * size
        stage.pulls, stage.presences = room + 3 * size, room + 3 * size + STRIP
        stage.slopes = stage.presences + n_padded
        stage.following[0] = stage.following[1] = ~0ULL
        room += pitch
    job.first, job.end = trees.splits + trees.starts[first], trees.splits + trees.starts[last]
    job.rules, job.n_players = trees.rules, trees.n_players
    job.sums, job.out = <double*>arena.take(STRIP, sizeof(double)), &out[0, 0, 0]
    with nogil:
        if vector_level == AVX512:
            by_cover_avx512(&job)
        elif vector_level == AVX2:
            by_cover_avx2(&job)
        else:
            by_cover_baseline(&job)
    return found[:, :, :X.shape[0]]
