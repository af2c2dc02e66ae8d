# The best cut of a node's rows along integer keys: exact, at about the cost of a histogram.
#
# Keys are bucketed, and the best bucket edge of any candidate sets a floor. Only the buckets whose
# bound reaches that floor are sorted and scanned. Among ties, the first offered wins.
# Uses support/sort, trees/rowwise, trees/criterion, trees/entropy, trees/estimate

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from bits cimport FEW_ITEMS
from growing cimport (
    BY_SORTING, ENTROPY, MAX_BUCKETS, MISSING_FIRST, SCALAR, TIED_COPIES, VECTOR, Buckets,
    Candidate, NodeRows, Pair, Search,
)


cdef inline bint is_better(const Search* search, double gain) noexcept nogil:
    return gain > search.gain + search.node.tolerance


cdef inline void take_cut(
    Search* search, const Candidate* candidate, double gain, uint32_t offset
) noexcept nogil:
    search.best, search.gain, search.cut = candidate[0], gain, candidate.low + <int32_t>offset
    search.floor = max(search.floor, gain)


cdef inline void scan_items(
    Search* search, const Candidate* candidate, const uint64_t* items, Py_ssize_t count,
    Py_ssize_t rows_before,
) noexcept nogil:
    """Try a cut after each key, adding rows to `search.side`. items[count] has the next key."""
    cdef const NodeRows* node = &search.node
    cdef double* gains = search.gains
    cdef double* side = search.side
    cdef double top = -1, gain, side_mass = side[0], excess = side[1]
    cdef double mass = node.mass, least_mass = node.least_mass
    cdef Py_ssize_t j, position
    cdef double[2] penalty = [0, 1e300]
    if node.scoring == SCALAR and not limits_leaves(&search.task):
        for j in range(count):
            position = item_position(items[j])
            side_mass += node.weight[position]
            excess += node.moment[position]
            gain = squared_gain(excess * excess, side_mass, mass, least_mass)
            gain -= penalty[item_key(items[j] ^ items[j + 1]) == 0]
            gains[j] = gain
            top = max(top, gain)
    elif node.scoring == ENTROPY or has_exact_squares(node, &search.task):
        if node.scoring == ENTROPY:
            entropy_along(node, &search.task, side, items, count, gains)
        else:
            gini_along(node, side, items, count, gains)
        for j in range(count if limits_leaves(&search.task) else 0):
            side_mass += node.weight[item_position(items[j])]
            if not leaves_enough(node, &search.task, rows_before + j + 1, side_mass):
                gains[j] = -1e300
        for j in range(count):
            gains[j] -= penalty[item_key(items[j] ^ items[j + 1]) == 0]
            top = max(top, gains[j])
    else:
        for j in range(count):
            add_row(node, side, item_position(items[j]))
            gains[j] = -1e300
            if item_key(items[j] ^ items[j + 1]) and leaves_enough(
                node, &search.task, rows_before + j + 1, side[0]
            ):
                gains[j] = side_gain(node, &search.task, side)
                top = max(top, gains[j])
    if is_better(search, top):
        j = 0
        while not gains[j] >= top - node.tolerance:
            j += 1
        take_cut(search, candidate, top, item_key(items[j]))


cdef inline void cut_by_sorting(Search* search, const Candidate* candidate) noexcept nogil:
    cdef Py_ssize_t i, n = search.node.n
    cdef uint64_t* items = search.items
    cdef const int32_t* keys = candidate.keys
    cdef int32_t low = candidate.low
    for i in range(n):
        items[i] = make_item(keys[i] - low, i)
    items = sort_items(items, search.scratch_items, n, candidate.high - low)
    clear_side(&search.node, search.side)
    scan_items(search, candidate, items, n - 1, 0)


cdef inline void open_search(Search* search) noexcept nogil:
    """Lay a SCALAR node's rows out as its candidates will read them."""
    cdef NodeRows node = search.node
    cdef Pair* pairs = search.pairs
    cdef Py_ssize_t i
    search.is_estimated = False
    if node.scoring != SCALAR:
        return
    if node.n > FEW_ITEMS:
        for i in range(padded(node.n)):
            pairs[i] = Pair(node.weight[i], node.moment[i])
            node.label[i] = node.moment[i] < 0
    elif node.n > 2 and not limits_leaves(&search.task):
        search.is_estimated = make_rough(&search.rough, &node)


cdef inline bint add_estimate(Search* search, const Candidate* candidate) noexcept nogil:
    """Bracket a small node's best gain. True if that may be all there is to gain."""
    cdef Buckets* buckets = search.waiting + search.n_waiting
    cdef double margin = search.node.impurity * (1.0 / ROUGHNESS)
    cdef double gain = estimate_gain(&search.rough, candidate.keys, search.node.n)
    search.n_waiting += 1
    buckets.candidate, buckets.shift, buckets.ceiling = candidate[0], BY_SORTING, gain + margin
    search.floor = max(search.floor, gain - margin)
    return buckets.ceiling >= search.node.impurity


cdef inline int bucket_shift(const NodeRows* node, uint32_t span) noexcept nogil:
    if node.n <= FEW_ITEMS or (
        span < MAX_BUCKETS - 1 and span * (1 if span < 256 else 4 * node.width) <= node.n
    ):
        return 0  # few enough keys for a bucket each, and so nothing to sort
    cdef int bits = min(8, (bit_length(<uint32_t>(node.n // node.width)) + 4) // 2 + (node.n > 500))
    return max(0, bit_length(span) - bits)


cdef inline void add_waiting(Search* search, const Candidate* candidate) noexcept nogil:
    """Bucket a candidate's keys, and raise the floor to its best edge. One without keys is the
    last one offered, with its gaps moved to the front."""
    cdef const NodeRows* node = &search.node
    cdef Buckets* buckets = search.waiting + search.n_waiting
    cdef Py_ssize_t i, b, stride = 1 + node.width
    search.n_waiting += 1
    buckets.candidate, buckets.shift = candidate[0], candidate.shift
    buckets.count = (<uint32_t>(candidate.high - candidate.low) >> buckets.shift) + 1
    if node.scoring == SCALAR:
        bucket_scalars(search, buckets)
    elif node.scoring == VECTOR:
        bucket_outputs(search, buckets)
    elif node.width == 2:
        bucket_classes(search, buckets, 2)
    else:
        bucket_classes(search, buckets, node.width)
    if limits_leaves(&search.task):
        memset(buckets.rows_before, 0, (buckets.count + 1) * sizeof(int32_t))
        for i in range(node.n):
            buckets.rows_before[1 + ((candidate.keys[i] - candidate.low) >> buckets.shift)] += 1
        for b in range(1, buckets.count):
            buckets.rows_before[b] += buckets.rows_before[b - 1]
            if not leaves_enough(
                node, &search.task, buckets.rows_before[b], buckets.edges[b * stride]
            ):
                search.gains[b - 1] = -1
    cdef double top = -1, ceiling = -1
    search.gains[buckets.count - 1] = -1
    if candidate.has_missing:  # the cut that leaves gaps alone is found where they come last
        buckets.bounds[0 if candidate.variant == MISSING_FIRST else buckets.count - 1] = -1
    if buckets.shift == 0:
        memcpy(buckets.bounds, search.gains, buckets.count * sizeof(double))
    for b in range(buckets.count):
        top = max(top, search.gains[b])
        ceiling = max(ceiling, buckets.bounds[b])
    buckets.ceiling = ceiling
    search.floor = max(search.floor, top)


cdef inline uint32_t* find_slots(
    Search* search, const Buckets* buckets, uint32_t stride
) noexcept nogil:
    """Each row's place in a histogram that has a cell per label in each bucket."""
    cdef const int32_t* keys = buckets.candidate.keys
    cdef const int32_t* label = search.node.label
    cdef uint32_t* slots = <uint32_t*>search.items
    cdef int32_t low = buckets.candidate.low
    cdef int shift = buckets.shift
    cdef Py_ssize_t i
    for i in range(padded(search.node.n)):
        slots[i] = stride * (<uint32_t>(keys[i] - low) >> shift) + label[i]
    return slots


cdef inline void fill_histogram(Search* search, const Buckets* buckets) noexcept nogil:
    # Each bucket sums mass and moment twice: for residuals above zero, and below.
    cdef Pair* cells = <Pair*>search.histogram
    cdef Py_ssize_t b, n = search.node.n, copy, copies = 1, size = 2 * buckets.count
    cdef uint32_t* slots = find_slots(search, buckets, 2)
    if TIED_COPIES * <Py_ssize_t>(buckets.candidate.high - buckets.candidate.low) < n or (
        buckets.candidate.has_missing and 2 * TIED_COPIES * size < n
    ):
        # With this many ties, one addition would often wait for the last, so rows take turns.
        copies = TIED_COPIES
        for b in range(padded(n)):
            slots[b] += (<uint32_t>b % TIED_COPIES) * <uint32_t>size
    memset(cells, 0, copies * size * sizeof(Pair))
    add_pairs(cells, slots, search.pairs, n)
    for copy in range(1, copies):
        for b in range(size):
            cells[b].weight += cells[copy * size + b].weight
            cells[b].moment += cells[copy * size + b].moment


cdef inline void bucket_scalars(Search* search, Buckets* buckets) noexcept nogil:
    cdef NodeRows node = search.node
    cdef Pair* cells = <Pair*>search.histogram
    cdef double* edges = buckets.edges
    cdef double* bounds = buckets.bounds
    cdef double* gains = search.gains
    cdef double side_mass = 0, excess = 0, reach = node.reach[0]
    cdef Py_ssize_t b, count = buckets.count
    if buckets.candidate.has_keys:
        fill_histogram(search, buckets)
    else:
        memmove(cells + 2, cells, 2 * count * sizeof(Pair))
        memcpy(cells, cells + 2 * count, 2 * sizeof(Pair))
    edges[0] = edges[1] = 0
    for b in range(count):
        bounds[b] = max(excess + cells[0].moment, -(excess + cells[1].moment))
        side_mass += cells[0].weight + cells[1].weight
        excess += cells[0].moment + cells[1].moment
        edges[2 * b + 2], edges[2 * b + 3] = side_mass, excess
        cells += 2
    for b in range(count):
        side_mass, excess = edges[2 * b + 2], edges[2 * b + 3]
        gains[b] = squared_gain(excess * excess, side_mass, node.mass, node.least_mass)
        bounds[b] = squared_bound(&node, bounds[b], reach, edges[2 * b], side_mass)


cdef inline void bucket_classes(Search* search, Buckets* buckets, Py_ssize_t width) noexcept nogil:
    # The node's width comes as an argument, so that a constant one unrolls the loops.
    cdef const NodeRows* node = &search.node
    cdef double* cells = search.histogram
    cdef double* edges = buckets.edges
    cdef double running
    cdef Py_ssize_t b, k, stride = 1 + width, count = buckets.count
    memset(cells, 0, count * width * sizeof(double))
    add_weights(cells, find_slots(search, buckets, <uint32_t>width), node.weight, node.n)
    for b in range(count + 1):
        edges[b * stride] = 0
    for k in range(width):
        edges[1 + k] = running = 0
        for b in range(count):
            running += cells[b * width + k]
            edges[(b + 1) * stride + 1 + k] = running
            edges[(b + 1) * stride] += running
    if node.scoring == ENTROPY:
        entropy_of_buckets(
            node, &search.task, edges, count, stride, search.gains,
            buckets.bounds if buckets.shift else NULL,
        )
    else:
        score_buckets(search, buckets)


cdef apart_void bucket_outputs(Search* search, Buckets* buckets) noexcept nogil:
    cdef const NodeRows* node = &search.node
    cdef Py_ssize_t i, b, k, width = node.width, stride = 1 + width
    cdef double* sums = buckets.edges + stride
    cdef double* spread = search.histogram
    memset(buckets.edges, 0, (buckets.count + 1) * stride * sizeof(double))
    memset(spread, 0, buckets.count * width * sizeof(double))
    for i in range(node.n):
        b = (buckets.candidate.keys[i] - buckets.candidate.low) >> buckets.shift
        add_row(node, sums + b * stride, i)
        for k in range(width):
            spread[b * width + k] += fabs(node.moment[i * width + k])
    for i in range(buckets.count * stride):
        sums[i] += buckets.edges[i]
    score_buckets(search, buckets)


cdef inline void score_buckets(Search* search, Buckets* buckets) noexcept nogil:
    cdef const NodeRows* node = &search.node
    cdef Py_ssize_t b, stride = 1 + node.width
    cdef const double* before
    for b in range(buckets.count):
        before = buckets.edges + b * stride
        search.gains[b] = side_gain(node, &search.task, before + stride)
        if buckets.shift:
            buckets.bounds[b] = bucket_bound(
                node, before, before + stride, search.histogram + b * node.width
            )


cdef inline double worthwhile(const Search* search) noexcept nogil:
    """The least bound that might hold the best cut, with room for its own rounding."""
    return max(search.floor * (1 - 1e-9) - 4 * search.node.tolerance, -0.5)


cdef inline void cut_at_edges(Search* search, const Buckets* buckets) noexcept nogil:
    cdef Py_ssize_t b = 0
    if is_better(search, buckets.ceiling):
        while not buckets.bounds[b] >= buckets.ceiling - search.node.tolerance:
            b += 1
        take_cut(search, &buckets.candidate, buckets.ceiling, b)


cdef inline void cut_inside(Search* search, const Buckets* buckets) noexcept nogil:
    """Sort and scan the buckets that might hold the best cut."""
    cdef const Candidate* candidate = &buckets.candidate
    cdef uint8_t is_open[MAX_BUCKETS]
    cdef uint64_t* items = search.items
    cdef double needed = worthwhile(search)
    cdef Py_ssize_t i, b, end, count, stride = 1 + search.node.width
    cdef uint32_t span = candidate.high - candidate.low
    cdef int shift = buckets.shift
    for b in range(buckets.count):
        is_open[b] = buckets.bounds[b] >= needed
    select_items(candidate.keys, search.node.n, candidate.low, shift, is_open, items, &count)
    items = sort_items(items, search.scratch_items, count, span)
    items[count] = make_item(span, 0)
    i = 0
    while i < count:
        b, end = item_key(items[i]) >> shift, i + 1
        # One scan runs on through neighbouring buckets.
        while end < count and (
            (item_key(items[end]) >> shift) - (item_key(items[end - 1]) >> shift) <= 1
        ):
            end += 1
        memcpy(search.side, buckets.edges + b * stride, stride * sizeof(double))
        scan_items(search, candidate, items + i, end - i, buckets.rows_before[b])
        i = end
