#include "fit/loop.h"

#include "base/clock.h"
#include "base/memory.h"
#include "fit/check.h"

/* A local pass can be far quicker than a write to disk, so saving gets only a share of the time. */
#define LEAST_SAVE_GAP 0.2
#define WORK_PER_SAVE 50

/* Less work than this, in seconds, is not worth waiting for the disk. */
#define WORK_WORTH_SYNC 10

typedef struct {
    double due;
    bool exists;
} saving;

static void save(const km_model *model, const km_fitting *fitting, saving *saves)
{
    double start = km_clock();
    km_output *output = km_output_open_like(fitting->checkpoint, fitting->result);
    km_output_limit_readers(output, fitting->readers);
    if (!fitting->engine->remote && start - fitting->started < WORK_WORTH_SYNC)
        km_output_forgo_sync(output);
    km_model_write(model, output);
    km_output_commit(output);
    double now = km_clock();
    *saves = (saving){now + KM_MAX(LEAST_SAVE_GAP, WORK_PER_SAVE * (now - start)), true};
}

typedef struct {
    const km_model *model;
    km_runner *engine;
    km_state *state;
} checked_pass;

static void run_and_check(void *context)
{
    checked_pass *pass = context;
    if (pass->engine->remote) {
        pass->state = pass->engine->run(pass->engine, pass->model);
        km_check_origin(pass->model, pass->state);
    }
    km_check_rows(pass->model, pass->state);
}

static km_state *whole_pass(const km_model *model, const km_fitting *fitting, const saving *saves)
{
    km_runner *engine = fitting->engine;
    for (size_t attempt = 0;; attempt++) {
        /* A local pass has threads at work, so its failure must end the process. */
        checked_pass pass = {model, engine, engine->remote ? NULL : engine->run(engine, model)};
        km_error error;
        if (km_try(run_and_check, &pass, &error))
            return pass.state;
        km_state_free(pass.state);
        if (attempt < fitting->retries)
            km_note("%s; retry %zu of %zu", error.text, attempt + 1, fitting->retries);
        else if (saves->exists)
            km_fail("%s; the last good model is %s", error.text, fitting->checkpoint);
        else
            km_fail("%s", error.text);
    }
}

void km_fit_model(km_model *model, const km_fitting *fitting)
{
    saving saves = {.due = fitting->started + LEAST_SAVE_GAP};
    model->file_id = 0;
    while (!km_model_finished(model)) {
        if (fitting->checkpoint && (fitting->engine->remote || km_clock() >= saves.due))
            save(model, fitting, &saves);
        fitting->starting_pass(fitting->observer.context, model);
        km_state *state = whole_pass(model, fitting, &saves);
        if (km_model_is_centers(model)) {
            km_state_name_skips(state, model->schema);
            fitting->check_table(fitting->observer.context, state);
        }
        km_update(model, state, fitting->pool, fitting->observer);
        km_state_free(state);
    }
}
