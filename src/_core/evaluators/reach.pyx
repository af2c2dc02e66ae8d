# Where shuffles can change a tree's answer, for a strip of 64 rows at once, a bit each.
#
# Let u(node) be the leaf that a row's own values reach from a node. A donor's leaf differs from
# u(root) by a telescoping sum: u(other child) - u(own child), at each split on the shuffled column
# that the donor reaches and leaves by the other side. So one pass down finds the rows that some
# donor could bring to each split, one pass up finds u, and only what is left is done row by row.
# Uses support/cpu, support/memory, evaluators/descend, evaluators/lanes, evaluators/strip_plan

from cython cimport floating
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from nodes cimport CATEGORICAL
from walking cimport Block, Changes, Reach, Strip, StripSplit, StripTree


cdef bint has_lone_columns(const Block* block, Py_ssize_t n_groups, Arena arena) except -1:
    """Whether no group has two columns."""
    cdef uint8_t* is_seen = <uint8_t*>arena.take_zeros(n_groups + 1, 1) - UNSHUFFLED
    cdef Py_ssize_t column
    for column in range(block.stride - 1):
        if is_seen[block.group_of[column]]:
            return False
        is_seen[block.group_of[column]] = block.group_of[column] != UNSHUFFLED
    return True


cdef int open_strips(
    Strip* strip, Arena arena, const Block* block, Py_ssize_t n_rows, StripPlan plan
) except -1:
    cdef Py_ssize_t n_columns = (n_rows + STRIP - 1) // STRIP * (block.stride - 1)
    cdef Py_ssize_t most_splits = plan.most_splits
    strip.columns = arena.take_zeros(n_columns, STRIP * (4 if plan.is_single else 8))
    strip.n_features, strip.is_single = block.stride - 1, plan.is_single
    strip.missing = <uint64_t*>arena.take(n_columns, 8)
    strip.reach = <Reach*>arena.take(ROOT + most_splits, sizeof(Reach))
    strip.codes = <uint8_t*>arena.take_zeros(ROOT + most_splits, STRIP)
    strip.changes = <Changes*>arena.take(most_splits + 1, sizeof(Changes))
    cdef int code
    for code in range(N_CODES):
        memset(strip.codes + code * STRIP, code, STRIP)
    return 0


cdef void load_strips(
    Strip* strip, const Block* block, Py_ssize_t count, floating* columns
) noexcept nogil:
    cdef Py_ssize_t n_features = block.stride - 1, row, column, place
    cdef double value
    cdef bint has_missing = False
    memset(strip.missing, 0, (count + STRIP - 1) // STRIP * n_features * 8)
    for row in range(count):
        for column in range(n_features):
            value = block.rows[row * block.stride + column]
            place = row // STRIP * n_features + column
            columns[place * STRIP + row % STRIP] = <floating>value
            strip.missing[place] |= <uint64_t>(value != value) << row % STRIP
            has_missing |= value != value
    strip.has_missing = has_missing


cdef uint64_t voting_rows(
    const unsigned char[:, :] voters, Py_ssize_t tree, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    """A bit for each row, of the strip from `first`, that is before `end` and takes this tree."""
    cdef Py_ssize_t count = min(<Py_ssize_t>STRIP, end - first), row
    cdef uint64_t rows = ~0ULL >> (STRIP - count)
    for row in range(0 if voters is None else count):
        rows ^= <uint64_t>(voters[tree, first + row] == 0) << row
    return rows


cdef inline void split_rows(
    const Strip* strip, const StripTree* plan, const floating* columns, int level
) noexcept nogil:
    cdef const StripSplit* split
    cdef Py_ssize_t i
    for i in range(plan.n_splits):
        split = plan.splits + i
        strip.reach[ROOT + i].right = strip_above(
            columns + <Py_ssize_t>split.column * STRIP, edge(split, 1, sizeof(floating) == 4), level
        )


cdef inline void route_missing(
    const Strip* strip, const StripTree* plan, const uint64_t* missing
) noexcept nogil:
    cdef const StripSplit* split
    cdef Py_ssize_t i
    for i in range(plan.n_splits):
        split = plan.splits + i
        strip.reach[ROOT + i].right |= missing[split.column] & <uint64_t>split.missing_right


cdef inline void split_by_sets(
    const Strip* strip, const StripTree* plan, const floating* columns
) noexcept nogil:
    cdef const StripSplit* split
    cdef Py_ssize_t i, row, node
    cdef const uint32_t* members
    cdef uint64_t left, known
    cdef int32_t code, limit
    cdef floating x
    for i in range(plan.n_splits):
        split = plan.splits + i
        node = split.node
        if split.is_chained and plan.chained.flags[node] & CATEGORICAL:
            members = plan.chained.categories + <Py_ssize_t>plan.chained.nodes[node].threshold
            left, known, limit = 0, 0, 32 * <int32_t>min(members[0], 1U << 25)
            for row in range(STRIP):
                x = columns[<Py_ssize_t>split.column * STRIP + row]
                code = <int32_t>x + 32 if 0 <= x < limit else 0  # word 0 is the count
                left |= <uint64_t>(members[code >> 5] >> (code & 31) & (code != 0)) << row
                known |= <uint64_t>(x == x) << row
            strip.reach[ROOT + i].right = known & ~left


cdef inline void reach_splits(const Strip* strip, const StripTree* plan) noexcept nogil:
    cdef Reach* reach = strip.reach
    cdef Reach* here = reach + ROOT
    cdef const Reach* parent
    cdef const StripSplit* split
    cdef Py_ssize_t i
    cdef uint64_t own, near, goes
    for i in range(plan.n_splits):
        split = plan.splits + i
        prefetch(plan.next_splits + i * sizeof(StripSplit))
        parent = reach + split.parent
        goes = parent.right ^ <uint64_t>split.is_left
        own, near = parent.own & goes, (parent.near & goes) | parent.forks
        here[i].own, here[i].near, here[i].strayed = own, near, parent.forks & ~own
        here[i].forks = own | (near & reach[split.anchor].strayed)


cdef inline Py_ssize_t list_changes(
    const Strip* strip, const StripTree* plan, int level
) noexcept nogil:
    """Find u everywhere, and count the splits whose children differ in it for a row that forks."""
    cdef Changes* changes = strip.changes
    cdef const StripSplit* split
    cdef Py_ssize_t place
    cdef uint64_t rows
    for place in range(ROOT + plan.n_splits - 1, ROOT - 1, -1):
        split = plan.splits + (place - ROOT)
        rows = strip.reach[place].forks & blend_bytes(
            strip.codes + place * STRIP, strip.codes + <Py_ssize_t>split.child[0] * STRIP,
            strip.codes + <Py_ssize_t>split.child[1] * STRIP, strip.reach[place].right, level,
        )
        changes[0] = Changes(rows, place)
        changes += rows != 0
    return changes - strip.changes


cdef inline void trace_strip(Strip* shared, const StripTree* plan, int level) noexcept nogil:
    cdef Strip strip = shared[0]  # local copies can stay in registers
    cdef StripTree tree = plan[0]
    cdef Py_ssize_t column = strip.first // STRIP * strip.n_features
    if strip.is_single:
        split_rows(&strip, &tree, <const float*>strip.columns + column * STRIP, level)
    else:
        split_rows(&strip, &tree, <const double*>strip.columns + column * STRIP, level)
    if tree.chained != NULL and tree.chained.categories != NULL:
        if strip.is_single:
            split_by_sets(&strip, &tree, <const float*>strip.columns + column * STRIP)
        else:
            split_by_sets(&strip, &tree, <const double*>strip.columns + column * STRIP)
    if strip.has_missing:
        route_missing(&strip, &tree, strip.missing + column)
    reach_splits(&strip, &tree)
    shared.n_changes = list_changes(&strip, &tree, level)


cdef baseline_void trace_baseline(Strip* strip, const StripTree* plan) noexcept nogil:
    trace_strip(strip, plan, BASELINE)


cdef avx2_void trace_avx2(Strip* strip, const StripTree* plan) noexcept nogil:
    trace_strip(strip, plan, AVX2)


cdef avx512_void trace_avx512(Strip* strip, const StripTree* plan) noexcept nogil:
    trace_strip(strip, plan, AVX512)


cdef inline void trace_reach(
    Strip* strip, const StripTree* plan, Py_ssize_t first, uint64_t rows, int level
) noexcept nogil:
    """Make both passes for some `rows` of the strip that starts at a block's row `first`."""
    strip.first = first
    strip.reach[ROOT - 1] = Reach(rows, rows, 0, rows, rows)  # stands for the root's parent
    if level == AVX512:
        trace_avx512(strip, plan)
    elif level == AVX2:
        trace_avx2(strip, plan)
    else:
        trace_baseline(strip, plan)
