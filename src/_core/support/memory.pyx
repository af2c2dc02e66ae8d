# Raw memory that a Python object owns, so that no error path can leak it.

cimport cython
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

cdef enum:
    CACHE_LINE = 64

cdef struct Allocation:
    Allocation* next
    size_t size


cdef void free_chain(Allocation* block) noexcept nogil:
    cdef Allocation* following
    while block != NULL:
        following = block.next
        free(block)
        block = following


@cython.final
@cython.auto_pickle(False)
cdef class Arena:
    """Scratch memory, for one thread at a time. Reusing it spares a kernel the page faults."""

    cdef Allocation* taken  # newest first
    cdef Allocation* reusable  # oldest first

    cdef void* take(self, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
        """Uninitialised room for `count` items, aligned to a cache line."""
        cdef Allocation* block = NULL
        cdef size_t size
        if 0 <= <double>count * item_size < 2.0 ** (8 * sizeof(size_t) - 2):
            size = count * item_size + CACHE_LINE + sizeof(Allocation)
            if self.reusable != NULL and self.reusable.size >= size:
                block, size, self.reusable = self.reusable, self.reusable.size, self.reusable.next
            else:
                block = <Allocation*>malloc(size)
        if block == NULL:
            with gil:
                raise MemoryError(f"cannot allocate {count} items of {item_size} bytes")
        block.next, block.size, self.taken = self.taken, size, block
        return <void*>((<size_t>(block + 1) + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)

    cdef void rewind(self) noexcept nogil:
        """Give up all that was taken, to be taken again in the same order."""
        cdef Allocation* block
        free_chain(self.reusable)
        self.reusable = NULL
        while self.taken != NULL:
            block, self.taken = self.taken, self.taken.next
            block.next, self.reusable = self.reusable, block

    cdef void* take_zeros(self, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
        return memset(self.take(count, item_size), 0, count * item_size)

    cdef void* enlarge(
        self, const void* items, Py_ssize_t count, Py_ssize_t capacity, Py_ssize_t item_size
    ) except NULL nogil:
        """A copy of `count` items with room for `capacity`."""
        cdef void* larger = self.take(capacity, item_size)
        return memcpy(larger, items, count * item_size) if count else larger

    def __dealloc__(self):
        free_chain(self.taken)
        free_chain(self.reusable)


cdef void fetch(const void* start, Py_ssize_t size, Py_ssize_t n_visits) noexcept nogil:
    """Read memory into the cache in order, if that is quicker than so many visits at random."""
    cdef volatile char _sink  # real loads, since processors drop prefetches when busy
    cdef Py_ssize_t line
    if size // CACHE_LINE < 2 * n_visits:
        for line in range(size // CACHE_LINE):
            _sink = (<const char*>start)[line * CACHE_LINE]


cdef extern from *:
    """
    #if defined(__GNUC__)
    #define fi_prefetch(address) __builtin_prefetch((const void*)(address), 0, 2)
    #else
    #define fi_prefetch(address)
    #endif
    """
    void prefetch "fi_prefetch"(size_t address) nogil  # a hint, so any address will do
