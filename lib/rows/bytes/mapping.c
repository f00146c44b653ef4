#include "rows/bytes/mapping.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"

enum {
    SMALLEST_FILE = 64 << 10, /* below it, read(2) is quicker */
    STRIDE = 2 << 20,         /* a fault maps its neighbours, but never beyond a page table */
    OPEN_STRIDES = 512,
};

struct km_mapping {
    char *reserved;
    size_t reserved_size;
    char *bytes; /* starts a stride */
    size_t size;
    const char *path; /* NULL for stdin */
    struct stat opened;
    atomic_size_t holders;
    atomic_uint passed[OPEN_STRIDES]; /* bytes, by stride, in a ring */
};

size_t km_mapping_allowance(void)
{
    struct rlimit limit;
    bool limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return (limited ? (size_t)limit.rlim_cur : SIZE_MAX) / 8;
}

km_mapping *km_mapping_open(const km_stream *stream)
{
    int fd = stream->fd;
    struct stat status = stream->opened;
    if (!S_ISREG(status.st_mode) || status.st_size < SMALLEST_FILE ||
        (uint64_t)status.st_size > km_mapping_allowance())
        return NULL;
    size_t size = (size_t)status.st_size, reserved_size = size + (size_t)2 * STRIDE;
    char *reserved = mmap(NULL, reserved_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        return NULL;
    char *bytes = reserved + (STRIDE - (uintptr_t)reserved % STRIDE);
    if (mmap(bytes, size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(reserved, reserved_size);
        return NULL;
    }
    km_cleanup_guard_mappings();
    km_mapping *mapping = km_alloc(1, sizeof *mapping);
    *mapping = (km_mapping){.reserved = reserved,
                            .reserved_size = reserved_size,
                            .bytes = bytes,
                            .size = size,
                            .path = fd == STDIN_FILENO ? NULL : stream->name,
                            .opened = status};
    return km_mapping_hold(mapping);
}

km_text km_mapping_text(const km_mapping *mapping)
{
    return (km_text){mapping->bytes, mapping->size};
}

km_mapping *km_mapping_hold(km_mapping *mapping)
{
    if (mapping)
        mapping->holders++;
    return mapping;
}

void km_mapping_drop(km_mapping *mapping)
{
    if (!mapping || --mapping->holders > 0)
        return;
    km_mapping_check(mapping);
    munmap(mapping->reserved, mapping->reserved_size);
    free(mapping);
}

/* By path, since thousands of files cannot all stay open. One renamed over ours does no harm. */
void km_mapping_check(const km_mapping *mapping)
{
    const struct stat *then = &mapping->opened;
    struct stat now;
    if ((mapping->path ? stat(mapping->path, &now) : fstat(STDIN_FILENO, &now)) != 0 ||
        now.st_dev != then->st_dev || now.st_ino != then->st_ino)
        return;
    km_require_unchanged(mapping->path ? mapping->path : "stdin", then, &now);
}

void km_mapping_release(const km_mapping *mapping, km_text bytes)
{
    size_t offset = (size_t)(bytes.bytes - mapping->bytes), first = offset / STRIDE * STRIDE;
    size_t end = KM_MIN((offset + bytes.size + STRIDE - 1) / STRIDE * STRIDE, mapping->size);
    madvise(mapping->bytes + first, end - first, MADV_DONTNEED);
}

void km_mapping_passed(km_mapping *mapping, km_text bytes)
{
    while (bytes.size > 0) {
        size_t offset = (size_t)(bytes.bytes - mapping->bytes);
        unsigned part = (unsigned)KM_MIN(bytes.size, STRIDE - offset % STRIDE);
        unsigned total = mapping->passed[offset / STRIDE % OPEN_STRIDES] += part;
        if (total % STRIDE == 0 || offset + part == mapping->size)
            km_mapping_release(mapping, (km_text){bytes.bytes, part});
        bytes = km_text_after(bytes, part);
    }
}
