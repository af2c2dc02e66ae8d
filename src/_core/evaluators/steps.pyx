# Steps: from jumps at a group's levels, in any order, to the step function that they add up to.

from libc.stdint cimport int32_t, uint64_t

from bits cimport lowest_bit
from walking cimport Sweep


cdef inline void add_jump(Sweep* sweep, size_t level, int32_t output, double amount) noexcept nogil:
    sweep.jumps[level * sweep.n_outputs + output] += amount
    sweep.marks[level // 64] |= 1ULL << level % 64
    sweep.marked_words[level // 4096] |= 1ULL << level // 64 % 64


cdef inline Py_ssize_t write_steps(
    Sweep* sweep, Py_ssize_t n_levels, int32_t group, int32_t offset, const double* own,
    int32_t* steps, double* raw,
) noexcept nogil:
    """Write the steps that differ from `own`, clear the sweep, and return their number."""
    cdef Py_ssize_t width = sweep.n_outputs, count = 0, top, word, level, k
    cdef const double* before = own
    cdef bint differs = False
    cdef uint64_t words, marks
    for top in range(n_levels // 4096 + 1):
        words, sweep.marked_words[top] = sweep.marked_words[top], 0
        while words:
            word = 64 * top + lowest_bit(words)
            words &= words - 1
            marks, sweep.marks[word] = sweep.marks[word], 0
            while marks:
                level = 64 * word + lowest_bit(marks)
                marks &= marks - 1
                steps[3 * count + 2] = offset + level
                count += differs
                steps[3 * count], steps[3 * count + 1] = group, offset + level
                differs = False
                for k in range(width):
                    raw[count * width + k] = before[k] + sweep.jumps[level * width + k]
                    sweep.jumps[level * width + k] = 0
                    differs |= raw[count * width + k] != own[k]
                before = raw + count * width
    return count
