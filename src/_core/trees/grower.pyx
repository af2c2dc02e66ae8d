# Grower: a checked training problem, and one thread's scratch space to grow its trees in.
# Uses support/cpu, support/checks, support/memory, support/logarithm, models/tree, trees/rowwise,
#   trees/columns, trees/runs, trees/grow

cimport cython
from libc.math cimport INFINITY, fabs, floor
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from growing cimport (
    MAX_BUCKETS, MAX_WAITING, TIED_COPIES, Branch, ColumnsView, Task, Growth, Pair, Sample,
    Search, Splitter, Swap,
)

from nodes cimport Pending

import numpy as np

cdef enum:
    MAX_WIDTH = 1 << 22  # classes or outputs; a histogram's cells must count in 32 bits

MAX_OUTPUTS = MAX_WIDTH


@cython.final
@cython.auto_pickle(False)
cdef class Grower:
    """Grows trees; each thread needs its own.

    `targets` is rows by outputs, or with `n_classes` one column of class numbers. `weights` are
    positive. Trees report masses times `mass_unit` and targets times `target_unit`. With `n_draws`,
    each takes a bootstrap sample, of whole `groups` if given, in which `balance` gives every class
    the same count. Growth ends early once `stop[0]` is set.
    """

    cdef Growth growth
    cdef Arena arena
    cdef tuple owners
    cdef int64_t[:, ::1] links  # by node: feature, left, right, category_start
    cdef double[:, ::1] numbers  # by node: threshold, gain, mass
    cdef double[:, ::1] values
    cdef uint8_t[::1] missing_left
    cdef uint32_t[::1] categories
    cdef Pending* pending
    cdef const double* weights
    cdef Py_ssize_t n_draws
    cdef const int64_t* groups
    cdef int32_t* group_counts
    cdef Py_ssize_t n_groups
    cdef bint balance
    cdef bint is_busy
    cdef double min_leaf_share
    cdef double min_decrease
    cdef double mass_unit
    cdef double target_unit

    def __cinit__(
        self, Columns columns not None, const double[:, ::1] targets not None,
        const double[::1] weights, const uint8_t[::1] stop not None, *, Py_ssize_t n_classes,
        bint entropy, Py_ssize_t max_depth, Py_ssize_t max_features, Py_ssize_t min_split_rows,
        Py_ssize_t min_leaf_rows, double min_leaf_share, double min_decrease, Py_ssize_t n_draws,
        const int64_t[::1] groups, bint balance, double mass_unit, double target_unit,
    ):
        cdef Growth* growth = &self.growth
        cdef Task* task = &growth.splitter.search.task
        cdef Py_ssize_t n = columns.view.n_rows, width = n_classes or targets.shape[1]
        check_shape("targets", (targets.shape[0], targets.shape[1]), (n, 1 if n_classes else width))
        check_shape("stop", (stop.shape[0],), (1,))
        if weights is not None:
            check_shape("weights", (weights.shape[0],), (n,))
            self.weights = &weights[0]
        if not (
            0 < width <= MAX_WIDTH and 0 <= n_draws <= MAX_TRAINING_SIZE and max_depth >= 0
            and 0 < max_features <= columns.view.n_columns and 0 < min_leaf_rows <= n + 1
            and (n_classes or not (entropy or balance)) and np.all(columns.is_prepared)
        ):
            raise ValueError("a limit is out of range, or the columns aren't prepared")
        check_rows(targets, self.weights, n_classes)
        self.owners = (columns, targets, weights, stop, groups)
        self.n_draws, self.balance = n_draws, balance
        self.min_leaf_share, self.min_decrease = min_leaf_share, min_decrease
        self.mass_unit, self.target_unit = mass_unit, target_unit
        growth.splitter.data, growth.stop = columns.view, &stop[0]
        if n * max(columns.view.n_columns, columns.view.row_size * columns.view.is_ranked) >> 32:
            growth.splitter.data.by_row = NULL  # offsets have 32 bits
        growth.max_depth, growth.max_features = max_depth, max_features
        growth.min_split_rows = max(min_split_rows, 2 * min_leaf_rows)
        task.width, task.is_classes, task.is_entropy = width, n_classes > 0, entropy
        task.targets, task.min_leaf_rows = &targets[0, 0], min_leaf_rows
        task.has_whole_masses = weights is None and groups is None and not balance
        self.arena = Arena()
        if groups is not None:
            check_shape("groups", (groups.shape[0],), (n,))
            self.groups, self.n_groups = &groups[0], np.max(groups) + 1
            if np.min(groups) < 0 or not 0 < self.n_groups <= n or not n_draws:
                raise ValueError(f"groups must be from 0 to {n - 1}, and need draws")
            self.group_counts = <int32_t*>self.arena.take(self.n_groups, 4)
        if entropy and task.has_whole_masses:
            task.xlogx = self.tabulate_xlogx(n_draws or n)
        cdef const ColumnsView* data = &columns.view
        if (
            n_classes and data.n_columns == 1 and data.is_ranked and data.starts == NULL
            and not data.is_category[0] and growth.min_split_rows == 2 and min_leaf_share == 0
        ):
            open_runs(&growth.runs, self.arena, data)
        n = min(n, n_draws or n) if groups is None else n
        self.reserve_search(n)
        self.reserve_nodes(min(max(1, n // min_leaf_rows), <Py_ssize_t>1 << min(max_depth, 30)))

    cdef double* tabulate_xlogx(self, Py_ssize_t largest) except NULL:
        cdef double* table = <double*>self.arena.take(largest + 1, sizeof(double))
        cdef Py_ssize_t mass
        for mass in range(largest + 1):
            table[mass] = mass * binary_log(mass)
        return table

    cdef reserve_search(self, Py_ssize_t n):
        cdef Growth* growth = &self.growth
        cdef Splitter* splitter = &growth.splitter
        cdef Search* search = &splitter.search
        cdef Arena arena = self.arena
        cdef Py_ssize_t i, n_all = splitter.data.n_rows, n_columns = splitter.data.n_columns
        cdef Py_ssize_t width = search.task.width, room = n + MAX_BUCKETS, side = (2 + width) * 8
        growth.samples = <Sample*>arena.take(n_all, sizeof(Sample))
        growth.rows = <int32_t*>arena.take_zeros(room, 4)
        splitter.offsets = <uint32_t*>arena.take(room, 4)
        growth.other_rows = <int32_t*>arena.take(n_all + PAD, 4)
        growth.features = <int32_t*>arena.take(n_columns, 4)
        growth.swaps = <Swap*>arena.take(n_columns, 2 * sizeof(Swap))
        growth.stack = <Branch*>arena.take(min(n, growth.max_depth) + 2, sizeof(Branch))
        search.node.weight = <double*>arena.take(room, 8)
        search.node.moment = <double*>arena.take(room, 8 if search.task.is_classes else 8 * width)
        search.node.label = <int32_t*>arena.take(room, 4)
        search.node.total = <double*>arena.take(1, side)
        search.node.reach = <double*>arena.take(1, side)
        search.node.class_slot = <int32_t*>arena.take(width, 4)
        if search.task.is_entropy:
            search.node.terms = <double*>arena.take(2 * (MAX_BUCKETS + 2), side)
        search.side = <double*>arena.take(1, side)
        search.items = <uint64_t*>arena.take(room, 8)
        splitter.key_room = max(room, min(room * (MAX_WAITING + 1), <Py_ssize_t>KEPT_KEYS))
        splitter.keys = <int32_t*>arena.take(splitter.key_room, 4)
        if splitter.data.starts != NULL:
            splitter.position_of_row = <int32_t*>memset(arena.take(n_all, 4), 0xFF, 4 * n_all)
            splitter.entry_positions = <int32_t*>arena.take(room, 4)
            splitter.entries = <int64_t*>arena.take(room, 8)
        if not splitter.data.is_ranked:
            splitter.numbers = <double*>arena.take_zeros(room, 8)
            splitter.best_numbers = <double*>arena.take_zeros(room, 8)
            splitter.marks = <double*>arena.take(room, 8)
            splitter.whole_weight = <int64_t*>arena.take(room, 8)
            splitter.whole_moment = <int64_t*>arena.take(room, 8)
            return
        splitter.shifts = <uint32_t*>arena.take(room, 4)
        search.scratch_items = <uint64_t*>arena.take(room, 8)
        search.pairs = <Pair*>arena.take(room, sizeof(Pair))
        search.gains = <double*>arena.take(room, 8)
        search.histogram = <double*>arena.take(MAX_BUCKETS, 8 * max(4 * TIED_COPIES, width))
        for i in range(MAX_WAITING):
            search.waiting[i].edges = <double*>arena.take(MAX_BUCKETS + 1, side)
            search.waiting[i].bounds = <double*>arena.take(MAX_BUCKETS, 8)
            search.waiting[i].rows_before = <int32_t*>arena.take_zeros(MAX_BUCKETS + 1, 4)

    cdef reserve_nodes(self, Py_ssize_t n_leaves):
        # Room for the largest tree. Pages that a tree never reaches cost nothing.
        cdef Growth* growth = &self.growth
        cdef const ColumnsView* data = &growth.splitter.data
        cdef Py_ssize_t n = 2 * n_leaves
        has_sets = any(data.is_category[:data.n_columns])
        cdef Py_ssize_t width = growth.splitter.search.task.width
        cdef Py_ssize_t n_words = 1 + n_leaves * has_sets * SET_WORDS
        self.links = <int64_t[:4, :n:1]>self.arena.take(n, 4 * 8)
        self.numbers = <double[:3, :n:1]>self.arena.take(n, 3 * 8)
        self.values = <double[:n, :width:1]>self.arena.take(n, width * 8)
        self.missing_left = <uint8_t[:n:1]>self.arena.take(n, 1)
        self.categories = <uint32_t[:n_words:1]>self.arena.take(n_words, 4)
        growth.feature, growth.category_start = &self.links[0, 0], &self.links[3, 0]
        growth.left, growth.right = &self.links[1, 0], &self.links[2, 0]
        growth.threshold, growth.gain = &self.numbers[0, 0], &self.numbers[1, 0]
        growth.values, growth.missing_left = &self.values[0, 0], &self.missing_left[0]
        growth.categories = &self.categories[0]
        self.pending = <Pending*>self.arena.take(n, sizeof(Pending))
        growth.mass = &self.numbers[2, 0]
        growth.neighbours = <Swap*>self.arena.take(n, sizeof(Swap))

    cdef Py_ssize_t take_sample(self, uint64_t seed) noexcept nogil:
        """Give each of this tree's rows its mass, set the limits on mass, and count the rows."""
        cdef Growth* growth = &self.growth
        cdef Splitter* splitter = &growth.splitter
        cdef Task* task = &splitter.search.task
        cdef Py_ssize_t i, n = splitter.data.n_rows, count = 0, present = 0
        cdef Py_ssize_t step = 1 if task.is_classes else task.width
        cdef int32_t* counts = growth.other_rows
        cdef double* class_count = splitter.search.side
        cdef double mass, total = 0
        splitter.random_state = seed
        if self.groups != NULL:
            draw_bag(&splitter.random_state, self.n_draws, self.group_counts, self.n_groups)
            for i in range(n):
                counts[i] = self.group_counts[self.groups[i]]
        elif self.n_draws:
            draw_bag(&splitter.random_state, self.n_draws, counts, n)
        else:
            for i in range(n):
                counts[i] = 1
        if self.balance:
            memset(class_count, 0, task.width * sizeof(double))
            for i in range(n):
                class_count[<Py_ssize_t>task.targets[i]] += counts[i]
            for i in range(task.width):
                present += class_count[i] > 0
        for i in range(n):
            mass = counts[i] * (self.weights[i] if self.weights != NULL else 1)
            if self.balance and counts[i]:
                mass *= (self.n_draws or n) / (present * class_count[<Py_ssize_t>task.targets[i]])
            growth.samples[i] = Sample(mass, task.targets[i * step])
            total += mass
        if growth.runs.by_rank != NULL:
            merge_runs(&growth.runs, &splitter.data, growth.samples)
        for i in range(n):
            growth.rows[count] = <int32_t>i
            count += growth.samples[i].mass > 0
        # Limits that are met but for rounding are met.
        task.min_leaf_mass = self.min_leaf_share * total * (1 - 1e-12)
        growth.min_gain = self.min_decrease * total * (1 - 1e-12)
        for i in range(splitter.data.n_columns):
            growth.features[i] = <int32_t>i
        return count

    cdef int grow_one(self, Tree tree, uint64_t seed) except -1 nogil:
        cdef Growth* growth = &self.growth
        if vector_level >= AVX2:
            grow_nodes_avx2(growth, self.take_sample(seed))
        else:
            grow_nodes(growth, self.take_sample(seed))
        finish_nodes(growth, self.mass_unit, self.target_unit)
        cdef Py_ssize_t node
        for node in range(growth.n_nodes):
            growth.mass[node] *= self.mass_unit
        tree.root_mass = growth.mass[0]
        if growth.n_words:
            tree.keep_sets(self.categories, growth.n_words)
        return tree.lay_out(
            growth.n_nodes, self.links[0], self.numbers[0], self.links[1], self.links[2],
            self.values, self.missing_left, self.links[3], self.numbers[1], self.numbers[2],
            self.pending,
        )

    def grow(self, const uint64_t[:] seeds not None):
        """A tree per seed. Taking the GIL between small trees would cost more than they do."""
        cdef list trees = [Tree() for _ in range(seeds.shape[0])]
        cdef Arena arena = Arena()
        cdef void** blanks = <void**>arena.take(len(trees), sizeof(void*))
        cdef Py_ssize_t i
        for i, tree in enumerate(trees):
            blanks[i] = <void*>tree
        if self.is_busy:
            raise RuntimeError("a Grower serves one thread at a time")
        self.is_busy = True
        try:
            with nogil:
                for i in range(seeds.shape[0]):
                    self.grow_one(<Tree>blanks[i], seeds[i])
        finally:
            self.is_busy = False
        return trees


cdef int check_rows(
    const double[:, ::1] targets, const double* weights, Py_ssize_t n_classes
) except -1:
    cdef Py_ssize_t row, k
    cdef double target
    for row in range(targets.shape[0]):
        if weights != NULL and not 1e-200 <= weights[row] < INFINITY:
            raise ValueError(f"weights must be positive and finite, got {weights[row]}")
        for k in range(targets.shape[1]):
            target = targets[row, k]
            if not fabs(target) < INFINITY or (
                n_classes and not (0 <= target < n_classes and target == floor(target))
            ):
                raise ValueError(f"targets must be finite, or class numbers, got {target}")
    return 0
