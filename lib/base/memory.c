#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/limits.h"

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

static void *checked(void *memory)
{
    if (!memory)
        km_fail_memory();
    return memory;
}

static size_t total_bytes(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        checked(NULL);
    return KM_MAX(bytes, 1);
}

void *km_alloc(size_t count, size_t size)
{
    return checked(calloc(1, total_bytes(count, size)));
}

void *km_alloc_aligned(size_t count, size_t size)
{
    size_t bytes = total_bytes(count, size);
    /* Huge pages spare a large array most of its page faults and TLB misses. */
    size_t unit = bytes >= (size_t)2 * HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
    bytes = (bytes + unit - 1) / unit * unit;
    void *memory = checked(aligned_alloc(unit, bytes));
    if (unit == HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void *km_alloc_zeroed_aligned(size_t count, size_t size)
{
    return memset(km_alloc_aligned(count, size), 0, count * size);
}

void *km_resize(void *memory, size_t count, size_t size)
{
    char *resized = checked(realloc(memory, total_bytes(count, size)));
    /* Advice on all of its pages: on some, it would split the mapping, and realloc would copy. */
    if (count * size >= (size_t)8 * HUGE_PAGE) {
        size_t before = (uintptr_t)resized % (size_t)getpagesize();
        madvise(resized - before, before + malloc_usable_size(resized), MADV_HUGEPAGE);
    }
    return resized;
}

void *km_copy(const void *memory, size_t count, size_t size)
{
    return memory ? memcpy(km_resize(NULL, count, size), memory, count * size) : NULL;
}

char *km_copy_string(const char *string)
{
    return string ? km_copy(string, strlen(string) + 1, 1) : NULL;
}

char *km_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void km_require_memory(double bytes, const char *what)
{
    double available = km_memory_limit();
    if (bytes > available)
        km_fail("%s needs %.0f MiB of memory, but the limit here is %.0f MiB", what,
                bytes / (1 << 20), available / (1 << 20));
}
