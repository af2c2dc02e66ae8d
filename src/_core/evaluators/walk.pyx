# The forked walk: a forest's outputs under every shuffle, without predicting again.
# Each tree takes each strip of a block of rows, by strips or by items; both give the same sums.
# Uses support/cpu, support/checks, support/memory, models/forest, models/predict,
#   evaluators/descend, evaluators/lanes, evaluators/sums, evaluators/items, evaluators/strip_plan,
#   evaluators/reach, evaluators/strips

from cython cimport floating
from libc.stdint cimport int32_t, uint16_t, uint64_t

from nodes cimport LEAF, Node, TreeView
from walking cimport BY_ITEMS, UNTRIED, Item, Strategy, Strip, StripTree, Walk

cdef enum:
    MAX_BLOCK_STRIPS = 8
    NODES_PER_STRIP = 6000  # a larger tree takes more rows at once, to repay fetching it

cdef struct WalkJob:
    Walk walk
    Strip strip
    const TreeView* trees
    StripTree* plans  # NULL where every tree goes by items
    Py_ssize_t n_trees
    Py_ssize_t count  # of the block's rows
    uint64_t* voters  # [tree, strip]
    double* divisors  # [row]
    double* own
    double* out
    bint plain


cdef inline void walk_trees(
    WalkJob* job, const floating* values, bint plain, int level
) noexcept nogil:
    cdef Py_ssize_t t, first, n_visits
    cdef const uint64_t* voters = job.voters
    cdef const TreeView* tree
    cdef StripTree* plan
    cdef Strategy strategy
    for t in range(job.n_trees):
        tree = job.trees + t
        for first in range(0, job.count, 64):
            strategy = BY_ITEMS
            if job.plans != NULL and job.plans[t].strategy != BY_ITEMS:
                plan = job.plans + t
                strategy = walk_strip(
                    &job.walk, &job.strip, tree, plan, values, first, voters[0], plain, level
                )
                if plan.strategy == UNTRIED and first + STRIP <= job.count:
                    plan.strategy = strategy
            if strategy == BY_ITEMS:
                if first == 0:
                    n_visits = job.count * (25 + 5 * job.walk.n_lanes)
                    fetch(tree.nodes, tree.n_nodes * sizeof(Node), n_visits)
                walk_items(&job.walk, tree, values, first, voters[0], plain, level)
            voters += 1


cdef inline void walk_block(WalkJob* job, const floating* values, int level) noexcept nogil:
    cdef const Walk* walk = &job.walk
    cdef Py_ssize_t row
    if job.plain:
        walk_trees(job, values, True, level)
    else:
        walk_trees(job, values, False, level)
    for row in range(job.count):
        write_row(
            walk, row, job.divisors[row], job.own + row * walk.n_outputs,
            job.out + row * walk.n_groups * walk.n_lanes * walk.n_outputs,
        )


cdef baseline_void walk_block_baseline(WalkJob* job, const floating* values) noexcept nogil:
    walk_block(job, values, BASELINE)


cdef avx2_void walk_block_avx2(WalkJob* job, const floating* values) noexcept nogil:
    walk_block(job, values, AVX2)


cdef avx512_void walk_block_avx512(WalkJob* job, const floating* values) noexcept nogil:
    walk_block(job, values, AVX512)


cdef bint load_lanes(
    Walk* shared, const floating[:, :] X, const int32_t[:, :] donors, Py_ssize_t first,
    Py_ssize_t count, const int32_t* shuffled, floating* values,
) noexcept nogil:
    """Gather the block's donor values. True if any is NaN."""
    cdef Walk walk = shared[0]
    cdef Py_ssize_t row, lane, slot, cell, column
    cdef Py_ssize_t lenders[MAX_LANES]
    cdef floating value
    cdef uint16_t missing, any_missing = 0
    for row in range(count):
        for lane in range(walk.n_lanes):
            lenders[lane] = donors[lane, first + row]
        for slot in range(walk.n_slots):
            cell, column, missing = slot * walk.pitch + row, shuffled[slot], 0
            for lane in range(walk.n_lanes):
                values[cell * walk.padded + lane] = value = X[lenders[lane], column]
                if value != value:
                    missing |= 1 << lane
            walk.missing[cell] = missing
            any_missing |= missing
    return any_missing != 0


cdef void load_voters(
    WalkJob* job, const unsigned char[:, :] voters, Py_ssize_t first_row, bint averaged
) noexcept nogil:
    cdef uint64_t* word = job.voters
    cdef Py_ssize_t t, first, row, end = first_row + job.count
    for row in range(job.count):
        job.divisors[row] = job.n_trees if averaged else 1
    for t in range(job.n_trees):
        for first in range(first_row, end, 64):
            word[0] = voting_rows(voters, t, first, end)
            word += 1
        for row in range(job.count if averaged and voters is not None else 0):
            job.divisors[row] -= voters[t, first_row + row] == 0


cdef const int32_t* open_walk(Walk* walk, Arena arena, Py_ssize_t size) except NULL:
    """Make room for blocks of `size` rows, and return the shuffled columns."""
    cdef Py_ssize_t n_features = walk.block.stride - 1, column, cell
    cdef int32_t* shuffled = <int32_t*>arena.take(n_features, sizeof(int32_t))
    # Other columns share slot 0 and a group with no lanes on the path, so they never fork.
    walk.slot_of = <int32_t*>arena.take_zeros(n_features + 1, sizeof(int32_t)) - LEAF
    walk.n_slots = 0
    for column in range(n_features):
        if walk.block.group_of[column] != UNSHUFFLED:
            shuffled[walk.n_slots] = column
            walk.slot_of[column] = walk.n_slots
            walk.n_slots += 1
    walk.pitch = size | 1  # odd, so that a row's cells don't compete for one set of the cache
    walk.all_lanes = (1 << walk.n_lanes) - 1
    cdef Py_ssize_t n_cells = walk.pitch * walk.n_groups
    walk.on_path = <uint16_t*>arena.take_zeros(n_cells + walk.pitch, 2) + walk.pitch
    for cell in range(n_cells):
        walk.on_path[cell] = walk.all_lanes
    walk.missing = <uint16_t*>arena.take_zeros(walk.pitch * (walk.n_slots + 1), 2)
    walk.own_leaf = <int32_t*>arena.take(size + STRIP, sizeof(int32_t))
    walk.own_sums = <double*>arena.take(size * walk.n_outputs, sizeof(double))
    walk.sums = <double*>arena.take(n_cells * walk.padded, walk.n_outputs * sizeof(double))
    # A lane is in one item at most, and the queues are written a little past their ends.
    cdef Py_ssize_t n_items = min(size, <Py_ssize_t>STRIP) * walk.n_groups * walk.n_lanes
    n_items += ITEMS_ABREAST
    walk.queues.moving = <Item*>arena.take(n_items, sizeof(Item))
    walk.queues.forking = <Item*>arena.take(n_items, sizeof(Item))
    walk.queues.arrived = <Item*>arena.take(n_items, sizeof(Item))
    walk.queues.n_forking = 0
    return shuffled


def forked_walk(
    Forest forest not None,
    const floating[:, :] X not None,
    Py_ssize_t first_row,
    const int32_t[:, :] donors not None,
    const int32_t[::1] group_of not None,
    double[:, ::1] own not None,
    double[:, :, :, ::1] out not None,
    bint ordered,
    bint averaged,
    const unsigned char[:, :] voters=None,
    StripPlan plan=None,
    Arena arena=None,
):
    """Fill `out[row, group, lane]` with the raw outputs of rows `first_row` onward, each taking the
    group's columns from row `donors[lane, row]`, and `own` with those of the rows as they are.

    Changes are summed in fixed point. `ordered` instead adds every tree to every total in turn,
    which is slower but rounds as the model does. One output of a forest's two is the second.
    `voters[tree, row]` says which trees count, and `averaged` divides by their number.
    """
    cdef Py_ssize_t n_rows = out.shape[0], n_features = forest.n_features
    cdef int level = vector_level
    cdef WalkJob job
    cdef Walk* walk = &job.walk
    walk.n_groups, walk.n_lanes, walk.n_outputs = out.shape[1], out.shape[2], out.shape[3]
    walk.last_only = forest.takes_last_only(walk.n_outputs)
    if not (0 < walk.n_lanes <= MAX_LANES and walk.n_groups > 0):
        raise ValueError(f"out must have a group and 1 to {MAX_LANES} lanes, got {walk.n_lanes}")
    check_shape("X", (X.shape[1],), (n_features,))
    check_shape("group_of", (group_of.shape[0],), (n_features,))
    check_shape("own", (own.shape[0], own.shape[1]), (n_rows, walk.n_outputs))
    check_donors(donors, walk.n_lanes, first_row, n_rows, X.shape[0])
    if voters is not None:
        check_shape("voters", (voters.shape[0], voters.shape[1]), (forest.n_trees, n_rows))
    if plan is not None:
        plan.check_use(forest, walk.last_only, sizeof(floating) == 4)

    arena = arena or Arena()
    arena.rewind()
    cdef Py_ssize_t n_strips = forest.n_nodes // max(1, forest.n_trees) // NODES_PER_STRIP
    n_strips = max(1, min(n_strips, <Py_ssize_t>MAX_BLOCK_STRIPS))
    cdef Py_ssize_t size = max(1, min(n_rows, n_strips * STRIP)), first = 0
    open_block(&walk.block, arena, group_of, walk.n_groups, size)
    walk.ordered, walk.single_precision = ordered, ordered and forest.single_precision
    walk.shift = 0 if ordered else grid_shift(forest.largest_sum)
    walk.padded = padded_lanes(walk.n_lanes, level)
    cdef const int32_t* shuffled = open_walk(walk, arena, size)
    cdef floating* values = <floating*>arena.take_zeros(
        walk.pitch * max(1, walk.n_slots) * walk.padded + MAX_LANES, sizeof(floating)
    )
    job.trees, job.n_trees, job.plans = forest.views, forest.n_trees, NULL
    job.voters = <uint64_t*>arena.take(forest.n_trees * n_strips, 8)
    job.divisors = <double*>arena.take(size, sizeof(double))
    cdef floating* columns = NULL
    if plan is not None and plan.most_splits and plan.serves(group_of):
        job.plans = plan.trees
        open_strips(&job.strip, arena, &walk.block, size, plan)
        columns = <floating*>job.strip.columns

    with nogil:
        while first < n_rows:
            job.count = min(size, n_rows - first)
            job.own, job.out = &own[first, 0], &out[first, 0, 0, 0]
            job.plain = not (
                load_rows(X, first_row + first, job.count, walk.block.rows)
                | load_lanes(walk, X, donors, first, job.count, shuffled, values)
                | forest.has_categories
            )
            if job.plans:
                load_strips(&job.strip, &walk.block, job.count, columns)
            load_voters(&job, voters, first, averaged)
            start_sums(walk, forest.start + walk.last_only, job.count)
            if level == AVX512:
                walk_block_avx512(&job, values)
            elif level == AVX2:
                walk_block_avx2(&job, values)
            else:
                walk_block_baseline(&job, values)
            first += job.count
