# The types that the files in trees/ share.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from bits cimport FEW_ITEMS

cdef struct Pair:
    double weight
    double moment

cdef struct Extent:
    double low
    double high

cdef struct Packing:
    uint32_t bits
    int32_t missing  # the rank of NaN, which has every bit set

# Which of 64 rows have an entry in a sparse column, and where the first of those is stored.
cdef struct Presence:
    uint64_t rows
    int64_t first

cdef struct ColumnsView:
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    const char* values  # dense, with the two strides; or a CSC matrix's data
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    bint is_double
    const int64_t* starts  # CSC, else NULL
    const int32_t* entry_rows
    Presence** presence  # by column; NULL for one with too few entries to repay the memory
    const uint8_t* is_category
    uint8_t* is_irregular  # by value: a category, or not all finite
    # What the search gathers: ranks, or for random splits values. A sparse zero has rank 0.
    char* by_column
    const char* by_row  # the same cells, or NULL
    Py_ssize_t column_size  # in bytes, as is the next
    Py_ssize_t row_size
    bint is_ranked
    Packing packing

cdef enum Scoring:
    SCALAR  # a side holds one sum of weighted residuals
    VECTOR  # one such sum per output
    GINI  # the mass of each class that the node has
    ENTROPY

cdef struct Sample:
    double mass
    double target  # a class, or the first output

cdef struct Task:
    Py_ssize_t width  # classes or outputs
    bint is_classes
    bint is_entropy
    bint has_whole_masses
    const double* targets  # rows by outputs
    const double* xlogx  # by whole mass; NULL where rows have weights
    Py_ssize_t min_leaf_rows
    double min_leaf_mass

cdef struct NodeRows:
    const int32_t* rows
    Py_ssize_t n
    Scoring scoring
    Py_ssize_t width
    double mass
    double impurity  # times mass, so also the most that a split can gain
    double gain_unit  # 2 for Gini as SCALAR, else 1
    double tolerance  # gains this close are ties
    double least_mass  # stands for a side whose mass was lost to rounding
    double* weight  # by position in the node, as are the next two
    double* moment  # weight times residual, `width` per row
    int32_t* label  # the class among those present; for SCALAR, whether the moment is negative
    double* total  # the side that has every row
    double* reach  # per output, 1 / the largest residual; for classes, their shares
    int32_t* class_slot
    double* terms  # scratch space for entropy

# A SCALAR node's rows in fixed point, where the mass and the largest residual are both 1.
cdef struct Rough:
    int32_t weight[FEW_ITEMS]
    int32_t moment[FEW_ITEMS]
    double gain_unit

cdef enum:
    MAX_BUCKETS = 1024
    TIED_COPIES = 4  # of a histogram
    BY_SORTING = -1  # in place of a shift
    MAX_WAITING = 16  # candidates that share a floor
    MISSING_LAST = 0  # the variants of a column of numbers with gaps
    MISSING_FIRST = 1

cdef struct Candidate:
    Py_ssize_t feature
    Py_ssize_t variant  # which ordering of missing values or categories
    int32_t* keys  # by position in the node
    int32_t low
    int32_t high
    bint has_missing
    bint has_keys  # whether `keys` is filled
    int shift  # from a key, less `low`, to its bucket

cdef struct Buckets:
    Candidate candidate
    int shift
    Py_ssize_t count
    double ceiling  # the largest bound
    double* edges  # the side before each bucket, and after the last
    double* bounds
    int32_t* rows_before  # only where leaves have limits

cdef struct Search:
    NodeRows node
    Task task
    Candidate best
    double gain
    int32_t cut  # keys up to this go left
    double floor
    Buckets waiting[MAX_WAITING]
    Py_ssize_t n_waiting
    Pair* pairs
    Rough rough
    bint is_estimated
    double* histogram
    double* side
    double* gains
    uint64_t* items
    uint64_t* scratch_items

cdef struct Splitter:
    Search search
    ColumnsView data
    bint by_row
    uint32_t* offsets  # of the node's rows among a column's cells: for ranks, in bytes
    uint32_t* shifts  # and in bits, where ranks are read by column
    uint64_t random_state
    int32_t* keys  # room for `key_room`; a big node's candidates take turns in it
    Py_ssize_t key_room
    bint keeps_keys
    # A sparse column's stored entries in the node.
    int32_t* position_of_row
    int32_t* entry_positions
    int64_t* entries
    Py_ssize_t found_feature  # whose entries those are, or -1
    Py_ssize_t n_found
    # Random splits.
    double* numbers
    double* best_numbers
    double* marks  # 1 for a row that goes right
    double threshold
    int64_t* whole_weight  # a SCALAR node's weights and moments in fixed point
    int64_t* whole_moment
    Pair units

cdef struct Runs:
    const uint64_t* by_rank  # every row as an item; NULL where runs aren't merged
    int32_t* last_row  # of the run that each row stands for

cdef struct Branch:
    Py_ssize_t node
    Py_ssize_t start
    Py_ssize_t end
    Py_ssize_t depth
    Py_ssize_t n_constant  # the first so many of `features` are constant in this node

cdef struct Swap:
    int32_t first
    int32_t second

cdef struct Growth:
    Splitter splitter
    Sample* samples  # by row
    Runs runs
    int32_t* rows
    int32_t* other_rows
    int32_t* features
    Swap* swaps
    Branch* stack
    const uint8_t* stop
    Py_ssize_t max_depth
    Py_ssize_t max_features
    Py_ssize_t min_split_rows
    double min_gain
    # The tree so far. `neighbours` are the rows on either side of a best split's threshold.
    Py_ssize_t n_nodes
    Py_ssize_t n_words
    int64_t* feature
    double* threshold
    int64_t* left
    int64_t* right
    double* values
    uint8_t* missing_left
    int64_t* category_start
    uint32_t* categories
    double* gain
    double* mass
    Swap* neighbours
