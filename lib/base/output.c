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
    km_temporary *temporary;
};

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

static void open_temporary(km_output *output, const struct stat *old)
{
    if (old && access(output->target, W_OK) != 0)
        fail(output);
    char *pattern = sibling(output->target, ".km-XXXXXX");
    output->temporary = km_temporary_create(pattern, &output->fd);
    if (!output->temporary)
        fail(output);
    free(pattern);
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

km_output *km_output_open(const char *path)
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
    if (output->target)
        open_temporary(output, exists ? &old : NULL);
    else if ((output->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        fail(output);
    return output;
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

void km_output_finish(km_output *output)
{
    if (output->fd < 0)
        return;
    if ((output->temporary && fsync(output->fd) != 0) || close(output->fd) != 0)
        fail(output);
    output->fd = -1;
}

void km_output_commit(km_output *output)
{
    km_output_finish(output);
    if (output->temporary) {
        char *directory = sibling(output->target, ".");
        if (rename(km_temporary_path(output->temporary), output->target) != 0)
            fail(output);
        km_temporary_keep(output->temporary);
        output->temporary = NULL;
        /* The new file is in place and whole, so a failure to sync its name is no error. */
        int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0) {
            fsync(fd);
            close(fd);
        }
        free(directory);
    }
    km_output_discard(output);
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
