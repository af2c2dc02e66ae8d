# For each row, the players on a tree's path whose splits it fails, as the bits of a mask.
# Uses support/memory, support/sort, evaluators/lanes, shapley/splits

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from shapley cimport Masks, Split, Strips

cdef uint32_t BYTE_LANES[256][8]
BYTE_LANES = [[0xFFFFFFFF * (bits >> lane & 1) for lane in range(8)] for bits in range(256)]


cdef Masks open_masks(ShapleyTrees trees, Strips rows, Arena arena) except *:
    cdef Masks masks
    cdef Py_ssize_t n_depths = trees.most_depth + 1
    masks.rows, masks.pitch = rows, rows.count * STRIP
    masks.words = <uint32_t*>arena.take_zeros(trees.most_slots // 32 + 1, 4 * masks.pitch)
    masks.failing = <uint64_t*>arena.take(3 * n_depths, 8 * rows.count)
    masks.path = <const Split**>arena.take(n_depths, sizeof(Split*))
    masks.class_of = <int32_t*>arena.take(masks.pitch, 4)
    masks.examples = <int32_t*>arena.take(masks.pitch, 4)
    masks.places = <uint32_t*>arena.take(masks.pitch, 4)
    masks.table_bits = max(12, bit_length(<uint32_t>masks.pitch) + 2)
    masks.table = <int32_t*>arena.take(<Py_ssize_t>1 << masks.table_bits, 4)
    memset(masks.table, -1, <size_t>4 << masks.table_bits)
    return masks


cdef inline uint64_t* failing(
    const Masks* masks, Py_ssize_t depth, Py_ssize_t side
) noexcept nogil:
    """By strip, the rows that fail the split's player on one side of it; for side 2, before it."""
    return masks.failing + (3 * depth + side) * masks.rows.count


cdef inline void take_side(Masks* masks, const Split* split, Py_ssize_t side) noexcept nogil:
    cdef const uint64_t* strips = failing(masks, split.depth, side)
    cdef uint32_t* words = masks.words + split.slot // 32 * masks.pitch
    cdef uint32_t bit = 1U << split.slot % 32
    cdef uint32_t found[8]
    cdef Py_ssize_t byte, i
    cdef const uint32_t* lanes
    if masks.rows.n_rows == 1:
        words[0] = (words[0] & ~bit) | (<uint32_t>-(strips[0] & 1) & bit)
        return
    for byte in range((masks.rows.n_rows + 7) // 8):
        lanes = BYTE_LANES[strips[byte >> 3] >> 8 * (byte & 7) & 255]
        for i in range(8):
            found[i] = (words[i] & ~bit) | (lanes[i] & bit)
        for i in range(8):
            words[i] = found[i]
        words += 8


cdef inline void reach_split(Masks* masks, const Split* split, int level) noexcept nogil:
    cdef Py_ssize_t strip, count = min(masks.rows.n_rows, <Py_ssize_t>STRIP)
    cdef uint64_t right, before = 0
    masks.path[split.depth] = split
    if split.depth:
        take_side(masks, masks.path[split.depth - 1], split.side)
    for strip in range(masks.rows.count):
        right = rows_going_right(split, &masks.rows, strip, 0, count, level)
        if split.anchor >= 0:
            before = failing(masks, split.anchor, split.anchor_side)[strip]
        failing(masks, split.depth, 0)[strip] = before | right
        failing(masks, split.depth, 1)[strip] = before | ~right
        failing(masks, split.depth, 2)[strip] = before


cdef inline uint32_t slots_from(
    const uint32_t* words, Py_ssize_t pitch, Py_ssize_t slot
) noexcept nogil:
    return words[(slot >> 5) * pitch] >> (slot & 31)


cdef inline Py_ssize_t find_classes(Masks* shared, Py_ssize_t n_slots) noexcept nogil:
    """Number the distinct masks, each with a row as its example, and return how many there are."""
    cdef Masks masks = shared[0]  # local copies can stay in registers
    cdef Py_ssize_t row, word, n_words = (n_slots + 31) // 32, n_classes = 0
    cdef uint32_t place, differs, last = (1U << masks.table_bits) - 1
    cdef int32_t found
    if masks.rows.n_rows == 1:
        masks.class_of[0] = masks.examples[0] = 0
        return 1
    for row in range(masks.rows.n_rows):
        place = masks.words[row]
        if n_slots > masks.table_bits:
            for word in range(1, n_words):
                place = place * 0x9E3779B1U + masks.words[word * masks.pitch + row]
            place = (place * 0x9E3779B1U) >> (32 - masks.table_bits)
            while masks.table[place] >= 0:
                differs, found = 0, masks.examples[masks.table[place]]
                for word in range(n_words):
                    differs |= (
                        masks.words[word * masks.pitch + row]
                        ^ masks.words[word * masks.pitch + found]
                    )
                if not differs:
                    break
                place = (place + 1) & last
        found = masks.table[place]
        if found < 0:
            masks.table[place] = found = <int32_t>n_classes
            masks.examples[found], masks.places[found] = <int32_t>row, place
            n_classes += 1
        masks.class_of[row] = found
    for row in range(n_classes):
        masks.table[masks.places[row]] = -1
    return n_classes
