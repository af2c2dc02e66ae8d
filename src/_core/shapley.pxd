# The types that the files in shapley/ share.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from nodes cimport TreeView

# One split of a tree, for one output. They are listed tree after tree, each before its children.
cdef struct Split:
    const TreeView* tree
    double threshold
    double left_share  # of the cover
    double earlier_share  # the product of the shares on the way here, at splits on this player
    double values[2]  # of the children that are leaves
    int32_t node
    int32_t column
    int32_t player
    int32_t output
    int32_t depth
    int32_t anchor  # the depth of the nearest earlier split on this player, or -1
    int32_t slot  # the player's place among the distinct ones on the path
    int32_t n_slots  # their number, down to here
    int32_t n_points  # of the quadrature that is exact for this tree
    uint8_t flags
    uint8_t side  # of its parent
    uint8_t anchor_side
    uint8_t leaves  # a bit for each side that is one

# Rows by strips of 64.
cdef struct Strips:
    double* values  # [strip, column, row]
    uint64_t* missing  # [strip, column]
    Py_ssize_t n_columns
    Py_ssize_t n_rows
    Py_ssize_t count

# Rows with the same mask are a class.
cdef struct Masks:
    Strips rows
    Py_ssize_t pitch  # the rows, up to whole strips
    uint32_t* words  # [32 slots, row]
    uint64_t* failing  # [depth, side, strip]
    const Split** path  # by depth
    int32_t* class_of  # by row
    int32_t* examples  # by class
    uint32_t* places  # by class, in the table
    int32_t* table  # classes, or -1
    int table_bits
