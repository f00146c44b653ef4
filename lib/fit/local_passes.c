#include <stdlib.h>

#include "base/memory.h"
#include "fit/loop.h"
#include "fit/pass.h"

typedef struct {
    km_runner engine;
    km_cache *table;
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

static km_state *run(km_runner *engine, const km_model *model, km_error *error)
{
    local *self = (local *)engine;
    (void)error;
    if (self->rows > 0 && !self->borrowed) {
        size_t wanted = km_pass_cache_bytes(model, self->rows);
        km_pass_remember(self->pass, self->rows, km_cache_lend(self->table, wanted));
        self->borrowed = true;
    }
    km_scan scan = km_pass_begin(self->pass, model);
    scan.progress = self->progress.progress;
    scan.progress_context = self->progress.progress_context;
    km_findings findings = {0};
    scan.findings = &findings;
    km_cache_trust(self->table, !is_last_pass(model));
    km_row_counts counts = km_cache_scan(self->table, self->pool, &scan);
    self->rows = counts.rows;
    km_state *state = km_pass_end(self->pass, counts);
    state->findings = findings;
    return state;
}

static void release(km_runner *engine)
{
    km_pass_free(((local *)engine)->pass);
    free(engine);
}

km_runner *km_local_passes(km_cache *table, uint64_t rows, km_pool *pool, km_scan progress)
{
    local *self = km_alloc(1, sizeof *self);
    *self = (local){{run, release, false}, table, pool, km_pass_new(pool), progress, .rows = rows};
    return &self->engine;
}
