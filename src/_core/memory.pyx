# Raw memory that a Python object owns, so that no error path can leak it.

cimport cython
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

cdef enum:
    CACHE_LINE = 64


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Arena:
    cdef void** newest  # each block starts with the address of the one before

    cdef void* take(self, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
        """Uninitialised room for `count` items, aligned to a cache line."""
        cdef void** block = NULL
        if 0 <= <double>count * item_size < 2.0 ** (8 * sizeof(size_t) - 2):
            block = <void**>malloc(count * item_size + CACHE_LINE + sizeof(void*))
        if block == NULL:
            with gil:
                raise MemoryError(f"cannot allocate {count} items of {item_size} bytes")
        block[0] = self.newest
        self.newest = block
        return <void*>((<size_t>(block + 1) + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)

    cdef void* take_zeros(self, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
        return memset(self.take(count, item_size), 0, count * item_size)

    cdef void* enlarge(
        self, const void* items, Py_ssize_t count, Py_ssize_t capacity, Py_ssize_t item_size
    ) except NULL nogil:
        """A copy of `count` items with room for `capacity`."""
        cdef void* larger = self.take(capacity, item_size)
        return memcpy(larger, items, count * item_size) if count else larger

    def __dealloc__(self):
        cdef void** block
        while self.newest != NULL:
            block = self.newest
            self.newest = <void**>block[0]
            free(block)


cdef int check_shape(str name, tuple got, tuple expected) except -1:
    """Kernels index without bounds checks, so each checks its arrays once at entry."""
    if got != expected:
        raise ValueError(f"{name} must have shape {expected}, got {got}")
    return 0
