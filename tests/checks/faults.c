/*
 * Runs a command again and again, each time with another fault. Every run must either give what
 * an undisturbed one gives, or exit 2 with one line and leave the directory "out" as it was. "out"
 * is also $TMPDIR, so a stray temporary file shows. Prints how many faults there were.
 *
 *   faults fail CALL COMMAND...       fails each such call in turn; see tests/faults/shim.c
 *   faults interrupt CALL COMMAND...  interrupts each; every run must be right
 *   faults signal CALL COMMAND...     sends SIGTERM at each
 *   faults shrink FILE COMMAND...     cuts FILE in half at each call after its first read
 *   faults cut FILE COMMAND...        cuts FILE at each length; every run must be refused
 *   faults flip FILE COMMAND...       changes each byte of FILE; every run must be refused
 *   faults kill COUNT COMMAND...      sends various signals at random moments
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/stream.h"

enum { MOST_FILES = 16, MAGIC_BYTES = 8 };

/* The ends that a run may come to. */
enum { RIGHT = 1, REFUSED = 2, SIGNALLED = 4, KILLED = 8 };

typedef struct {
    size_t count;
    char *paths[MOST_FILES];
    km_buffer contents[MOST_FILES];
} folder;

typedef struct {
    char **command;
    folder old;
    uint64_t old_files, right_files, right_stdout; /* checksums */
    double seconds;                                /* of the undisturbed run */
    size_t faults;
} trial;

static km_buffer load(const char *path)
{
    km_stream *stream = km_stream_open(path);
    km_text text = km_stream_peek(stream, SIZE_MAX);
    km_buffer contents = {0};
    km_buffer_append(&contents, text.bytes, text.size);
    km_stream_close(stream);
    return contents;
}

static void store(const char *path, const char *bytes, size_t size)
{
    unlink(path); /* ext4 would flush a file that is truncated and written anew */
    FILE *file = fopen(path, "wb");
    if (!file || (size > 0 && fwrite(bytes, 1, size, file) != size) || fclose(file) != 0)
        km_fail("%s: %s", path, strerror(errno));
}

static uint64_t checksum_of(const char *path)
{
    km_buffer contents = load(path);
    uint64_t checksum = km_checksum(contents.bytes, contents.size);
    free(contents.bytes);
    return checksum;
}

static glob_t list_files(void)
{
    glob_t found = {0};
    glob("out/{.[!.],}*", GLOB_BRACE, NULL, &found);
    return found;
}

/* A checkpoint is meant to outlive a failure, and nothing can clean up after SIGKILL. */
static uint64_t checksum_of_files(bool killed)
{
    glob_t found = list_files();
    uint64_t checksum = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (!strstr(path, ".checkpoint") && !(killed && strstr(path, "/.km-")))
            checksum += km_salt(km_checksum(path, strlen(path)), checksum_of(path));
    }
    globfree(&found);
    return checksum;
}

static void keep_files(folder *kept)
{
    glob_t found = list_files();
    if (found.gl_pathc > MOST_FILES)
        km_fail("too many files in out");
    for (; kept->count < found.gl_pathc; kept->count++) {
        kept->paths[kept->count] = km_copy_string(found.gl_pathv[kept->count]);
        kept->contents[kept->count] = load(kept->paths[kept->count]);
    }
    globfree(&found);
}

static void restore_files(const folder *kept)
{
    glob_t found = list_files();
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    for (size_t i = 0; i < kept->count; i++)
        store(kept->paths[i], kept->contents[i].bytes, kept->contents[i].size);
}

static pid_t start(const trial *self)
{
    restore_files(&self->old);
    unlink("stdout");
    unlink("stderr");
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "stdout", O_WRONLY | O_CREAT, 0666);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "stderr", O_WRONLY | O_CREAT, 0666);
    pid_t child;
    int failure = posix_spawnp(&child, self->command[0], &files, NULL, self->command, environ);
    if (failure)
        km_fail("%s: %s", self->command[0], strerror(failure));
    posix_spawn_file_actions_destroy(&files);
    return child;
}

static int finish(pid_t child)
{
    int status;
    if (waitpid(child, &status, 0) != child)
        km_fail("wait: %s", strerror(errno));
    return status;
}

/* NULL if the run came to one of the `allowed` ends. */
static const char *flaw(const trial *self, int status, unsigned allowed, const char *message)
{
    uint64_t files = checksum_of_files(allowed & KILLED);
    if (WIFSIGNALED(status) && (allowed & (SIGNALLED | KILLED)))
        return files == self->old_files || files == self->right_files ? NULL : "it left a mess";
    if (status == 0 && (allowed & RIGHT))
        return files == self->right_files && checksum_of("stdout") == self->right_stdout
                   ? NULL
                   : "it succeeded with a wrong result";
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 2 || !(allowed & REFUSED))
        return "its status is wrong";
    if (strncmp(message, "km-", 3) != 0 || strchr(message, '\n') != strchr(message, '\0') - 1)
        return "its message is not one line";
    return files == self->old_files ? NULL : "it failed, but changed or left files";
}

static void judge(const trial *self, int status, unsigned allowed, const char *fault, size_t at)
{
    km_buffer message = load("stderr");
    const char *problem = flaw(self, status, allowed, km_buffer_string(&message));
    if (problem)
        km_fail("%s, %s %zu: %s (wait status %#x): %s", self->command[0], fault, at, problem,
                (unsigned)status, message.bytes);
    free(message.bytes);
}

static void run_undisturbed(trial *self)
{
    keep_files(&self->old);
    self->old_files = checksum_of_files(false);
    double started = km_clock();
    int status = finish(start(self));
    self->seconds = km_clock() - started;
    self->right_files = checksum_of_files(false);
    self->right_stdout = checksum_of("stdout");
    judge(self, status, RIGHT, "undisturbed run", 1);
}

/* Until a run ends before the call that was to be meddled with. */
static void meddle(trial *self, const char *action, const char *call, const char *victim,
                   unsigned allowed)
{
    km_buffer whole = victim ? load(victim) : (km_buffer){0};
    char *shim = km_format("%s/checks/fault-shim.so", getenv("KM_BUILD"));
    setenv("LD_PRELOAD", shim, 1);
    setenv("KM_FAULT_MARK", "fault-came", 1);
    setenv("KM_FAULT_FILE", victim ? victim : "", 1);
    for (;; self->faults++) {
        char orders[64];
        snprintf(orders, sizeof orders, "%s %zu %s", call, self->faults + 1, action);
        setenv("KM_FAULT", orders, 1);
        int status = finish(start(self));
        bool came = rmdir("fault-came") == 0;
        judge(self, status, came ? allowed : RIGHT, call, self->faults + 1);
        if (!came)
            break;
        if (victim)
            store(victim, whole.bytes, whole.size);
    }
    free(shim);
    free(whole.bytes);
}

static void fail_calls(trial *self, const char *call)
{
    meddle(self, "fail", call, NULL, RIGHT | REFUSED);
}

static void interrupt_calls(trial *self, const char *call)
{
    meddle(self, "interrupt", call, NULL, RIGHT);
}

static void signal_at_calls(trial *self, const char *call)
{
    meddle(self, "signal", call, NULL, SIGNALLED);
}

static void shrink_file(trial *self, const char *path)
{
    meddle(self, "shrink", "any", path, RIGHT | REFUSED);
}

/* A sanitized tool is slow to start, so it gets every eleventh place. */
static size_t next_place(size_t at)
{
    return at + (getenv("KM_SANITIZED") ? 11 : 1);
}

static void cut_file(trial *self, const char *path)
{
    km_buffer whole = load(path);
    for (size_t at = 0; at < whole.size; at = next_place(at), self->faults++) {
        store(path, whole.bytes, at);
        judge(self, finish(start(self)), REFUSED, "cut at", at);
    }
    store(path, whole.bytes, whole.size);
    free(whole.bytes);
}

/* One bit of each byte. The magic decides how a file is read, so there it is every bit in turn. */
static void flip_file(trial *self, const char *path)
{
    km_buffer file = load(path);
    unsigned char *bytes = (unsigned char *)file.bytes;
    for (size_t at = 0; at < file.size; at = next_place(at))
        for (unsigned i = 0; i < (at < MAGIC_BYTES ? 8 : 1); i++, self->faults++) {
            unsigned bit = 1U << (km_mix(at) + i) % 8;
            bytes[at] ^= bit;
            store(path, file.bytes, file.size);
            judge(self, finish(start(self)), REFUSED, "flip at", at);
            bytes[at] ^= bit;
        }
    store(path, file.bytes, file.size);
    free(file.bytes);
}

static void kill_at_random(trial *self, const char *count)
{
    const int signals[] = {SIGKILL, SIGTERM, SIGINT,  SIGHUP,  SIGQUIT, SIGPIPE,
                           SIGALRM, SIGUSR1, SIGXCPU, SIGABRT, SIGRTMIN};
    for (size_t i = 0; i < strtoul(count, NULL, 10); i++) {
        int number = signals[i % KM_LENGTH(signals)];
        signal(number, SIG_DFL); /* a shell has its background jobs ignore some */
        pid_t child = start(self);
        usleep((useconds_t)(km_draw(i, 1) * self->seconds * 1e6));
        kill(child, number);
        int status = finish(child);
        judge(self, status, RIGHT | (number == SIGKILL ? KILLED : SIGNALLED), "signal",
              (size_t)number);
        self->faults += WIFSIGNALED(status);
    }
}

static const struct {
    const char *name;
    void (*run)(trial *self, const char *argument);
} modes[] = {
    {"fail", fail_calls},        {"interrupt", interrupt_calls},
    {"signal", signal_at_calls}, {"shrink", shrink_file},
    {"cut", cut_file},           {"flip", flip_file},
    {"kill", kill_at_random},
};

int main(int argc, char **argv)
{
    size_t mode = 0;
    while (argc > 3 && mode < KM_LENGTH(modes) && strcmp(argv[1], modes[mode].name) != 0)
        mode++;
    if (argc <= 3 || mode == KM_LENGTH(modes))
        km_fail("usage: faults MODE ARGUMENT COMMAND...");
    setenv("TMPDIR", "out", 1);
    trial self = {.command = argv + 3};
    run_undisturbed(&self);
    modes[mode].run(&self, argv[2]);
    restore_files(&self.old);
    printf("%zu\n", self.faults);
    for (size_t i = 0; i < self.old.count; i++) {
        free(self.old.paths[i]);
        free(self.old.contents[i].bytes);
    }
    return 0;
}
