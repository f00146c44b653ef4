#include <stdlib.h>

#include "base/memory.h"
#include "fit/loop.h"
#include "fit/pass.h"

enum { UNCACHED_PASSES = 4 };

typedef struct {
    km_runner engine;
    km_cache *cache;
    const km_table *features;
    km_pass *pass;
    uint64_t rows;
    bool borrowed;
    const km_table *uncached;
    size_t passes;
} local;

static bool may_be_last_pass(const km_model *model)
{
    for (size_t i = 0; i < model->fit_count; i++)
        if (model->fits[i].stage > KM_PROBING ? model->fits[i].stage < KM_MEASURING
                                              : model->settings.effort != KM_FAST)
            return false;
    return true;
}

/* Such passes remember nothing, so the table may keep all the memory. */
static bool only_grows_trees(const km_model *model)
{
    for (size_t i = 0; i < model->fit_count; i++)
        if (model->fits[i].stage > KM_PROBING)
            return false;
    return true;
}

static km_state *run(km_runner *engine, const km_model *model)
{
    local *self = (local *)engine;
    if (self->uncached && self->passes++ < UNCACHED_PASSES)
        return km_pass_run(self->pass, self->uncached);
    if (self->rows > 0 && !self->borrowed && !only_grows_trees(model)) {
        size_t wanted = km_pass_cache_bytes(self->pass, self->rows);
        km_pass_remember(self->pass, self->rows, km_cache_lend(self->cache, wanted));
        self->borrowed = true;
    }
    km_cache_trust(self->cache, !may_be_last_pass(model));
    km_state *state = km_pass_run(self->pass, self->features);
    self->rows = state->counts.rows;
    return state;
}

static void release(km_runner *engine)
{
    km_pass_free(((local *)engine)->pass);
    free(engine);
}

km_runner *km_local_passes(const km_model *model, km_cache *cache, const km_table *features,
                           const km_table *uncached, km_pool *pool, bool scanned)
{
    local *self = km_alloc(1, sizeof *self);
    *self = (local){{run, release, false},
                    cache,
                    features,
                    km_pass_new(model->fits, model->fit_count, pool),
                    .rows = scanned ? model->counts.rows : 0,
                    .uncached = uncached};
    return &self->engine;
}
