/* Surveys as states: making and merging them. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/state.h"
#include "prepare/observe.h"

enum {
    ROWS_PER_CLUSTER = 256,
    USUAL_ROWS = 32768, /* for small k, if they fit in USUAL_BYTES */
    USUAL_BYTES = 32 << 20,
    MOST_BYTES = 128 << 20,
    ENTRY_BYTES = 64,
};

km_state *km_survey_new(km_schema *schema, uint64_t seed, size_t sample_rows)
{
    km_state *state = km_state_new(schema->width, 0);
    km_survey *survey = state->survey = km_alloc(1, sizeof *survey);
    survey->schema = schema;
    survey->seed = seed;
    survey->observed = km_observations_make(schema);
    survey->sample = km_sample_new(schema->width, sample_rows);
    return state;
}

void km_survey_free(km_survey *survey)
{
    if (!survey)
        return;
    km_schema_free(survey->schema);
    km_choices_release(&survey->choices);
    km_observations_release(&survey->observed);
    km_sample_free(survey->sample);
    km_sparse_sample_free(survey->rows);
    free(survey);
}

size_t km_survey_sample_rows(size_t dim, size_t k)
{
    size_t row_bytes = dim * sizeof(double) + ENTRY_BYTES;
    size_t rows = KM_MAX(KM_MIN(USUAL_ROWS, USUAL_BYTES / row_bytes), ROWS_PER_CLUSTER * k);
    return KM_MAX(KM_MIN(rows, MOST_BYTES / row_bytes), 2 * k);
}

/* Leaves in both the options that they share. Returns a preparation in which they differ, or NULL.
 */
static const char *keep_shared(km_choices *ours, km_choices *theirs)
{
    for (size_t i = 0; km_preparation_at(i); i++)
        if (!km_choices_agree(ours, theirs, km_preparation_at(i)->name))
            return km_preparation_at(i)->name;
    km_choices *both[] = {ours, theirs};
    for (size_t side = 0; side < 2; side++)
        for (size_t i = both[side]->count; i-- > 0;)
            if (!km_choices_agree(ours, theirs, both[side]->items[i].name))
                km_choose(both[side], both[side]->items[i].name, NULL);
    return NULL;
}

void km_survey_merge(km_state *into, km_state *from)
{
    km_survey *ours = into->survey, *theirs = from->survey;
    if (ours->seed != theirs->seed)
        km_fail("the surveys were made with different values of --seed");
    const char *differing = keep_shared(&ours->choices, &theirs->choices);
    if (differing)
        km_fail("the surveys differ in --%s", differing);
    bool both = into->dim > 0 && from->dim > 0;
    km_error error;
    km_schema *schema = km_schema_merge(ours->schema, theirs->schema, &error);
    if (!schema)
        km_fail("%s", error.text);
    if (into->dim == 0 && from->dim > 0) {
        into->dim = from->dim;
        into->survey = theirs;
        from->survey = ours;
    }
    km_schema_free(into->survey->schema);
    into->survey->schema = schema;
    if (!both)
        return;
    if (km_sample_capacity(ours->sample) != km_sample_capacity(theirs->sample))
        km_fail("the surveys were made with different values of -k");
    km_observations_merge(&ours->observed, &theirs->observed);
    km_sample_merge(ours->sample, theirs->sample);
    if (ours->rows && theirs->rows) {
        km_sparse_sample_merge(ours->rows, theirs->rows);
    } else {
        km_sparse_sample_free(ours->rows);
        ours->rows = NULL;
    }
}
