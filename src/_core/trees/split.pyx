# The best split of one feature: its ranks in the node become keys, in one or more orders.
# Uses support/sort, trees/rowwise, trees/ranks, trees/columns, trees/criterion, trees/cut,
#   trees/levels

from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint64_t

from bits cimport FEW_ITEMS
from growing cimport (
    BY_SORTING, MAX_WAITING, MISSING_FIRST, MISSING_LAST, SCALAR, Buckets, Candidate, ColumnsView,
    NodeRows, Presence, Search, Splitter,
)

cdef enum:
    BY_ROW_LIMIT = 2048  # a node with so few rows always reads its cells row by row


cdef inline Py_ssize_t find_entries(Splitter* splitter, Py_ssize_t feature) noexcept nogil:
    cdef const ColumnsView* data = &splitter.data
    cdef const NodeRows* node = &splitter.search.node
    cdef int64_t entry, first = data.starts[feature], last = data.starts[feature + 1]
    cdef const Presence* presence = data.presence[feature]
    cdef const int32_t* rows = node.rows
    cdef int32_t* positions = splitter.entry_positions
    cdef int64_t* entries = splitter.entries
    cdef Py_ssize_t position, count = 0
    if feature == splitter.found_feature:
        return splitter.n_found
    if last - first <= (2 if presence else 8) * node.n:
        for entry in range(first, last):
            position = splitter.position_of_row[data.entry_rows[entry]]
            entries[count], positions[count] = entry, <int32_t>position
            count += position >= 0
    else:
        for position in range(node.n):
            if presence:
                entry = look_up_entry(presence, rows[position])
            else:
                entry = find_entry(data, rows[position], feature)
            entries[count], positions[count] = entry, <int32_t>position
            count += entry >= 0
    splitter.found_feature, splitter.n_found = feature, count
    return count


cdef inline Py_ssize_t load_keys(Splitter* splitter, Candidate* candidate) noexcept nogil:
    """Fill the candidate's keys. Return how many variants the feature has: none, if constant."""
    cdef const ColumnsView* data = &splitter.data
    cdef const NodeRows* node = &splitter.search.node
    cdef Py_ssize_t i, feature = candidate.feature, variants = 1
    cdef int32_t extent[2]
    cdef size_t bit = feature * data.packing.bits
    if splitter.by_row:
        gather_ranks(
            data.packing, data.by_row + bit // 8, splitter.offsets, splitter.shifts, bit % 8, False,
            node.n, candidate.keys,
        )
    elif data.starts == NULL:
        gather_ranks(
            data.packing, column_cells(data, feature), splitter.offsets, splitter.shifts, 0, True,
            node.n, candidate.keys,
        )
    else:
        for i in range(node.n):
            candidate.keys[i] = 0
        for i in range(find_entries(splitter, feature)):
            candidate.keys[splitter.entry_positions[i]] = (
                (<const int32_t*>data.by_column)[splitter.entries[i]]
            )
        for i in range(node.n, padded(node.n)):
            candidate.keys[i] = candidate.keys[0]
    measure_bits[int32_t](candidate.keys, node.n, False, INT32_MAX, INT32_MIN, extent)
    candidate.low, candidate.high = extent[0], extent[1]
    candidate.has_missing = candidate.high == data.packing.missing and not data.is_category[feature]
    candidate.has_keys = True
    if candidate.low == candidate.high:
        return 0
    if candidate.has_missing:
        place_missing(node, candidate)
        return 2
    if data.is_category[feature]:
        variants = order_levels(&splitter.search, candidate)
    candidate.shift = bucket_shift(node, candidate.high - candidate.low)
    return variants


cdef inline void place_missing(const NodeRows* node, Candidate* candidate) noexcept nogil:
    """Gaps are often many, and all tie. In a bucket of their own they never need sorting."""
    cdef int32_t missing = candidate.high, low = candidate.low, high = low, place
    cdef int32_t* keys = candidate.keys
    cdef Py_ssize_t i, n = padded(node.n)
    for i in range(n):
        high = max(high, keys[i] if keys[i] != missing else INT32_MIN)
    candidate.shift = bucket_shift(node, high - low)
    candidate.high = low + ((((high - low) >> candidate.shift) + 1) << candidate.shift)
    if candidate.variant == MISSING_FIRST:
        lead_with_gaps(candidate)
    place = candidate.low if candidate.variant == MISSING_FIRST else candidate.high
    for i in range(n):
        keys[i] = keys[i] if keys[i] != missing else place


cdef inline void lead_with_gaps(Candidate* candidate) noexcept nogil:
    """The span of keys once the gaps' bucket has gone from last to first."""
    candidate.low -= 1 << candidate.shift
    candidate.high -= 1


cdef inline void settle_waiting(Splitter* splitter) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef Buckets* buckets
    cdef Py_ssize_t index
    for index in range(search.n_waiting):
        buckets = search.waiting + index
        if buckets.ceiling < worthwhile(search):
            continue
        if buckets.shift == 0:
            cut_at_edges(search, buckets)
        elif buckets.shift == BY_SORTING:
            cut_by_sorting(search, &buckets.candidate)
        else:
            if not (splitter.keeps_keys and buckets.candidate.has_keys):
                load_keys(splitter, &buckets.candidate)
            cut_inside(search, buckets)
    search.n_waiting = 0


cdef inline int32_t* free_keys(Splitter* splitter) noexcept nogil:
    """Room for one more candidate's keys, apart from those of the waiting and the best."""
    cdef const Search* search = &splitter.search
    cdef int32_t* keys = splitter.keys + search.n_waiting * padded(search.node.n)
    if not splitter.keeps_keys:
        return splitter.keys
    return keys if keys != search.best.keys else splitter.keys + MAX_WAITING * padded(search.node.n)


cdef bint cut_around_zero(Splitter* splitter, Py_ssize_t feature, Py_ssize_t count) noexcept nogil:
    """Cut a mostly absent column by sorting its entries alone. False if one is missing."""
    cdef Search* search = &splitter.search
    cdef const NodeRows* node = &search.node
    cdef const int32_t* ranks = <const int32_t*>splitter.data.by_column
    cdef Candidate candidate = Candidate(feature, 0, NULL, 0, 0, False, False, 0)
    cdef Py_ssize_t i, negatives = 0, rows_before
    cdef uint64_t* items = search.items
    cdef uint64_t first_positive
    cdef double gain
    for i in range(count):
        candidate.low = min(candidate.low, ranks[splitter.entries[i]])
        candidate.high = max(candidate.high, ranks[splitter.entries[i]])
        negatives += ranks[splitter.entries[i]] < 0
    if candidate.high == splitter.data.packing.missing:
        return False
    for i in range(count):
        items[i] = make_item(
            ranks[splitter.entries[i]] - candidate.low, splitter.entry_positions[i]
        )
    items = sort_items(items, search.scratch_items, count, candidate.high - candidate.low)
    first_positive, items[negatives] = items[negatives], make_item(-candidate.low, 0)
    clear_side(node, search.side)
    scan_items(search, &candidate, items, negatives, 0)
    if negatives < count:
        items[negatives], rows_before = first_positive, node.n - count + negatives
        clear_side(node, search.side)
        for i in range(negatives, count):
            add_row(node, search.side, item_position(items[i]))
        take_complement(node, search.side)
        gain = side_gain(node, &search.task, search.side)
        if is_better(search, gain) and leaves_enough(
            node, &search.task, rows_before, search.side[0]
        ):
            take_cut(search, &candidate, gain, -candidate.low)
        scan_items(search, &candidate, items + negatives, count - negatives - 1, rows_before)
    return True


cdef inline bint try_best_split(Splitter* splitter, Py_ssize_t feature) noexcept nogil:
    """Offer the feature's cuts to the search. False if it is constant in the node."""
    cdef Search* search = &splitter.search
    cdef Candidate candidate
    cdef Py_ssize_t count, n = search.node.n, variants = 1
    cdef bint may_be_perfect, shares_histogram = (
        n > FEW_ITEMS and search.node.scoring == SCALAR and not limits_leaves(&search.task)
    )
    if splitter.data.starts != NULL:
        count = find_entries(splitter, feature)
        if count == 0:
            return False
        if count < n and count <= max(n // 8, <Py_ssize_t>FEW_ITEMS):
            if search.n_waiting:
                settle_waiting(splitter)
                find_entries(splitter, feature)
            if cut_around_zero(splitter, feature, count):
                return True
    candidate.feature, candidate.variant = feature, 0
    while candidate.variant < variants:
        candidate.keys = free_keys(splitter)
        if candidate.variant == MISSING_FIRST and candidate.has_missing and shares_histogram:
            candidate.has_keys = False
            lead_with_gaps(&candidate)
        else:
            variants = load_keys(splitter, &candidate)
        if variants == 0:
            return False
        may_be_perfect = False
        if n > FEW_ITEMS:
            add_waiting(search, &candidate)
        elif search.is_estimated:
            may_be_perfect = add_estimate(search, &candidate)
        else:
            cut_by_sorting(search, &candidate)
        if may_be_perfect or search.n_waiting == MAX_WAITING:
            settle_waiting(splitter)
        candidate.variant += 1
    return True


cdef inline void load_best_keys(Splitter* splitter) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef Candidate* best = &search.best
    if not (splitter.keeps_keys and best.has_keys):
        best.keys = splitter.keys
        load_keys(splitter, best)
    if best.has_missing and best.variant == MISSING_FIRST and search.cut == best.low:
        # The missing alone on one side. Only on the right can a threshold say so.
        best.variant = MISSING_LAST
        load_keys(splitter, best)
        search.cut = best.high - 1
