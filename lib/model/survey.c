/*
 * Shards share no origin, so a survey keeps plain Σ w, Σ w·x and Σ w·x² per feature. Its sums are
 * wide enough, and its products exact enough, for a variance to survive any offset.
 */
#include <stdlib.h>
#include <string.h>

#include "base/binned.h"
#include "base/memory.h"
#include "model/state.h"

enum { BINS = KM_WIDE_BINS, SUM = BINS + 1, WEIGHT = 0, FIRST = SUM, SECOND = 2 * SUM };

enum {
    ROWS_PER_CLUSTER = 256,
    USUAL_ROWS = 32768, /* for small k, if they fit in USUAL_BYTES */
    USUAL_BYTES = 32 << 20,
    MOST_BYTES = 128 << 20,
    ENTRY_BYTES = 64,
};

size_t km_survey_sums(size_t dim)
{
    return 3 * dim + 1;
}

/* The weight of whole rows comes first. */
static int64_t *moments_of(const km_survey *survey, size_t feature)
{
    return survey->moments + (1 + 3 * feature) * SUM;
}

km_state *km_survey_new(km_schema *schema, uint64_t seed, size_t sample_rows)
{
    km_state *state = km_state_new(schema->dim, 0);
    km_survey *survey = state->survey = km_alloc(1, sizeof *survey);
    survey->schema = schema;
    survey->seed = seed;
    survey->moments = km_alloc(km_survey_sums(schema->dim), SUM * sizeof(int64_t));
    survey->sample = km_sample_new(schema->dim, sample_rows);
    return state;
}

void km_survey_free(km_survey *survey)
{
    if (!survey)
        return;
    km_schema_free(survey->schema);
    for (size_t i = 0; i < KM_SURVEY_OPTIONS; i++)
        free(survey->options[i]);
    free(survey->moments);
    km_sample_free(survey->sample);
    free(survey);
}

size_t km_survey_sample_rows(size_t dim, size_t k)
{
    size_t row_bytes = dim * sizeof(double) + ENTRY_BYTES;
    size_t rows = KM_MAX(KM_MIN(USUAL_ROWS, USUAL_BYTES / row_bytes), ROWS_PER_CLUSTER * k);
    return KM_MAX(KM_MIN(rows, MOST_BYTES / row_bytes), 2 * k);
}

void km_survey_add_moments(km_survey *survey, size_t feature, double weight, double origin,
                           double offsets, double squares)
{
    int64_t *moments = moments_of(survey, feature);
    km_binned_add(moments + WEIGHT, BINS, weight);
    km_binned_add_product(moments + FIRST, BINS, weight, origin, 1);
    km_binned_add(moments + FIRST, BINS, offsets);
    km_binned_add_product(moments + SECOND, BINS, weight, origin, origin);
    km_binned_add_product(moments + SECOND, BINS, offsets, origin, 2);
    km_binned_add(moments + SECOND, BINS, squares);
}

void km_survey_add_weight(km_survey *survey, double weight)
{
    km_binned_add(survey->moments, BINS, weight);
}

/* Σ w·(x - origin) */
static double offsets_from(const int64_t *moments, double origin)
{
    int64_t sum[SUM];
    memcpy(sum, moments + FIRST, sizeof sum);
    km_binned_add_multiple(sum, BINS, origin, -1, moments + WEIGHT);
    return km_binned_value(sum, BINS);
}

/* Σ w·(x - origin)² */
static double squares_from(const int64_t *moments, double origin)
{
    int64_t sum[SUM];
    memcpy(sum, moments + SECOND, sizeof sum);
    km_binned_add_multiple(sum, BINS, origin, -2, moments + FIRST);
    km_binned_add_multiple(sum, BINS, origin, origin, moments + WEIGHT);
    return km_binned_value(sum, BINS);
}

double km_survey_feature_weight(const km_survey *survey, size_t feature)
{
    return km_binned_value(moments_of(survey, feature) + WEIGHT, BINS);
}

km_census km_survey_census(const km_state *state)
{
    km_census census = {.counts = state->counts,
                        .fingerprinted = state->fingerprinted,
                        .weight = km_binned_value(state->survey->moments, BINS),
                        .means = km_alloc(state->dim, sizeof(double)),
                        .variances = km_alloc(state->dim, sizeof(double))};
    for (size_t j = 0; j < state->dim; j++) {
        const int64_t *moments = moments_of(state->survey, j);
        double weight = km_survey_feature_weight(state->survey, j);
        if (!(weight > 0))
            continue;
        /* The second step makes the mean of a constant column that constant exactly. */
        double mean = offsets_from(moments, 0) / weight;
        mean += offsets_from(moments, mean) / weight;
        double rest = offsets_from(moments, mean);
        double squares = squares_from(moments, mean) - rest * (rest / weight);
        census.means[j] = mean;
        /* What is below the spacing of doubles at the mean is the dust of dropped bins. */
        bool dust = squares / census.weight < mean * mean * 0x1p-170;
        census.variances[j] = dust ? 0 : KM_MAX(squares, 0) / census.weight;
    }
    return census;
}

void km_survey_merge_moments(km_survey *into, const km_survey *from)
{
    for (size_t i = 0; i < km_survey_sums(into->schema->dim); i++)
        km_binned_merge(into->moments + i * SUM, from->moments + i * SUM, BINS);
}

static void keep_if_same(char **ours, char **theirs)
{
    if (*ours && *theirs && strcmp(*ours, *theirs) == 0)
        return;
    free(*ours);
    free(*theirs);
    *ours = *theirs = NULL;
}

bool km_survey_merge(km_state *into, km_state *from, km_error *error)
{
    km_survey *ours = into->survey, *theirs = from->survey;
    if (ours->seed != theirs->seed)
        return km_error_set(error, "the surveys were made with different values of --seed");
    for (size_t i = 0; i < KM_SURVEY_OPTIONS; i++)
        keep_if_same(&ours->options[i], &theirs->options[i]);
    bool both = into->dim > 0 && from->dim > 0;
    km_schema *schema = km_schema_merge(ours->schema, theirs->schema, error);
    if (!schema)
        return false;
    if (into->dim == 0 && from->dim > 0) {
        into->dim = from->dim;
        into->survey = theirs;
        from->survey = ours;
    }
    km_schema_free(into->survey->schema);
    into->survey->schema = schema;
    if (!both)
        return true;
    if (km_sample_capacity(ours->sample) != km_sample_capacity(theirs->sample))
        return km_error_set(error, "the surveys were made with different values of -k");
    km_survey_merge_moments(ours, theirs);
    km_sample_merge(ours->sample, theirs->sample);
    return true;
}
