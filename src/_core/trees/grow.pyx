# The loop that grows a tree, depth first and without recursion.
# Uses support/cpu, support/random, trees/rowwise, trees/ranks, trees/columns, trees/criterion,
#   trees/cut, trees/split, trees/random_split

from libc.math cimport INFINITY
from libc.stdint cimport UINT32_MAX, int32_t, uint32_t, uint64_t
from libc.string cimport memset

from growing cimport MAX_WAITING, Branch, ColumnsView, Growth, NodeRows, Search, Splitter, Swap

cdef enum:
    KEPT_KEYS = 1 << 18  # beyond this, gathering a candidate again beats remembering it
    SET_WORDS = 1 + MAX_CODES // 32
    HEAVIER_SIDE = 2  # stands for a direction of missing values until both children are weighed


cdef inline void swap_features(Growth* growth, Swap swap) noexcept nogil:
    cdef int32_t* features = growth.features
    features[swap.first], features[swap.second] = features[swap.second], features[swap.first]


cdef inline void open_node(Splitter* splitter) noexcept nogil:
    """Choose how the node's candidates will find its rows."""
    cdef const ColumnsView* data = &splitter.data
    cdef const int32_t* rows = splitter.search.node.rows
    cdef uint32_t* offsets = splitter.offsets
    cdef Py_ssize_t i, n = splitter.search.node.n
    cdef int32_t position, count = <int32_t>n, first = rows[0], row
    cdef uint32_t stride
    splitter.keeps_keys = padded(n) * (MAX_WAITING + 1) <= splitter.key_room
    # By column, a node's rows share cache lines only while they are a large part of all rows.
    splitter.by_row = data.by_row != NULL and n <= max(<Py_ssize_t>BY_ROW_LIMIT, data.n_rows // 6)
    stride = 1 if not splitter.by_row else data.row_size if data.is_ranked else data.n_columns
    for position in range(<int32_t>padded(n)):
        row = rows[position]
        offsets[position] = stride * (row if position < count else first)
    if data.starts != NULL:
        splitter.found_feature = -1
        for i in range(n):
            splitter.position_of_row[rows[i]] = <int32_t>i
    elif data.is_ranked and not splitter.by_row:
        locate_ranks(data.packing, offsets, splitter.shifts, n)
    if data.is_ranked:
        open_search(&splitter.search)
    else:
        open_random_search(splitter)


cdef inline bint choose_split(Growth* growth, Branch* branch) noexcept nogil:
    """Try features in random order until `max_features` of them weren't constant."""
    cdef Splitter* splitter = &growth.splitter
    cdef Search* search = &splitter.search
    cdef Py_ssize_t i, n = search.node.n, n_columns = splitter.data.n_columns
    cdef Py_ssize_t drawn = branch.n_constant, n_swaps = 0, feature
    cdef uint64_t state_before = splitter.random_state
    cdef double perfect = search.node.impurity - search.node.tolerance
    cdef bint varies
    search.gain = search.floor = -1
    search.best.feature, search.best.keys = -1, NULL
    open_node(splitter)
    while drawn < min(n_columns, branch.n_constant + growth.max_features):
        if search.gain >= perfect or growth.stop[0]:
            break
        growth.swaps[n_swaps] = Swap(
            drawn, drawn + draw_below(&splitter.random_state, n_columns - drawn)
        )
        swap_features(growth, growth.swaps[n_swaps])
        n_swaps += 1
        feature = growth.features[drawn]
        if splitter.data.is_ranked:
            varies = try_best_split(splitter, feature)
        else:
            varies = try_random_split(splitter, feature)
        if not varies:
            growth.swaps[n_swaps] = Swap(drawn, branch.n_constant)
            swap_features(growth, growth.swaps[n_swaps])
            n_swaps += 1
            branch.n_constant += 1
        drawn += 1
    settle_waiting(splitter)
    if search.gain >= perfect and splitter.data.is_ranked:
        # How soon a perfect split is noticed depends on the node's size. Later draws must not.
        splitter.random_state = scramble(state_before)
        for i in range(n_swaps - 1, -1, -1):
            swap_features(growth, growth.swaps[i])
        branch.n_constant = 0
    if search.best.feature >= 0:
        if splitter.data.is_ranked:
            load_best_keys(splitter)
        else:
            load_random_keys(splitter)
    if splitter.data.starts != NULL:
        for i in range(n):
            splitter.position_of_row[search.node.rows[i]] = -1
    search.gain = max(0.0, min(search.gain, search.node.impurity)) * search.node.gain_unit
    return search.best.feature >= 0 and search.gain >= growth.min_gain


cdef inline Swap find_neighbours(const Search* search) noexcept nogil:
    """The rows nearest to the best cut, on its left and on its right."""
    cdef const int32_t* keys = search.best.keys
    cdef int32_t i, n = <int32_t>padded(search.node.n), first = n, second = n
    cdef int32_t first_right = search.cut + 1
    cdef uint32_t distance, below = 0, above = UINT32_MAX
    for i in range(n):
        # The difference wraps round for the left rows, so the nearest of them is the greatest.
        distance = keys[i] - first_right
        below, above = max(below, distance), min(above, distance)
    for i in range(n):
        distance = keys[i] - first_right
        first = min(first, i | (n & -<int32_t>(distance != below)))
        second = min(second, i | (n & -<int32_t>(distance != above)))
    return Swap(search.node.rows[first], search.node.rows[second])


cdef apart_void record_levels(
    Growth* growth, const Branch* branch, Py_ssize_t middle
) noexcept nogil:
    """Store the lighter child's levels as the left set, so that all others go to the heavier."""
    cdef ColumnsView data = growth.splitter.data
    cdef Py_ssize_t i, node = branch.node, feature = growth.feature[node], code
    cdef bint is_right = branch.end - middle < middle - branch.start
    cdef Py_ssize_t first = middle if is_right else branch.start
    cdef Py_ssize_t last = branch.end if is_right else middle
    cdef uint32_t* members = growth.categories + growth.n_words
    cdef double mass = 0, value
    for i in range(first, last):  # the child with fewer rows is quicker to weigh
        mass += growth.samples[growth.rows[i]].mass
    mass = growth.mass[node] - mass if is_right else mass
    first, last = branch.start, middle
    if is_heavier(mass, growth.mass[node] - mass):
        first, last = middle, branch.end
        growth.left[node], growth.right[node] = growth.right[node], growth.left[node]
    memset(members, 0, SET_WORDS * sizeof(uint32_t))
    growth.missing_left[node] = False
    for i in range(first, last):
        value = value_at(&data, growth.rows[i], feature)
        code = <Py_ssize_t>value if 0 <= value < MAX_CODES else -1
        if code < 0:
            growth.missing_left[node] = True
        elif not members[1 + (code >> 5)] >> (code & 31) & 1:
            members[1 + (code >> 5)] |= 1U << (code & 31)
            members[0] = max(members[0], <uint32_t>(1 + (code >> 5)))
    growth.category_start[node] = growth.n_words
    growth.n_words += 1 + members[0]


cdef inline bint is_heavier(double mass, double other) noexcept nogil:
    return mass > other * (1 + 1e-12)


cdef inline void grow_nodes(Growth* growth, Py_ssize_t n_rows) noexcept nogil:
    cdef Splitter* splitter = &growth.splitter
    cdef Search* search = &splitter.search
    cdef NodeRows* held = &search.node
    cdef Py_ssize_t height = 1, node, child, middle, k, width = search.task.width
    cdef Branch branch
    cdef bint is_mixed
    growth.stack[0] = Branch(0, 0, n_rows, 0, 0)
    growth.n_nodes, growth.n_words = 1, 0
    while height:
        height -= 1
        branch = growth.stack[height]
        node = branch.node
        held.rows, held.n = growth.rows + branch.start, branch.end - branch.start
        is_mixed = load_node(held, &search.task, growth.samples, growth.values + node * width)
        growth.mass[node], growth.left[node] = held.mass, -1
        if not (
            is_mixed and held.n >= growth.min_split_rows and branch.depth < growth.max_depth
            and held.mass >= 2 * search.task.min_leaf_mass and choose_split(growth, &branch)
        ):
            continue
        if splitter.data.is_ranked:
            growth.neighbours[node] = find_neighbours(search)
        partition_rows(
            search.best.keys, search.cut, growth.rows + branch.start, held.n, growth.other_rows,
            &middle,
        )
        middle += branch.start
        if not branch.start < middle < branch.end:
            continue  # only if X changed under us
        child = growth.n_nodes
        growth.n_nodes += 2
        growth.left[node], growth.right[node] = child, child + 1
        growth.feature[node], growth.gain[node] = search.best.feature, search.gain
        growth.threshold[node], growth.category_start[node] = splitter.threshold, -1
        growth.missing_left[node] = (
            search.best.variant == MISSING_FIRST if search.best.has_missing else HEAVIER_SIDE
        )
        if splitter.data.is_category[search.best.feature]:
            record_levels(growth, &branch, middle)
        k = branch.n_constant
        growth.stack[height] = Branch(child + 1, middle, branch.end, branch.depth + 1, k)
        growth.stack[height + 1] = Branch(child, branch.start, middle, branch.depth + 1, k)
        height += 2


cdef avx2_void grow_nodes_avx2(Growth* growth, Py_ssize_t n_rows) noexcept nogil:
    grow_nodes(growth, n_rows)


cdef void finish_nodes(Growth* growth, double mass_unit, double target_unit) noexcept nogil:
    """Read the thresholds, all together so that their cache misses overlap, and restore units."""
    cdef const ColumnsView* data = &growth.splitter.data
    cdef Py_ssize_t node, row
    cdef double below, above, middle
    # Scores too small for a double keep their ratios, which is all that importances need.
    cdef double gain_unit = mass_unit * max(target_unit * target_unit, 1e-250)
    if target_unit != 1:
        for node in range(growth.n_nodes * growth.splitter.search.task.width):
            growth.values[node] *= target_unit
    for node in range(growth.n_nodes):
        if growth.left[node] < 0:
            continue
        growth.gain[node] *= gain_unit
        if growth.missing_left[node] == HEAVIER_SIDE:
            growth.missing_left[node] = is_heavier(
                growth.mass[growth.left[node]], growth.mass[growth.right[node]]
            )
        if data.is_ranked and growth.category_start[node] < 0:
            row = growth.neighbours[node].first
            row = row if growth.runs.by_rank == NULL else growth.runs.last_row[row]
            below = value_at(data, row, growth.feature[node])
            above = value_at(data, growth.neighbours[node].second, growth.feature[node])
            middle = below / 2 + above / 2
            growth.threshold[node] = (
                middle if below <= middle < above else below if above == above else INFINITY
            )


cdef void draw_bag(
    uint64_t* state, Py_ssize_t n_draws, int32_t* counts, Py_ssize_t n
) noexcept nogil:
    memset(counts, 0, n * sizeof(int32_t))
    for _ in range(n_draws):
        counts[draw_below(state, n)] += 1


def bag_counts(uint64_t seed, Py_ssize_t n_draws, int32_t[::1] out not None):
    """Fill `out` with how often the tree of this seed drew each row, or each group."""
    if out.shape[0] == 0 or not 0 < n_draws <= MAX_TRAINING_SIZE:
        raise ValueError(f"cannot draw {n_draws} of {out.shape[0]} rows")
    with nogil:
        draw_bag(&seed, n_draws, &out[0], out.shape[0])
