#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"

enum { MAX_LINKS = 40 };

struct km_output {
    int fd, lock_fd; /* -1 if not open */
    char *name;      /* for messages */
    char *target;    /* the file to replace, past any symbolic links */
    bool unsynced;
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

/* The path of `name` in the directory that holds `path`. */
static char *sibling(const char *path, const char *name)
{
    char *copy = km_copy_string(path);
    char *result = km_format("%s/%s", dirname(copy), name);
    free(copy);
    return result;
}

/*
 * Unlike realpath(3), follows a link to a file that does not exist yet. Returns NULL for a path
 * such as /dev/stdout, which names an open descriptor and not a place in a directory.
 */
static char *follow_links(const char *path)
{
    char *current = km_copy_string(path), link[PATH_MAX];
    for (int hops = 0; hops < MAX_LINKS; hops++) {
        if (strncmp(current, "/proc/self/fd/", 14) == 0 || strncmp(current, "/dev/fd/", 8) == 0)
            break;
        ssize_t length = readlink(current, link, sizeof link - 1);
        if (length < 0)
            return current;
        link[length] = '\0';
        char *next = link[0] == '/' ? km_copy_string(link) : sibling(current, link);
        free(current);
        current = next;
    }
    free(current);
    return NULL;
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static km_temporary *create_beside(const km_output *output, int *fd)
{
    char *pattern = sibling(output->target, ".km-XXXXXX");
    km_temporary *temporary = km_temporary_create(pattern, fd);
    if (!temporary)
        fail(output);
    free(pattern);
    return temporary;
}

/* With the owner and mode of `old`, unless that is NULL. */
static void open_temporary(km_output *output, const struct stat *old)
{
    output->temporary = create_beside(output, &output->fd);
    mode_t mode = old ? old->st_mode & 0777 : default_mode();
    /* If the old group cannot be kept, its rights must not pass to ours. */
    if (old && fchown(output->fd, old->st_uid, old->st_gid) != 0 &&
        fchown(output->fd, (uid_t)-1, old->st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG;
    /* Some file systems have no modes; the file then stays private. */
    fchmod(output->fd, mode);
}

static km_output *new_output(char *name)
{
    km_output *output = km_alloc(1, sizeof *output);
    output->fd = STDOUT_FILENO;
    output->lock_fd = -1;
    output->name = name;
    return output;
}

static km_output *open_output(const char *path, const struct stat *rights)
{
    if (!path || strcmp(path, "-") == 0)
        return new_output(km_copy_string("standard output"));
    km_output *output = new_output(km_copy_string(path));
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*path))
        fail(output);
    if (!exists || S_ISREG(old.st_mode))
        output->target = follow_links(path);
    if (output->target && exists && access(output->target, W_OK) != 0)
        fail(output);
    if (output->target)
        open_temporary(output, rights || !exists ? rights : &old);
    else if ((output->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        fail(output);
    return output;
}

km_output *km_output_open(const char *path)
{
    return open_output(path, NULL);
}

km_output *km_output_open_like(const char *path, const km_output *like)
{
    struct stat rights;
    if (fstat(like->fd, &rights) != 0)
        fail(like);
    return open_output(path, &rights);
}

bool km_output_is_terminal(const km_output *output)
{
    return isatty(output->fd);
}

bool km_output_is_file(const km_output *output)
{
    return output->temporary != NULL;
}

void km_output_write(km_output *output, const void *bytes, size_t size)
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

void km_output_drain(km_output *output, km_buffer *buffer)
{
    km_output_write(output, buffer->bytes, buffer->size);
    buffer->size = 0;
}

void km_output_forgo_sync(km_output *output)
{
    output->unsynced = true;
}

void km_output_finish(km_output *output)
{
    if (output->fd < 0)
        return;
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
        output->displaced = create_beside(output, &fd);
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
    char *directory = planned > 0 && !outputs[0]->unsynced ? sibling(plan[0].to, ".") : NULL;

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
    free(output->name);
    free(output->target);
    free(output);
}

static const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

static km_output *open_private(const char *directory, const char *remark)
{
    km_output *output = new_output(km_format("a temporary file in %s%s", directory, remark));
    char *pattern = km_format("%s/.km-XXXXXX", directory);
    output->temporary = km_temporary_create(pattern, &output->fd);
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
    km_output *output = open_private(temporary_directory(), " ($TMPDIR)");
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
    char *path =
        output->target ? sibling(output->target, ".") : km_copy_string(temporary_directory());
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
