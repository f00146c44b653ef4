#include "kernel/row_notes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"

/* Fewer are not worth a file. */
enum { FEWEST_SPILLED_ROWS = 1 << 18 };

/* All its room is claimed at once, so that a full disk costs speed and not the fit. */
static int open_file(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur)
        return -1;
    int fd = open(km_temporary_directory(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 || fallocate(fd, 0, 0, (off_t)size) == 0)
        return fd;
    close(fd);
    return -1;
}

km_row_notes km_row_notes_make(size_t size, km_allowance *allowance)
{
    uint64_t held = KM_MIN(allowance->rows, allowance->budget / size),
             rest = allowance->rows - held;
    int fd = allowance->spills && rest >= FEWEST_SPILLED_ROWS ? open_file(rest * size) : -1;
    allowance->budget -= held * size;
    return (km_row_notes){size, fd < 0 ? held : held + rest, held, km_alloc_aligned(held, size),
                          fd};
}

void km_row_notes_release(km_row_notes *notes)
{
    if (notes->rows > notes->held)
        close(notes->fd);
    free(notes->memory);
    *notes = (km_row_notes){0};
}

static void transfer(const km_row_notes *notes, uint64_t first, size_t count, char *copy, bool out)
{
    size_t held = first < notes->held ? (size_t)(notes->held - first) * notes->size : 0;
    if (held > 0 && out)
        memcpy(notes->memory + first * notes->size, copy, held);
    else if (held > 0)
        memcpy(copy, notes->memory + first * notes->size, held);
    for (size_t done = held, size = count * notes->size; done < size;) {
        off_t offset = (off_t)(first * notes->size + done - notes->held * notes->size);
        ssize_t moved = out ? pwrite(notes->fd, copy + done, size - done, offset)
                            : pread(notes->fd, copy + done, size - done, offset);
        if (moved == 0 || (moved < 0 && errno != EINTR))
            km_fail("a temporary file in %s: %s", km_temporary_directory(),
                    strerror(moved ? errno : EIO));
        done += (size_t)KM_MAX(moved, 0);
    }
}

void *km_row_notes_open(const km_row_notes *notes, uint64_t first, size_t count)
{
    if (first + count <= notes->held)
        return notes->memory + first * notes->size;
    char *copy = km_alloc_aligned(count, notes->size);
    transfer(notes, first, count, copy, false);
    return copy;
}

void km_row_notes_close(const km_row_notes *notes, uint64_t first, size_t count, void *opened)
{
    if (first + count <= notes->held)
        return;
    transfer(notes, first, count, opened, true);
    free(opened);
}
