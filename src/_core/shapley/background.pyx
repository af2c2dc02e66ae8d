# Shapley values where absent players take their values from each background row in turn.
#
# A row and a background row reach a leaf together only if no player fails both. Then the a players
# that fail the background row must be present, and the b that fail the row absent. Each of the a
# gains (a - 1)! b! / (a + b)! of the leaf's value, and each of the b loses the same with a and b
# exchanged. That depends on the two masks alone, so it is worked out once for each pair of classes.
# Uses support/cpu, support/memory, evaluators/lanes, shapley/splits, shapley/masks

cimport cython
from cython cimport floating
from libc.stdint cimport int32_t, uint32_t, uint64_t

from bits cimport lowest_bit, sole_doubles
from shapley cimport Masks, Split

cdef enum:
    AHEAD = 16  # for a lone row, waiting for each leaf's memory would take most of the time

# The background's classes at one leaf.
cdef struct LeafClasses:
    Py_ssize_t count
    uint64_t* failing  # [64 classes, slot]; and after the slots, the bits that are no class
    int32_t* n_rows
    int32_t* n_failed
    uint32_t* words  # [class, 32 slots]

cdef struct BackgroundJob:
    const Split* first
    const Split* end
    const LeafClasses* leaves  # [split, side]
    Masks masks
    const double* weights  # [a, b]
    Py_ssize_t n_weights
    int32_t* failed  # the slots that one class fails
    double* by_class  # [4 slots, class, slot]
    double* by_row  # [4 slots, row, slot]: for the players on the path, until they leave it
    double* out
    Py_ssize_t n_players


@cython.final
@cython.auto_pickle(False)
cdef class Background:
    """The rows of X, counted by mask at each leaf of the trees from `first` up to `last`."""

    cdef ShapleyTrees trees
    cdef Arena arena
    cdef const Split* first
    cdef const Split* end
    cdef LeafClasses* leaves
    cdef readonly Py_ssize_t n_bytes

    def __cinit__(
        self, ShapleyTrees trees not None, Py_ssize_t first, Py_ssize_t last,
        const double[:, :] X not None,
    ):
        trees.check_trees(first, last, X.shape[1])
        self.trees, self.arena = trees, Arena()
        self.first, self.end = trees.splits + trees.starts[first], trees.splits + trees.starts[last]
        self.leaves = <LeafClasses*>self.arena.take_zeros(
            2 * (self.end - self.first) + AHEAD, sizeof(LeafClasses)
        )
        cdef Arena scratch = Arena()
        cdef Masks masks = open_masks(trees, as_strips[double](X, scratch), scratch)
        cdef const Split* split = self.first
        cdef LeafClasses* leaf
        cdef Py_ssize_t side, depth
        with nogil:
            while split < self.end:
                reach_split(&masks, split, BASELINE)
                for side in range(2):
                    if split.leaves >> side & 1 and split.values[side]:
                        take_side(&masks, split, side)
                        leaf = self.leaves + 2 * (split - self.first) + side
                        self.count(&masks, split.n_slots, leaf)
                for depth in range(split.depth, split[1].depth - 1, -1):
                    take_side(&masks, masks.path[depth], 2)
                split += 1

    cdef int count(self, Masks* masks, Py_ssize_t n_slots, LeafClasses* leaf) except -1 nogil:
        cdef Py_ssize_t n = find_classes(masks, n_slots), n_words = (n_slots + 31) // 32, i, word
        cdef Py_ssize_t n_failing = (n + 63) // 64 * (n_slots + 1), slot
        cdef Py_ssize_t size = 8 * n_failing + 4 * n * (2 + n_words)
        cdef uint32_t bits
        self.n_bytes += size + 2 * CACHE_LINE
        leaf.count, leaf.failing = n, <uint64_t*>self.arena.take_zeros(size, 1)
        leaf.n_rows = <int32_t*>(leaf.failing + n_failing)
        leaf.n_failed, leaf.words = leaf.n_rows + n, <uint32_t*>leaf.n_rows + 2 * n
        for i in range(masks.rows.n_rows):
            leaf.n_rows[masks.class_of[i]] += 1
        for i in range(n):
            for word in range(n_words):
                bits = masks.words[word * masks.pitch + masks.examples[i]]
                leaf.words[i * n_words + word] = bits
                while bits:
                    slot, bits = 32 * word + lowest_bit(bits), bits & (bits - 1)
                    leaf.failing[i // 64 * (n_slots + 1) + slot] |= 1ULL << i % 64
                    leaf.n_failed[i] += 1
        if n % 64:
            leaf.failing[n_failing - 1] = ~0ULL << n % 64
        return 0


cdef inline void add_quad(double* sums, const double* terms, double factor) noexcept nogil:
    cdef double found[QUAD]
    cdef Py_ssize_t i
    for i in range(QUAD):
        found[i] = sums[i] + terms[i] * factor
    for i in range(QUAD):
        sums[i] = found[i]


cdef inline void value_class(
    const BackgroundJob* job, const LeafClasses* leaf, const uint32_t* own, Py_ssize_t n_slots,
    Py_ssize_t n_quads, sole_doubles sums,
) noexcept nogil:
    """By slot, for a leaf of value 1. `own` is the first word of the row's mask."""
    cdef Py_ssize_t n_words = (n_quads + 7) // 8, pitch = job.masks.pitch, b = 0, a, i, quad, other
    cdef const uint64_t* failing = leaf.failing
    cdef uint64_t bits
    cdef double loss = 0, gain
    cdef Py_ssize_t first
    for i in range(QUAD * n_quads):
        sums[i] = 0
    for i in range(n_words):
        bits = own[i * pitch]
        while bits:
            job.failed[b], bits = <int32_t>(32 * i + lowest_bit(bits)), bits & (bits - 1)
            b += 1
    for first in range(0, leaf.count, 64):
        bits = failing[n_slots]
        for i in range(b):
            bits |= failing[job.failed[i]]
        failing, bits = failing + n_slots + 1, ~bits
        while bits:
            other, bits = first + lowest_bit(bits), bits & (bits - 1)
            a = leaf.n_failed[other]
            gain = leaf.n_rows[other] * job.weights[a * job.n_weights + b]
            loss -= leaf.n_rows[other] * job.weights[b * job.n_weights + a]
            for quad in range(n_quads):
                i = slots_from(leaf.words + other * n_words, 1, QUAD * quad) % (1 << QUAD)
                add_quad(sums + QUAD * quad, QUAD_WEIGHTS[i], gain)
    for quad in range(n_quads):
        i = slots_from(own, pitch, QUAD * quad) % (1 << QUAD)
        add_quad(sums + QUAD * quad, QUAD_WEIGHTS[i], loss)


cdef inline void credit_leaf(
    BackgroundJob* job, const LeafClasses* leaf, Py_ssize_t n_slots, Py_ssize_t n_quads,
    double value,
) noexcept nogil:
    cdef Py_ssize_t n_classes = find_classes(&job.masks, n_slots), i, quad
    cdef Py_ssize_t width = QUAD * n_quads, pitch = QUAD * (job.masks.pitch + 2)
    cdef const int32_t* class_of = job.masks.class_of
    cdef double* by_class = job.by_class
    cdef double* by_row = job.by_row
    for i in range(n_classes):
        value_class(
            job, leaf, job.masks.words + job.masks.examples[i], n_slots, n_quads,
            by_class + i * width,
        )
    for i in range(job.masks.rows.n_rows):
        for quad in range(n_quads):
            add_quad(
                by_row + quad * pitch + QUAD * i, by_class + class_of[i] * width + QUAD * quad,
                value,
            )


cdef inline void release_slot(BackgroundJob* job, const Split* split) noexcept nogil:
    cdef Py_ssize_t pitch = job.masks.pitch, row
    cdef double* sums = job.by_row + split.slot // QUAD * QUAD * (pitch + 2) + split.slot % QUAD
    cdef double* out = job.out + (split.output * job.n_players + split.player) * pitch
    for row in range(job.masks.rows.n_rows):
        out[row] += sums[QUAD * row]
        sums[QUAD * row] = 0


cdef inline void explain_by_background(BackgroundJob* job, int level) noexcept nogil:
    cdef const Split* split = job.first
    cdef const LeafClasses* leaf
    cdef Py_ssize_t side, depth, n_slots
    cdef double value
    while split < job.end:
        reach_split(&job.masks, split, level)
        for side in range(2):
            leaf, value = job.leaves + 2 * (split - job.first) + side, split.values[side]
            n_slots = split.n_slots
            prefetch(<size_t>leaf[AHEAD].failing)
            prefetch(<size_t>leaf[AHEAD].failing + CACHE_LINE)
            if not leaf.count:
                continue
            take_side(&job.masks, split, side)
            # As a constant, the number of quads lets their sums stay in registers.
            if n_slots <= QUAD:
                credit_leaf(job, leaf, n_slots, 1, value)
            elif n_slots <= 2 * QUAD:
                credit_leaf(job, leaf, n_slots, 2, value)
            elif n_slots <= 3 * QUAD:
                credit_leaf(job, leaf, n_slots, 3, value)
            else:
                credit_leaf(job, leaf, n_slots, (n_slots + QUAD - 1) // QUAD, value)
        for depth in range(split.depth, split[1].depth - 1, -1):
            take_side(&job.masks, job.masks.path[depth], 2)
            if job.masks.path[depth].anchor < 0:
                release_slot(job, job.masks.path[depth])
        split += 1


cdef baseline_void by_background_baseline(BackgroundJob* job) noexcept nogil:
    explain_by_background(job, BASELINE)


cdef avx2_void by_background_avx2(BackgroundJob* job) noexcept nogil:
    explain_by_background(job, AVX2)


cdef avx512_void by_background_avx512(BackgroundJob* job) noexcept nogil:
    explain_by_background(job, AVX512)


def shapley_by_background(Background background not None, const floating[:, :] X not None):
    """Outputs by players by rows: the values for its trees, summed over the background's rows."""
    cdef ShapleyTrees trees = background.trees
    trees.check_trees(0, 0, X.shape[1])
    cdef Arena arena = Arena()
    cdef BackgroundJob job
    job.masks = open_masks(trees, as_strips(X, arena), arena)
    found = trees.new_values(&job.masks.rows)
    cdef double[:, :, ::1] out = found
    cdef Py_ssize_t n = trees.most_slots + 1, a, b
    cdef double* weights = <double*>arena.take_zeros(n, n * sizeof(double))
    for a in range(1, n):
        weights[a * n] = 1.0 / a
        for b in range(1, n):
            weights[a * n + b] = weights[a * n + b - 1] * b / (a + b)
    job.first, job.end, job.leaves = background.first, background.end, background.leaves
    job.weights, job.n_weights, job.failed = weights, n, <int32_t*>arena.take(n, 4)
    job.by_class = <double*>arena.take(n + QUAD, job.masks.pitch * sizeof(double))
    job.by_row = <double*>arena.take_zeros(n + QUAD, (job.masks.pitch + 2) * sizeof(double))
    job.out, job.n_players = &out[0, 0, 0], trees.n_players
    with nogil:
        if vector_level == AVX512:
            by_background_avx512(&job)
        elif vector_level == AVX2:
            by_background_avx2(&job)
        else:
            by_background_baseline(&job)
    return found[:, :, :X.shape[0]]
