#include "base/cleanup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

/* Entries are never freed, because a handler on another thread may be walking the list. */
struct km_temporary {
    km_temporary *next;
    atomic_bool live;
    char path[];
};

static _Atomic(km_temporary *) temporaries;
static _Atomic pid_t running_child;
static char mapping_message[128];

void km_cleanup_set_child(pid_t child)
{
    running_child = child;
}

static pid_t read_pid(const char *digits)
{
    pid_t pid = 0;
    for (; *digits >= '0' && *digits <= '9'; digits++)
        pid = 10 * pid + (*digits - '0');
    return pid;
}

/* Its stat file starts "PID (NAME) STATE PARENT", and NAME may hold anything. */
static pid_t parent_of(int proc, const char *pid)
{
    char text[128] = "";
    stpcpy(stpcpy(text, pid), "/stat");
    int fd = openat(proc, text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return name_end ? read_pid(name_end + strlen(") S ")) : 0;
}

/*
 * A process group would be simpler, but would cut the command off from the terminal, where ssh
 * asks for passwords. Each process is stopped first, so that it starts no more.
 */
static void terminate_tree(pid_t root) /* NOLINT(misc-no-recursion) */
{
    kill(root, SIGSTOP);
    int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024]; /* readdir(3) is not safe in a signal handler */
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): a bare system call */
    for (ssize_t size; proc >= 0 && (size = getdents64(proc, entries, sizeof entries)) > 0;)
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            pid_t pid = read_pid(entry->d_name);
            if (pid > 0 && parent_of(proc, entry->d_name) == root)
                terminate_tree(pid);
            at += entry->d_reclen;
        }
    if (proc >= 0)
        close(proc);
    kill(root, SIGTERM);
    kill(root, SIGCONT);
}

void km_cleanup_run(void)
{
    pid_t child = running_child;
    if (child > 0)
        terminate_tree(child);
    for (km_temporary *entry = temporaries; entry; entry = entry->next)
        if (entry->live)
            unlink(entry->path);
}

static void on_fatal_signal(int number)
{
    /* The write that met the limit on file size goes on to fail, and says which file it was. */
    if (number == SIGXFSZ)
        return;
    km_cleanup_run();
    signal(number, SIG_DFL);
    raise(number);
}

static bool ends_process(int number)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    for (size_t i = 0; i < KM_LENGTH(harmless); i++)
        if (number == harmless[i])
            return false;
    return true;
}

/* Signals that are ignored, as under nohup, or already handled stay that way. */
static void catch_fatal_signals(void)
{
    struct sigaction action = {.sa_handler = on_fatal_signal}, current;
    sigfillset(&action.sa_mask);
    for (int number = 1; number <= SIGRTMAX; number++)
        if (ends_process(number) && sigaction(number, NULL, &current) == 0 &&
            current.sa_handler == SIG_DFL)
            sigaction(number, &action, NULL);
}

sigset_t km_cleanup_defer_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

km_temporary *km_temporary_create(const char *pattern, bool private, int *fd)
{
    size_t size = strlen(pattern) + 1;
    km_temporary *entry = km_alloc(1, sizeof *entry + size);
    memcpy(entry->path, pattern, size);
    if (!temporaries)
        catch_fatal_signals();
    entry->next = temporaries;
    while (!atomic_compare_exchange_weak(&temporaries, &entry->next, entry))
        continue;

    /* No signal may come between creating the file and noting it. */
    sigset_t before = km_cleanup_defer_signals();
    *fd = mkostemp(entry->path, O_CLOEXEC);
    /* A default ACL acts on the mode that a file is created with, and mkostemp takes none. */
    if (*fd >= 0 && !private) {
        close(*fd);
        unlink(entry->path);
        *fd = open(entry->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    }
    entry->live = *fd >= 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return *fd >= 0 ? entry : NULL;
}

const char *km_temporary_path(const km_temporary *temporary)
{
    return temporary->path;
}

void km_temporary_keep(km_temporary *temporary)
{
    temporary->live = false;
}

void km_temporary_remove(km_temporary *temporary)
{
    unlink(temporary->path);
    temporary->live = false;
}

static void on_mapping_fault(int number)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    (void)number;
    while (atomic_flag_test_and_set(&reported))
        pause();
    km_cleanup_run();
    ssize_t written = write(STDERR_FILENO, mapping_message, strlen(mapping_message));
    (void)written;
    _exit(2);
}

void km_cleanup_guard_mappings(void)
{
    snprintf(mapping_message, sizeof mapping_message,
             "%.32s: an input file shrank or failed while it was being read\n",
             program_invocation_short_name);
    signal(SIGBUS, on_mapping_fault);
}

const char *km_temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    if (directory && *directory)
        return directory;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}
