#include <stdlib.h>

#include "base/memory.h"
#include "cluster/fit.h"
#include "cluster/pass.h"

typedef struct {
    km_engine engine;
    km_table *table;
    km_pool *pool;
    km_pass *pass;
    km_scan progress;
    uint64_t rows;
    bool borrowed;
} local;

static bool is_last_pass(const km_model *model)
{
    for (size_t i = 0; i < model->fit_count; i++)
        if (model->fits[i].stage == KM_MOVING)
            return false;
    return true;
}

static km_state *run(km_engine *engine, const km_model *model, km_error *error)
{
    local *self = (local *)engine;
    (void)error;
    if (self->rows > 0 && !self->borrowed) {
        size_t wanted = km_pass_appetite(model, self->rows);
        km_pass_remember(self->pass, self->rows, km_table_lend(self->table, wanted));
        self->borrowed = true;
    }
    km_scan scan = km_pass_begin(self->pass, model);
    scan.progress = self->progress.progress;
    scan.progress_context = self->progress.progress_context;
    km_findings findings = {0};
    scan.findings = &findings;
    km_table_trust(self->table, !is_last_pass(model));
    km_tally tally = km_table_scan(self->table, self->pool, &scan);
    self->rows = tally.rows;
    km_state *state = km_pass_end(self->pass, tally);
    state->findings = findings;
    return state;
}

static void release(km_engine *engine)
{
    km_pass_free(((local *)engine)->pass);
    free(engine);
}

km_engine *km_engine_local(km_table *table, uint64_t rows, km_pool *pool, km_scan progress)
{
    local *self = km_alloc(1, sizeof *self);
    *self = (local){{run, release, false}, table, pool, km_pass_new(pool), progress, .rows = rows};
    return &self->engine;
}
