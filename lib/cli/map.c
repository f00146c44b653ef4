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
#include "cli/models.h"
#include "fit/loop.h"

typedef struct {
    km_runner engine;
    const char *command, *directory;
    km_output *model; /* these three belong to the pass in hand */
    km_stream *states;
    km_state *total;
} commanded;

/* As popen(3), which would not tell whom to stop. */
static km_stream *start_command(const char *command, pid_t *child)
{
    int ends[2];
    posix_spawn_file_actions_t actions = {0};
    posix_spawnattr_t attributes = {0};
    char *const arguments[] = {"sh", "-c", (char *)command, NULL};
    if (pipe2(ends, O_CLOEXEC) != 0)
        km_fail("--map: cannot run the command: %s", strerror(errno));
    /* No signal may come between starting the child and noting it. */
    sigset_t before = km_cleanup_defer_signals();
    int fault;
    if (!(fault = posix_spawn_file_actions_init(&actions)) &&
        !(fault = posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO)) &&
        !(fault = posix_spawnattr_init(&attributes)) &&
        !(fault = posix_spawnattr_setsigmask(&attributes, &before)) &&
        !(fault = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK)) &&
        !(fault = posix_spawn(child, "/bin/sh", &actions, &attributes, arguments, environ)))
        km_cleanup_set_child(*child);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!fault)
        return km_stream_adopt(ends[0], "the output of --map");
    close(ends[0]);
    km_fail("--map: cannot run the command: %s", strerror(fault));
}

static void await_command(pid_t child)
{
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            km_fail("--map: %s", strerror(errno));
    km_cleanup_set_child(0);
    if (WIFSIGNALED(status))
        km_fail("--map: the command was killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        km_fail("--map: the command exited with status %d", WEXITSTATUS(status));
}

static void read_states(void *context)
{
    commanded *self = context;
    km_read_states(self->states, &self->total);
}

/* Lets the command end: a closed pipe would hide how it fared, and leave its jobs running. */
static void drain(void *stream)
{
    for (char rest[4096]; km_stream_read(stream, rest, sizeof rest) > 0;)
        continue;
}

static void end_pass(commanded *self)
{
    if (self->model)
        km_output_discard(self->model);
    km_state_free(self->total);
    self->model = NULL;
    self->total = NULL;
}

static km_state *run(km_runner *engine, const km_model *model)
{
    commanded *self = (commanded *)engine;
    end_pass(self); /* which may have failed */
    self->model = km_output_private(self->directory);
    km_model_write(model, self->model);
    km_output_finish(self->model);
    if (setenv("KM_MODEL", km_output_private_path(self->model), 1) != 0)
        km_fail_memory();

    pid_t child;
    km_error error;
    self->states = start_command(self->command, &child);
    bool whole = km_try(read_states, self, &error);
    whole &= km_try(drain, self->states, &error);
    km_stream_close(self->states);
    /* The command's own failure explains bad output, so it is the one reported. */
    await_command(child);
    if (!whole)
        km_fail("%s", error.text);
    km_state *total = self->total;
    self->total = NULL;
    end_pass(self);
    km_state_round(total);
    return total;
}

static void release(km_runner *engine)
{
    free(engine);
}

km_runner *km_map_passes(const char *command, const char *directory)
{
    commanded *self = km_alloc(1, sizeof *self);
    *self = (commanded){{run, release, true}, command, .directory = directory};
    return &self->engine;
}
