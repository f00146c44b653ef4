/*
 * Preloaded into a tool, to meddle with one of its calls. $KM_FAULT is "CALL N ACTION":
 *
 *   CALL    alloc, read, pread, write, fsync, close, rename, create, mmap, thread or any
 *   N       which such call to meddle with, from 1
 *   ACTION  "fail"; "interrupt", for EINTR and then a short count; "signal", to send SIGTERM; or
 *           "shrink", to cut the file $KM_FAULT_FILE in half, counting calls from its first read
 *
 * The directory $KM_FAULT_MARK is made once the Nth call has come.
 */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library's names for these parameters are reserved ones. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

/* dlsym allocates, so the allocator is reached by glibc's own names. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static const char *wanted_call, *action, *mark, *victim;
static atomic_long countdown;
static atomic_bool counting, interrupted;
static _Thread_local bool spared;

__attribute__((constructor)) static void read_orders(void)
{
    char *orders = getenv("KM_FAULT"), *rest;
    if (!orders)
        return;
    wanted_call = strtok_r(orders, " ", &rest);
    countdown = strtol(strtok_r(NULL, " ", &rest), NULL, 10);
    action = strtok_r(NULL, " ", &rest);
    mark = getenv("KM_FAULT_MARK");
    victim = getenv("KM_FAULT_FILE");
    unsetenv("LD_PRELOAD"); /* the tool's children are left alone */
    counting = strcmp(action, "shrink") != 0;
}

static void note_reading(int fd)
{
    struct stat named, opened;
    if (!counting && victim && stat(victim, &named) == 0 && fstat(fd, &opened) == 0)
        counting = named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/* Whether this call is to fail, with errno set. */
static bool fails(const char *call, int code)
{
    if (!counting || spared ||
        (strcmp(wanted_call, call) != 0 && strcmp(wanted_call, "any") != 0) || --countdown != 0)
        return false;
    mkdir(mark, 0777);
    struct stat status;
    if (strcmp(action, "shrink") == 0) {
        if (stat(victim, &status) != 0 || truncate(victim, status.st_size / 2) != 0)
            abort();
        return false;
    }
    if (strcmp(action, "signal") == 0)
        return kill(getpid(), SIGTERM) != 0;
    interrupted = strcmp(action, "interrupt") == 0;
    errno = interrupted ? EINTR : code;
    return true;
}

static size_t allowed(size_t size)
{
    return atomic_exchange(&interrupted, false) ? (size + 1) / 2 : size;
}

void *malloc(size_t size)
{
    return fails("alloc", ENOMEM) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails("alloc", ENOMEM) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return fails("alloc", ENOMEM) ? NULL : __libc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails("alloc", ENOMEM) ? NULL : __libc_memalign(alignment, size);
}

/* glibc 2.36 frees a buffer twice when one of these allocations fails. */
int regcomp(regex_t *compiled, const char *pattern, int flags)
{
    spared = true;
    __typeof__(regcomp) *real = dlsym(RTLD_NEXT, "regcomp");
    int result = real(compiled, pattern, flags);
    spared = false;
    return result;
}

ssize_t read(int fd, void *bytes, size_t size)
{
    ssize_t got = fails("read", EIO) ? -1 : syscall(SYS_read, fd, bytes, allowed(size));
    note_reading(fd);
    return got;
}

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    __typeof__(pread) *real = dlsym(RTLD_NEXT, "pread64");
    return fails("pread", EIO) ? -1 : real(fd, bytes, allowed(size), offset);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    if (fd == STDERR_FILENO)
        return syscall(SYS_write, fd, bytes, size);
    return fails("write", ENOSPC) ? -1 : syscall(SYS_write, fd, bytes, allowed(size));
}

/* No test here cuts the power, so none needs to wait for the disk. */
int fsync(int fd)
{
    (void)fd;
    return fails("fsync", EIO) ? -1 : 0;
}

/* Linux frees the descriptor even when it reports a delayed write error. */
int close(int fd)
{
    int status = (int)syscall(SYS_close, fd);
    return fails("close", EIO) ? -1 : status;
}

int rename(const char *from, const char *to)
{
    return fails("rename", EIO) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int mkostemp(char *pattern, int flags)
{
    return fails("create", ENOSPC) ? -1 : mkostemps(pattern, 0, flags);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    __typeof__(mmap) *real = dlsym(RTLD_NEXT, "mmap64");
    if (fails("mmap", ENOMEM))
        return MAP_FAILED;
    note_reading(fd);
    return real(address, size, protection, flags, fd, offset);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    return fails("thread", EAGAIN) ? EAGAIN : real(thread, attributes, run, argument);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
