# The random split of one feature: a threshold drawn between its least and greatest value.
# Uses support/random, trees/rowwise, trees/columns, trees/criterion, trees/cut, trees/split

from cython cimport floating
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t

from bits cimport round_down
from growing cimport GINI, SCALAR, Candidate, ColumnsView, Extent, NodeRows, Pair, Search, Splitter


cdef inline double draw_threshold(uint64_t* state, Extent extent) noexcept nogil:
    cdef double fraction = draw_fraction(state)
    cdef double threshold = extent.low * (1 - fraction) + extent.high * fraction
    return threshold if extent.low <= threshold < extent.high else extent.low


cdef inline double power_above(double value) noexcept nogil:
    """The least power of two that is above a positive value."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    bits = ((bits >> 52) + 1) << 52
    memcpy(&value, &bits, 8)
    return value


cdef inline void open_random_search(Splitter* splitter) noexcept nogil:
    """Put a SCALAR node's rows in fixed point, for sum_above."""
    cdef NodeRows node = splitter.search.node
    cdef int64_t* weight = splitter.whole_weight
    cdef int64_t* moment = splitter.whole_moment
    cdef Py_ssize_t i
    if node.scoring != SCALAR:
        return
    # By Cauchy and Schwarz, the moments' sizes add up to at most the root of mass times impurity.
    splitter.units = Pair(
        power_above(node.mass) * 2.0 ** -51,
        power_above(sqrt(node.mass) * sqrt(node.impurity)) * 2.0 ** -51,
    )
    cdef double per_weight = 1 / splitter.units.weight, per_moment = 1 / splitter.units.moment
    for i in range(padded(node.n)):
        weight[i] = nearest_whole(node.weight[i] * per_weight)
        moment[i] = nearest_whole(node.moment[i] * per_moment)


cdef inline const char* value_cells(const Splitter* splitter, Py_ssize_t feature) noexcept nogil:
    if splitter.by_row:
        return splitter.data.by_row + feature * (8 if splitter.data.is_double else 4)
    return column_cells(&splitter.data, feature)


cdef void load_numbers(Splitter* splitter, Py_ssize_t feature, double* out) noexcept nogil:
    """Fill `out` with the node's values, whatever the column's storage."""
    cdef const ColumnsView* data = &splitter.data
    cdef Py_ssize_t i, n = splitter.search.node.n
    cdef const char* cells
    if data.starts != NULL:
        for i in range(n):
            out[i] = 0
        for i in range(find_entries(splitter, feature)):
            out[splitter.entry_positions[i]] = entry_value(splitter, i)
        for i in range(n, padded(n)):
            out[i] = out[0]
        return
    cells = value_cells(splitter, feature)
    if data.is_double:
        gather_cells(<const double*>cells, splitter.offsets, n, out)
    else:
        gather_cells(<const float*>cells, splitter.offsets, n, out)


cdef inline double entry_value(const Splitter* splitter, Py_ssize_t index) noexcept nogil:
    return number_at(&splitter.data, splitter.entries[index] * splitter.data.row_stride)


cdef inline double gain_above(
    Splitter* splitter, const floating* numbers, double threshold
) noexcept nogil:
    """The gain of parting the rows above the threshold from the rest, or -1 if leaves forbid it."""
    cdef Search* search = &splitter.search
    cdef floating limit = round_down(threshold) if floating is float else threshold
    cdef const NodeRows* node = &search.node
    cdef Py_ssize_t i, count = 0
    cdef int32_t* above = <int32_t*>search.items
    cdef Pair side
    if node.scoring == SCALAR:
        side = sum_above(numbers, limit, splitter.whole_weight, splitter.whole_moment, node.n)
        side = Pair(side.weight * splitter.units.weight, side.moment * splitter.units.moment)
        if limits_leaves(&search.task):
            for i in range(node.n):
                count += numbers[i] > limit
            if not leaves_enough(node, &search.task, count, side.weight):
                return -1
        return squared_gain(side.moment * side.moment, side.weight, node.mass, node.least_mass)
    for i in range(node.n):
        above[count] = <int32_t>i
        count += numbers[i] > limit
    return gain_of_rows(search, above, count)


cdef inline double gain_of_rows(
    Search* search, const int32_t* positions, Py_ssize_t count
) noexcept nogil:
    cdef const NodeRows* node = &search.node
    cdef Py_ssize_t i
    cdef double mass = 0
    clear_side(node, search.side)
    if node.scoring >= GINI:
        for i in range(count):
            search.side[1 + node.label[positions[i]]] += node.weight[positions[i]]
            mass += node.weight[positions[i]]  # in a register, unlike add_row's
        search.side[0] = mass
    else:
        for i in range(count):
            add_row(node, search.side, positions[i])
    if not leaves_enough(node, &search.task, count, search.side[0]):
        return -1
    return side_gain(node, &search.task, search.side)


cdef inline void offer_threshold(
    Splitter* splitter, Py_ssize_t feature, double threshold, double gain, bint has_missing,
    Py_ssize_t variant,
) noexcept nogil:
    cdef Search* search = &splitter.search
    if is_better(search, gain):
        search.best = Candidate(feature, variant, NULL, 0, 1, has_missing, False, 0)
        search.gain, splitter.threshold = gain, threshold
        splitter.numbers, splitter.best_numbers = splitter.best_numbers, splitter.numbers


cdef inline bint try_random_split(Splitter* splitter, Py_ssize_t feature) noexcept nogil:
    """Offer one split of the feature to the search. False if it is constant in the node."""
    if splitter.data.is_irregular[feature]:
        return try_irregular(splitter, feature)
    if splitter.data.starts != NULL:
        return try_entries(splitter, feature)
    if splitter.data.is_double:
        return try_dense(splitter, feature, splitter.numbers)
    return try_dense(splitter, feature, <float*>splitter.numbers)


cdef inline bint try_dense(
    Splitter* splitter, Py_ssize_t feature, floating* numbers
) noexcept nogil:
    cdef const char* cells = value_cells(splitter, feature)
    cdef double threshold, gain
    gather_cells(<const floating*>cells, splitter.offsets, splitter.search.node.n, numbers)
    cdef Extent extent = measure_numbers(numbers, splitter.search.node.n)
    if not extent.low < extent.high:
        return False
    threshold = draw_threshold(&splitter.random_state, extent)
    gain = gain_above(splitter, numbers, threshold)
    offer_threshold(splitter, feature, threshold, gain, False, MISSING_LAST)
    return True


cdef bint try_entries(Splitter* splitter, Py_ssize_t feature) noexcept nogil:
    """A sparse column, of which only the side without the zeros is summed."""
    cdef Py_ssize_t i, apart = 0, count = find_entries(splitter, feature)
    cdef Extent extent = Extent(0, 0)
    cdef double threshold, gain
    if count == splitter.search.node.n:
        extent = Extent(INFINITY, -INFINITY)
    for i in range(count):
        extent.low = min(extent.low, entry_value(splitter, i))
        extent.high = max(extent.high, entry_value(splitter, i))
    if not extent.low < extent.high:
        return False
    threshold = draw_threshold(&splitter.random_state, extent)
    for i in range(count):
        splitter.entry_positions[apart] = splitter.entry_positions[i]
        apart += (entry_value(splitter, i) > threshold) != (0 > threshold)
    splitter.found_feature = -1  # since its positions are overwritten
    gain = gain_of_rows(&splitter.search, splitter.entry_positions, apart)
    offer_threshold(splitter, feature, threshold, gain, False, MISSING_LAST)
    return True


cdef inline void shuffle_levels(double* codes, Py_ssize_t n, uint32_t salt) noexcept nogil:
    """Put levels in a random order, so that a threshold parts a random set from the others."""
    cdef Py_ssize_t i
    cdef uint32_t bits
    for i in range(padded(n)):
        # A gap is a level too. MurmurHash3's last step keeps distinct levels distinct.
        bits = <int32_t>(codes[i] if (0 <= codes[i]) & (codes[i] < MAX_CODES) else MAX_CODES)
        bits = salt + bits * 0x9E3779B9U
        bits = (bits ^ bits >> 16) * 0x85EBCA6BU
        bits = (bits ^ bits >> 13) * 0xC2B2AE35U
        codes[i] = <int32_t>(bits ^ bits >> 16)


cdef bint try_irregular(Splitter* splitter, Py_ssize_t feature) noexcept nogil:
    """A column with categories, gaps or infinities."""
    cdef Search* search = &splitter.search
    cdef double* numbers = splitter.numbers
    cdef double* goes_right = splitter.marks
    cdef Py_ssize_t i, n = search.node.n, n_missing = 0
    cdef double threshold, gain, gain_right
    load_numbers(splitter, feature, numbers)
    if splitter.data.is_category[feature]:
        shuffle_levels(numbers, n, <uint32_t>scramble(splitter.random_state + 1))
    for i in range(n):
        n_missing += numbers[i] != numbers[i]
    cdef Extent whole = measure_within(numbers, n, INFINITY), finite = whole
    if whole.low == -INFINITY or whole.high == INFINITY:
        finite = measure_within(numbers, n, DBL_MAX)
    if whole.low < whole.high:
        threshold = draw_threshold(
            &splitter.random_state, finite if finite.low < finite.high else whole
        )
        gain = gain_above(splitter, numbers, threshold)
    elif 0 < n_missing < n:
        threshold, gain = INFINITY, -1
    else:
        return False
    if n_missing:
        for i in range(padded(n)):
            goes_right[i] = 0 if numbers[i] <= threshold else 1
        gain_right = gain_above(splitter, goes_right, 0)
        if gain_right >= gain - search.node.tolerance:
            offer_threshold(splitter, feature, threshold, gain_right, True, MISSING_LAST)
            return True
    offer_threshold(splitter, feature, threshold, gain, n_missing > 0, MISSING_FIRST)
    return True


cdef inline void load_random_keys(Splitter* splitter) noexcept nogil:
    """Key the rows of the best split: 0 for left, and 1 for right."""
    cdef Candidate* best = &splitter.search.best
    cdef double* numbers = splitter.best_numbers
    cdef int32_t* keys = splitter.keys
    cdef double threshold = splitter.threshold
    cdef Py_ssize_t i, n = padded(splitter.search.node.n)
    cdef bint is_regular = not splitter.data.is_irregular[best.feature]
    cdef float limit = round_down(threshold)
    if is_regular and splitter.data.starts != NULL:
        load_numbers(splitter, best.feature, numbers)
    if is_regular and splitter.data.starts == NULL and not splitter.data.is_double:
        for i in range(n):
            keys[i] = (<float*>numbers)[i] > limit
    elif best.variant == MISSING_LAST:
        for i in range(n):
            keys[i] = not numbers[i] <= threshold
    else:
        for i in range(n):
            keys[i] = numbers[i] > threshold
    best.keys, splitter.search.cut = keys, 0
