# The state of a forked walk over one block of rows, and how leaves add up in it.
# Uses models/predict, evaluators/lanes

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from bits cimport lowest_bit, on_grid
from nodes cimport TreeView
from walking cimport Walk


cdef inline bint has_one_value(const Walk* walk, const TreeView* tree) noexcept nogil:
    return tree.width == 1 or walk.last_only


cdef inline void add_leaf(
    const Walk* walk, const TreeView* tree, Py_ssize_t leaf, double* sums, uint32_t lanes,
    double sign, int level,
) noexcept nogil:
    cdef double summary = tree.nodes[leaf].threshold
    cdef Py_ssize_t padded = walk.padded, k
    cdef const double* values
    if has_one_value(walk, tree):
        add_to_lanes(sums, padded, lanes, sign * on_grid(summary, walk.shift), level)
    elif tree.width > 2 and summary >= 0:
        add_to_lanes(sums + <Py_ssize_t>summary * padded, padded, lanes, sign, level)
    else:
        values = leaf_values(tree, leaf)
        for k in range(tree.width):
            add_to_lanes(
                sums + k * padded, padded, lanes, sign * on_grid(values[k], walk.shift), level
            )


cdef inline void add_own_leaves(
    const Walk* shared, const TreeView* tree, Py_ssize_t first, uint64_t rows, int level
) noexcept nogil:
    cdef Walk walk = shared[0]  # local copies can stay in registers
    cdef TreeView view = tree[0]
    cdef Py_ssize_t width = 1 if walk.last_only else view.width, row, leaf, k
    cdef const double* values
    cdef double* sums
    if walk.ordered:
        add_to_unmoved(&walk, &view, first, rows, width, level)
    while rows:
        row = first + lowest_bit(rows)
        rows &= rows - 1
        leaf = walk.own_leaf[row]
        sums = walk.own_sums + row * walk.n_outputs + view.output
        if width == 1 and not walk.ordered:
            sums[0] += on_grid(view.nodes[leaf].threshold, walk.shift)
            continue
        values = leaf_values(&view, leaf) if width > 1 else &view.nodes[leaf].threshold
        for k in range(width):
            sums[k] += on_grid(values[k], walk.shift)
            if walk.single_precision:
                sums[k] = <float>sums[k]


cdef inline void add_to_unmoved(
    const Walk* walk, const TreeView* tree, Py_ssize_t first, uint64_t rows, Py_ssize_t width,
    int level,
) noexcept nogil:
    """End a tree's turn in ordered totals: lanes that stayed on a row's path take its leaf."""
    cdef Py_ssize_t padded = walk.padded, size = walk.n_outputs * padded, count = 0
    cdef Py_ssize_t group, i, quad, lane
    cdef int32_t[STRIP] listed
    cdef double[STRIP] values
    cdef uint16_t* on_path
    cdef double* cells
    cdef double* sums
    while rows:
        listed[count] = <int32_t>first + lowest_bit(rows)
        values[count] = tree.nodes[walk.own_leaf[listed[count]]].threshold
        rows &= rows - 1
        count += 1
    for group in range(walk.n_groups):
        on_path = walk.on_path + group * walk.pitch
        cells = walk.sums + group * walk.pitch * size + tree.output * padded
        for i in range(count if width == 1 else 0):
            add_to_lanes(cells + listed[i] * size, padded, on_path[listed[i]], values[i], level)
        for i in range(count if width > 1 else 0):
            sums = cells + listed[i] * size
            add_leaf(walk, tree, walk.own_leaf[listed[i]], sums, on_path[listed[i]], 1, level)
        for i in range(count if walk.single_precision else 0):
            sums = cells + listed[i] * size
            for quad in range(width * padded // QUAD):
                for lane in range(QUAD):
                    sums[quad * QUAD + lane] = <float>sums[quad * QUAD + lane]
        for i in range(first, min(first + STRIP, walk.pitch)):
            on_path[i] = walk.all_lanes


cdef void start_sums(Walk* walk, const double* start, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t n_cells = walk.n_groups * walk.pitch, cell, k, lane
    for cell in range(count):
        for k in range(walk.n_outputs):
            walk.own_sums[cell * walk.n_outputs + k] = on_grid(start[k], walk.shift)
    if not walk.ordered:
        memset(walk.sums, 0, n_cells * walk.n_outputs * walk.padded * sizeof(double))
        return
    for cell in range(n_cells):
        for k in range(walk.n_outputs):
            for lane in range(walk.padded):
                walk.sums[(cell * walk.n_outputs + k) * walk.padded + lane] = start[k]


cdef inline void write_row(
    const Walk* walk, Py_ssize_t row, double divisor, double* own, double* out
) noexcept nogil:
    cdef Py_ssize_t n_outputs = walk.n_outputs, n_lanes = walk.n_lanes, group, k, lane
    cdef const double* sums
    cdef double offset
    for k in range(n_outputs):
        own[k] = walk.own_sums[row * n_outputs + k] / divisor
        offset = 0 if walk.ordered else walk.own_sums[row * n_outputs + k]
        for group in range(walk.n_groups):
            sums = walk.sums + ((group * walk.pitch + row) * n_outputs + k) * walk.padded
            for lane in range(n_lanes):
                out[(group * n_lanes + lane) * n_outputs + k] = offset + sums[lane]
    if divisor != 1:
        for k in range(walk.n_groups * n_lanes * n_outputs):
            out[k] /= divisor
