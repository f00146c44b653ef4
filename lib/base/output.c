#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/access.h"
#include "base/cleanup.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

struct km_output {
    int fd, lock_fd;  /* -1 if not open */
    char *name;       /* for messages */
    char *target;     /* the file to replace, past any symbolic links */
    char *if_changed; /* why the target must stay as it is, or NULL */
    bool unsynced, terminal;
    ZSTD_CCtx *compressor; /* or NULL */
    km_temporary *temporary;
    km_temporary *displaced; /* where the old file waits while a set is published */
};

typedef struct {
    const char *from, *to;
    const km_output *output;
} renaming;

static _Noreturn void fail(const km_output *output)
{
    km_fail("%s: %s", output->name, strerror(errno));
}

static km_temporary *create_beside(const km_output *output, bool private, int *fd)
{
    /* The name tells whose it is, should SIGKILL leave it behind. */
    const char *slash = strrchr(output->target, '/');
    char *name = km_format(".km-%.32s-XXXXXX", slash ? slash + 1 : output->target);
    char *pattern = km_path_beside(output->target, name);
    km_temporary *temporary = km_temporary_create(pattern, private, fd);
    if (!temporary)
        fail(output);
    free(pattern);
    free(name);
    return temporary;
}

/* With the rights of the file `like`; if that is NULL, with those that any new file gets. */
static void open_temporary(km_output *output, const char *like)
{
    output->temporary = create_beside(output, like != NULL, &output->fd);
    if (like)
        km_access_copy(output->fd, like);
}

static km_output *new_output(char *name)
{
    km_output *output = km_alloc(1, sizeof *output);
    output->fd = STDOUT_FILENO;
    output->lock_fd = -1;
    output->name = name;
    return output;
}

static km_output *open_path(const char *path, const char *like)
{
    km_output *output = new_output(km_copy_string(path));
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*path))
        fail(output);
    /* Opened anew, it would not share its position with whatever writes there next. */
    int descriptor = km_path_descriptor(path);
    if (descriptor < 0 && (!exists || S_ISREG(old.st_mode)))
        output->target = km_path_follow(path);
    if (output->target && exists && access(output->target, W_OK) != 0)
        fail(output);
    if (output->target)
        open_temporary(output, like || !exists ? like : output->target);
    else
        output->fd = descriptor >= 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0)
                                     : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (output->fd < 0)
        fail(output);
    return output;
}

km_output *km_output_open(const char *path)
{
    km_output *output = path && strcmp(path, "-") != 0
                            ? open_path(path, NULL)
                            : new_output(km_copy_string("standard output"));
    output->terminal = isatty(output->fd);
    return output;
}

km_output *km_output_open_like(const char *path, const km_output *like)
{
    return open_path(path, km_temporary_path(like->temporary));
}

bool km_output_is_terminal(const km_output *output)
{
    return output->terminal;
}

bool km_output_is_file(const km_output *output)
{
    return output->temporary != NULL;
}

static void write_all(km_output *output, const void *bytes, size_t size)
{
    for (const char *at = bytes; size > 0;) {
        ssize_t written = write(output->fd, at, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0 && errno == EPIPE)
            km_abandon();
        if (written < 0)
            fail(output);
        at += written;
        size -= (size_t)written;
    }
}

void km_output_compress(km_output *output)
{
    if (!(output->compressor = ZSTD_createCCtx()))
        km_fail_memory();
    ZSTD_CCtx_setParameter(output->compressor, ZSTD_c_checksumFlag, 1);
}

bool km_output_is_compressed(const km_output *output)
{
    return output->compressor != NULL;
}

static void compress(km_output *output, const void *bytes, size_t size, ZSTD_EndDirective directive)
{
    char packed[1 << 16];
    ZSTD_inBuffer from = {bytes, size, 0};
    for (size_t left = 1; from.pos < size || (directive == ZSTD_e_end && left > 0);) {
        ZSTD_outBuffer to = {packed, sizeof packed, 0};
        left = ZSTD_compressStream2(output->compressor, &to, &from, directive);
        if (ZSTD_isError(left))
            km_fail("%s: %s", output->name, ZSTD_getErrorName(left));
        write_all(output, packed, to.pos);
    }
}

void km_output_write(km_output *output, const void *bytes, size_t size)
{
    if (output->compressor) {
        compress(output, bytes, size, ZSTD_e_continue);
        return;
    }
    if (!output->terminal || size == 0) {
        write_all(output, bytes, size);
        return;
    }
    const char *given = bytes;
    char *shown = km_copy(bytes, size, 1);
    km_text_disarm(shown, size);
    for (size_t i = 0; i < size; i++)
        if (given[i] == '\n' || given[i] == '\t')
            shown[i] = given[i];
    write_all(output, shown, size);
    free(shown);
}

void km_output_drain(km_output *output, km_buffer *buffer)
{
    km_output_write(output, buffer->bytes, buffer->size);
    buffer->size = 0;
}

void km_output_forgo_sync(km_output *output)
{
    output->unsynced = true;
}

void km_output_allow_only_rerun(km_output *output, char *message)
{
    output->if_changed = message;
}

static bool is_unchanged(const km_output *output)
{
    char old[1 << 14], new[sizeof old];
    int fd = open(output->target, O_RDONLY | O_CLOEXEC);
    bool same = true;
    for (ssize_t size = 1, at = 0; same && size > 0; at += size) {
        size = pread(fd, old, sizeof old, at);
        same = size >= 0 && pread(output->fd, new, sizeof new, at) == size &&
               memcmp(old, new, (size_t)size) == 0;
    }
    if (fd >= 0)
        close(fd);
    return same;
}

void km_output_finish(km_output *output)
{
    if (output->fd < 0)
        return;
    if (output->compressor)
        compress(output, NULL, 0, ZSTD_e_end);
    if (output->if_changed && !is_unchanged(output))
        km_fail("%s", output->if_changed);
    bool sync = output->temporary && !output->unsynced;
    if ((sync && fsync(output->fd) != 0) || close(output->fd) != 0)
        fail(output);
    output->fd = -1;
}

/* One file is replaced in one step. Of several, the old ones all step aside first. */
static size_t plan_renamings(km_output **outputs, size_t count, renaming *plan)
{
    size_t planned = 0;
    for (size_t i = 0; count > 1 && i < count; i++) {
        km_output *output = outputs[i];
        if (!output->temporary || access(output->target, F_OK) != 0)
            continue;
        int fd;
        output->displaced = create_beside(output, true, &fd);
        close(fd);
        plan[planned++] = (renaming){output->target, km_temporary_path(output->displaced), output};
    }
    for (size_t i = 0; i < count; i++)
        if (outputs[i]->temporary)
            plan[planned++] = (renaming){km_temporary_path(outputs[i]->temporary),
                                         outputs[i]->target, outputs[i]};
    return planned;
}

static void rename_all_or_none(const renaming *plan, size_t count)
{
    size_t done = 0;
    while (done < count && rename(plan[done].from, plan[done].to) == 0)
        done++;
    if (done == count)
        return;
    int cause = errno;
    for (size_t i = done; i-- > 0;)
        if (rename(plan[i].to, plan[i].from) != 0 && plan[i].output->displaced)
            km_temporary_keep(plan[i].output->displaced); /* it may be the only copy */
    errno = cause;
    fail(plan[done].output);
}

/* The new files are in place and whole, so a failure to sync their names is no error. */
static void sync_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

void km_output_commit_all(km_output **outputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        km_output_finish(outputs[i]);
    renaming *plan = km_alloc(2 * count, sizeof *plan);
    size_t planned = plan_renamings(outputs, count, plan);
    char *directory = planned > 0 && !outputs[0]->unsynced ? km_path_beside(plan[0].to, ".") : NULL;

    sigset_t before = km_cleanup_defer_signals();
    rename_all_or_none(plan, planned);
    for (size_t i = 0; i < count; i++) {
        if (outputs[i]->temporary)
            km_temporary_keep(outputs[i]->temporary);
        outputs[i]->temporary = outputs[i]->displaced;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    if (directory)
        sync_directory(directory);
    for (size_t i = 0; i < count; i++)
        km_output_discard(outputs[i]);
    free(directory);
    free(plan);
}

void km_output_commit(km_output *output)
{
    km_output_commit_all(&output, 1);
}

void km_output_discard(km_output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    if (output->lock_fd >= 0)
        close(output->lock_fd);
    if (output->temporary)
        km_temporary_remove(output->temporary);
    ZSTD_freeCCtx(output->compressor);
    free(output->if_changed);
    free(output->name);
    free(output->target);
    free(output);
}

/* /tmp is often in memory, but in a read-only container it may be all there is. */
static km_output *open_private(const char *directory, const char *remark)
{
    km_output *output = new_output(km_format("a temporary file in %s%s", directory, remark));
    char *pattern = km_format("%s/.km-XXXXXX", directory);
    output->temporary = km_temporary_create(pattern, true, &output->fd);
    if (!output->temporary)
        fail(output);
    free(pattern);
    return output;
}

km_output *km_output_private(const char *directory)
{
    return open_private(directory, "");
}

const char *km_output_private_path(const km_output *output)
{
    return km_temporary_path(output->temporary);
}

km_output *km_output_scratch(void)
{
    km_output *output = open_private(km_temporary_directory(), " ($TMPDIR)");
    km_temporary_remove(output->temporary);
    output->temporary = NULL;
    return output;
}

int km_output_fd(const km_output *output)
{
    return output->fd;
}

char *km_output_directory(const km_output *output)
{
    char *path = output->target ? km_path_beside(output->target, ".")
                                : km_copy_string(km_temporary_directory());
    char *absolute = realpath(path, NULL);
    if (!absolute)
        km_fail("%s: %s", path, strerror(errno));
    free(path);
    return absolute;
}

void km_output_hold(km_output *output)
{
    struct stat named, held;
    while (output->target && stat(output->target, &named) == 0) {
        /* NFS grants an exclusive lock only on a descriptor that may write. */
        int fd = open(output->target, O_RDWR | O_CLOEXEC);
        if (fd < 0 || flock(fd, LOCK_EX) != 0 || fstat(fd, &held) != 0)
            km_fail("%s: cannot lock: %s", output->name, strerror(errno));
        /* The previous holder may have replaced the file while we waited. */
        if (stat(output->target, &named) == 0 && named.st_dev == held.st_dev &&
            named.st_ino == held.st_ino) {
            output->lock_fd = fd;
            return;
        }
        close(fd);
    }
}
