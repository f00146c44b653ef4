#include "table/bytes/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"

enum {
    SMALLEST_FILE = 64 << 10, /* below it, read(2) is quicker */
    STRIDE = 2 << 20,         /* a fault maps its neighbors, but never beyond a page table */
    FAULT_AROUND = 64 << 10,  /* how many neighbors at least */
    OPEN_STRIDES = 512,
    SLICE = 8 * STRIDE,
    MOST_DESCRIPTORS = 32,
};

struct km_mapping {
    char *reserved;
    size_t reserved_size;
    char *bytes; /* starts a stride */
    size_t size;
    const char *path;
    int fd; /* or -1 */
    struct stat opened;
    atomic_size_t holders, kept;
    atomic_uint passed[OPEN_STRIDES]; /* bytes, by stride, in a ring */
};

size_t km_mapping_allowance(void)
{
    struct rlimit limit;
    bool limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return (limited ? (size_t)limit.rlim_cur : SIZE_MAX) / 8;
}

/* Thousands of files cannot all stay open. Those that do not are found again by their paths. */
static int keep_open(int fd)
{
    int kept = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (kept < MOST_DESCRIPTORS)
        return kept;
    close(kept);
    return -1;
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
                            .path = stream->name,
                            .fd = keep_open(fd),
                            .opened = status};
    return km_mapping_hold(mapping);
}

km_text km_mapping_text(const km_mapping *mapping)
{
    return (km_text){mapping->bytes, mapping->size};
}

const char *km_mapping_path(const km_mapping *mapping)
{
    return mapping->path;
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
    if (mapping->fd >= 0)
        close(mapping->fd);
    free(mapping);
}

static bool is_same_file(const km_mapping *mapping, const struct stat *now)
{
    return now->st_dev == mapping->opened.st_dev && now->st_ino == mapping->opened.st_ino;
}

/* A file that was renamed over ours does no harm. */
void km_mapping_check(const km_mapping *mapping)
{
    const struct stat *then = &mapping->opened;
    struct stat now;
    if ((mapping->fd >= 0 ? fstat(mapping->fd, &now) : stat(mapping->path, &now)) != 0 ||
        !is_same_file(mapping, &now))
        return;
    km_require_unchanged(mapping->path, then, &now);
}

void km_read_at(int fd, const char *name, void *bytes, size_t size, uint64_t offset)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t got = pread(fd, (char *)bytes + filled, size - filled, (off_t)(offset + filled));
        if (got == 0)
            km_fail("%s: the file shrank while it was being read", name);
        if (got < 0 && errno != EINTR)
            km_fail("%s: %s", name, strerror(errno));
        filled += (size_t)KM_MAX(got, 0);
    }
}

void km_mapping_touch(km_text bytes)
{
    const volatile char *start = bytes.bytes;
    for (size_t at = 0; at < bytes.size + FAULT_AROUND - 1 && bytes.size > 0; at += FAULT_AROUND)
        (void)start[KM_MIN(at, bytes.size - 1)];
}

void km_mapping_rewind(km_mapping *mapping)
{
    for (size_t i = 0; i < KM_MIN(OPEN_STRIDES, mapping->size / STRIDE + 1); i++)
        mapping->passed[i] = 0;
}

/* The pages stay readable. `first` starts a stride. */
static void release(const km_mapping *mapping, size_t first, size_t size)
{
    if (first < mapping->size)
        madvise(mapping->bytes + first, KM_MIN(size, mapping->size - first), MADV_DONTNEED);
}

void km_mapping_keep(km_mapping *mapping, size_t size)
{
    size_t before = atomic_exchange(&mapping->kept, size);
    if (size < before)
        release(mapping, size / STRIDE * STRIDE, mapping->size);
}

static void evict_slice(void *mapping, size_t worker, size_t index)
{
    (void)worker;
    release(mapping, index * SLICE, SLICE);
}

void km_mapping_evict(km_mapping *mapping, km_pool *pool)
{
    km_pool_for(pool, mapping->size / SLICE, evict_slice, mapping);
}

void km_mapping_passed(km_mapping *mapping, km_text bytes)
{
    while (bytes.size > 0) {
        size_t offset = (size_t)(bytes.bytes - mapping->bytes);
        unsigned part = (unsigned)KM_MIN(bytes.size, STRIDE - offset % STRIDE);
        unsigned total =
            atomic_fetch_add(&mapping->passed[offset / STRIDE % OPEN_STRIDES], part) + part;
        size_t first = offset / STRIDE * STRIDE, end = KM_MIN(first + STRIDE, mapping->size);
        if ((total % STRIDE == end % STRIDE || offset + part == mapping->size) &&
            end > mapping->kept)
            release(mapping, first, STRIDE);
        bytes = km_text_after(bytes, part);
    }
}
