#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "cluster/check.h"
#include "cluster/fit.h"

typedef struct {
    km_engine engine;
    const char *command, *directory;
} commanded;

/* The command's own failure explains bad output, so it is the one reported. */
static bool check_status(int status, km_error *error)
{
    if (status == -1)
        return km_error_set(error, "--map: %s", strerror(errno));
    if (WIFSIGNALED(status))
        return km_error_set(error, "--map: the command was killed by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           km_error_set(error, "--map: the command exited with status %d", WEXITSTATUS(status));
}

static km_state *run_command(const char *command, km_error *error)
{
    FILE *pipe =
        popen(command, "re"); // NOLINT(cert-env33-c): a shell command is what was asked for
    int fd = pipe ? fcntl(fileno(pipe), F_DUPFD_CLOEXEC, 3) : -1;
    if (fd < 0)
        km_fail("--map: cannot run the command: %s", strerror(errno));
    km_stream *stream = km_stream_adopt(fd, "the output of --map");
    km_state *state = NULL;
    bool whole = km_state_read_all(stream, &state, error);
    /* Let it run to its end: a closed pipe would hide how it fared, and leave its jobs running. */
    for (char rest[4096]; km_stream_read(stream, rest, sizeof rest) > 0;)
        continue;
    km_stream_close(stream);
    if (check_status(pclose(pipe), error) && whole)
        return state;
    km_state_free(state);
    return NULL;
}

static km_state *run(km_engine *engine, const km_model *model, km_error *error)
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

static void release(km_engine *engine)
{
    free(engine);
}

km_engine *km_engine_command(const char *command, const char *directory)
{
    commanded *self = km_alloc(1, sizeof *self);
    *self = (commanded){{run, release, true}, command, directory};
    return &self->engine;
}
