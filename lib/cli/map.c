#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "fit/check.h"
#include "fit/loop.h"

typedef struct {
    km_runner engine;
    const char *command, *directory;
} commanded;

/* As popen(3), which would not tell whom to stop. */
static km_stream *start_command(const char *command, pid_t *child)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    char *const arguments[] = {"sh", "-c", (char *)command, NULL};
    /* No signal may come between starting the child and noting it. */
    sigset_t before = km_cleanup_defer_signals();
    if (pipe2(ends, O_CLOEXEC) != 0 || (errno = posix_spawn_file_actions_init(&actions)) ||
        (errno = posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO)) ||
        (errno = posix_spawnattr_init(&attributes)) ||
        (errno = posix_spawnattr_setsigmask(&attributes, &before)) ||
        (errno = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK)) ||
        (errno = posix_spawn(child, "/bin/sh", &actions, &attributes, arguments, environ)))
        km_fail("--map: cannot run the command: %s", strerror(errno));
    km_cleanup_set_child(*child);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return km_stream_adopt(ends[0], "the output of --map");
}

/* The command's own failure explains bad output, so it is the one reported. */
static bool await_command(pid_t child, km_error *error)
{
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            km_fail("--map: %s", strerror(errno));
    km_cleanup_set_child(0);
    if (WIFSIGNALED(status))
        return km_error_set(error, "--map: the command was killed by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           km_error_set(error, "--map: the command exited with status %d", WEXITSTATUS(status));
}

static km_state *run_command(const char *command, km_error *error)
{
    pid_t child;
    km_stream *stream = start_command(command, &child);
    km_state *state = NULL;
    bool whole = km_state_read_all(stream, &state, error);
    /* Let it run to its end: a closed pipe would hide how it fared, and leave its jobs running. */
    for (char rest[4096]; km_stream_read(stream, rest, sizeof rest) > 0;)
        continue;
    km_stream_close(stream);
    if (await_command(child, error) && whole)
        return state;
    km_state_free(state);
    return NULL;
}

static km_state *run(km_runner *engine, const km_model *model, km_error *error)
{
    const commanded *self = (commanded *)engine;
    km_output *file = km_output_private(self->directory);
    km_model_write(model, file);
    km_output_finish(file);
    if (setenv("KM_MODEL", km_output_private_path(file), 1) != 0)
        km_fail("out of memory");
    km_state *state = run_command(self->command, error);
    km_output_discard(file);
    if (state && km_check_origin(model, state, error)) {
        km_state_round(state);
        return state;
    }
    km_state_free(state);
    return NULL;
}

static void release(km_runner *engine)
{
    free(engine);
}

km_runner *km_map_passes(const char *command, const char *directory)
{
    commanded *self = km_alloc(1, sizeof *self);
    *self = (commanded){{run, release, true}, command, directory};
    return &self->engine;
}
