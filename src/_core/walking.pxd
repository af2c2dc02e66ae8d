# The types that the files in evaluators/ share.

from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from nodes cimport TreeView

# Some donors of one row and group of columns, on their way down.
cdef struct Item:
    int32_t node
    int32_t group
    int32_t row
    uint32_t donors  # a lane mask, or in the exact walk the index of a span

cdef struct Queues:
    Item* moving
    Item* forking  # at a node that tests their group
    Item* arrived  # at a leaf
    Py_ssize_t n_moving
    Py_ssize_t n_forking
    Py_ssize_t n_arrived

cdef struct Block:
    double* rows  # as load_rows lays them out
    Py_ssize_t stride
    int32_t* group_of  # by column; UNSHUFFLED at index LEAF too

# A cell is one row of one group, at group * pitch + row; or likewise of one shuffled column.
cdef struct Walk:
    Block block
    Queues queues
    Py_ssize_t pitch
    Py_ssize_t n_groups
    Py_ssize_t n_slots  # shuffled columns
    Py_ssize_t n_outputs
    Py_ssize_t n_lanes
    Py_ssize_t padded  # n_lanes, up to whole vectors
    uint32_t all_lanes
    bint ordered
    bint single_precision
    bint last_only
    double shift
    int32_t* slot_of  # by column
    uint16_t* missing  # [cell of a slot]: the lanes that are NaN
    uint16_t* on_path  # [cell]: the lanes that haven't left the row's own path
    int32_t* own_leaf  # [row]
    double* own_sums  # [row, output]
    double* sums  # [cell, output, lane]: totals if `ordered`, else changes from own_sums

cdef enum Strategy:
    UNTRIED
    BY_STRIPS
    BY_ITEMS

# Of a column's values, side s receives those in (edges[s], edges[s + 1]]. The first is NaN where
# -inf is taken too. A chained split has only the middle one.
cdef union Edges:
    float singles[3]
    double doubles[3]

cdef struct StripSplit:
    Edges edges
    int32_t column
    int32_t node
    uint16_t parent
    uint16_t child[2]
    uint16_t takes_missing[2]  # ALL_LANES where NaN reaches a side
    uint16_t anchor  # the child, on the way here, of the nearest split on this group; or ROOT
    int8_t is_left  # -1 or 0
    int8_t missing_right  # likewise
    int8_t is_chained  # no interval says who gets here: by categories, or by two of a group

cdef struct StripTree:
    StripSplit* splits  # by place - ROOT, level by level
    Py_ssize_t n_splits
    const TreeView* chained  # the tree, if any of its splits is chained
    size_t next_splits  # the next tree's, to have in the cache by its turn
    int32_t* leaves  # by code
    double* values  # by code: the leaf's one value, on the grid
    Strategy strategy  # settled by the first thread to try a whole strip; it never changes a result

# The rows at one place.
cdef struct Reach:
    uint64_t own  # by their own values
    uint64_t near  # by those and other values of one column
    uint64_t strayed  # by other values of the parent's column
    uint64_t forks  # by other values of this split's column, or their own
    uint64_t right  # whose own values go right from here

# The rows for which a split is worth a look at the donors.
cdef struct Changes:
    uint64_t rows
    Py_ssize_t place

cdef struct Strip:
    void* columns  # [strip, column, row], in the precision of the data
    uint64_t* missing  # [strip, column]
    Reach* reach  # [place]
    uint8_t* codes  # [place, row]: the code of u
    Changes* changes
    Py_ssize_t n_changes
    Py_ssize_t n_features
    Py_ssize_t first
    bint is_single
    bint has_missing

# Side s of a planned split receives the levels from cuts[s] up to cuts[s + 1], and perhaps NaN's.
cdef struct StripCuts:
    int32_t cuts[3]
    int32_t missing_level  # or -1

# Sorts the jumps for free: jumps by level, and a two-tier bit set of the levels that have one.
cdef struct Sweep:
    double* jumps
    uint64_t* marks
    uint64_t* marked_words
    Py_ssize_t n_outputs
