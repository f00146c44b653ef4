#include "table/bytes/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "table/bytes/mapping.h"

enum { COPY_BYTES = 1 << 20 };

#define NAME "a temporary file"

uint64_t km_scratch_size(const km_output *scratch)
{
    struct stat file;
    if (fstat(km_output_fd(scratch), &file) != 0)
        km_fail(NAME ": %s", strerror(errno));
    return (uint64_t)file.st_size;
}

km_stream *km_scratch_read(const km_output *scratch, const char *name)
{
    int fd = fcntl(km_output_fd(scratch), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0 || lseek(fd, 0, SEEK_SET) != 0)
        km_fail(NAME ": %s", strerror(errno));
    return km_stream_adopt(fd, name);
}

void km_scratch_copy(km_output *output, const km_output *scratch, uint64_t offset, uint64_t size)
{
    char *bytes = km_resize(NULL, KM_MIN(size, COPY_BYTES) + 1, 1);
    for (uint64_t at = 0; at < size; at += COPY_BYTES) {
        size_t part = (size_t)KM_MIN(size - at, COPY_BYTES);
        km_read_at(km_output_fd(scratch), NAME, bytes, part, offset + at);
        km_output_write(output, bytes, part);
    }
    free(bytes);
}
