/* The loop of pass, check and update, with checkpoints. */
#ifndef KM_FIT_LOOP_H
#define KM_FIT_LOOP_H

#include "base/readers.h"
#include "fit/update.h"
#include "table/cache.h"

/* Where passes run. */
typedef struct km_runner km_runner;
struct km_runner {
    /* If it is remote, it may be run again after a failure. */
    km_state *(*run)(km_runner *engine, const km_model *model);
    void (*release)(km_runner *engine);
    bool remote; /* passes may fail for reasons that go away, and each is worth a checkpoint */
};

/*
 * Passes in this process, over `features` that come through `cache`, perhaps scanned before. The
 * first few take them from `uncached`, if given: filling the cache pays only in a longer fit.
 */
km_runner *km_local_passes(const km_model *model, km_cache *cache, const km_table *features,
                           const km_table *uncached, km_pool *pool, bool scanned);

/* Passes by a shell command that prints states. It finds the model at $KM_MODEL, in `directory`. */
km_runner *km_map_passes(const char *command, const char *directory);

typedef struct {
    km_runner *engine;
    km_pool *pool;
    km_observer observer;
    size_t retries;
    double started;          /* by km_clock: how much would be lost decides when to save */
    const char *checkpoint;  /* a path, or NULL for none */
    const km_output *result; /* whose permissions a checkpoint gets */
    km_readers readers;      /* of the table, some of whose rows a checkpoint may hold */
    void (*starting_pass)(void *context, const km_model *model);
    /* Told of the first pass with a file of centers, so that it may refuse the table. */
    void (*check_table)(void *context, km_state *state);
} km_fitting;

/* Runs until the model is finished. A failure ends the process and leaves the checkpoint. */
void km_fit_model(km_model *model, const km_fitting *fitting);

#endif
