/* States: what a pass or a survey found in some rows. States of one kind add up, in any order. */
#ifndef KM_MODEL_STATE_H
#define KM_MODEL_STATE_H

#include "base/hash.h"
#include "model/model.h"
#include "table/sample.h"
#include "table/sparse/sample.h"

/* What a pass found for one fit. */
typedef struct {
    km_statistics statistics; /* of no clusters if the pass left this fit out */
    int64_t *binned;          /* after a merge: its float64 sums, as binned sums. Else NULL */
    km_sample *far;           /* keyed by minus the distance; empty unless the fit asked */
    km_sample *draws;         /* for KM_DRAWING */
    km_coded_sample *codes;   /* for KM_SAMPLING; else NULL */
    km_sparse_sample *rows;   /* of sparse rows, in place of `far` or `draws`; or NULL */
} km_part;

/* What the first read found. */
typedef struct {
    km_schema *schema;
    uint64_t seed;
    km_choices choices; /* the options that all shards had */
    km_observations observed;
    km_sample *sample;      /* keyed by km_survey_key */
    km_sparse_sample *rows; /* of a sparse table: all if they are few, else none; or NULL */
} km_survey;

typedef struct {
    km_row_counts counts;
    km_findings findings;
    bool fingerprinted; /* false if any of it came from SQL */
    uint64_t shards;    /* how many states were added up */
    size_t dim;

    km_survey *survey; /* set for a survey; otherwise the rest is */
    uint64_t model_id;
    uint64_t pass; /* the model's `passes`, to tell a stale state from a stranger's */
    size_t part_count;
    km_part *parts; /* one per fit of the model */
} km_state;

/* A pass over no rows. Parts with no centers can be given some by km_part_init. */
km_state *km_state_new(size_t dim, size_t part_count);
void km_part_init(km_part *part, km_statistics statistics, size_t far_rows, size_t draws);
void km_state_free(km_state *state);

/* How many of its farthest rows a pass keeps for a fit that wants them. */
size_t km_far_rows(size_t centers);

/* Whether the pass keeps in `far`, instead, km_survey_sample_rows rows near the borders. */
bool km_fit_wants_borders(const km_fit *fit);

/* A survey of no rows. Takes over `schema`. */
km_state *km_survey_new(km_schema *schema, uint64_t seed, size_t sample_rows);
void km_survey_free(km_survey *survey);

/* How many distinct rows a survey samples in order to seed up to `k` clusters. */
size_t km_survey_sample_rows(size_t dim, size_t k);

/* Priority sampling: a row's chance to be among the lowest keys grows with its weight. */
static inline double km_survey_key(uint64_t seed, uint64_t hash, double weight)
{
    return km_draw(hash, km_salt(seed, 0)) / weight;
}

/* The part of km_state_merge that is particular to surveys. */
void km_survey_merge(km_state *into, km_state *from);

/* Adds `from` to `into`, and leaves `from` fit only to be freed; after a failure, both. */
void km_state_merge(km_state *into, km_state *from);

/* After the last merge or read: makes `sums` the total of the binned and the exact sums. */
void km_state_round(km_state *state);

/* Lets a state that was not merged be known again if it is counted twice. */
void km_state_identify(km_state *state);

/* Sets the counts' `costliest`, which is not stored. */
void km_state_name_skips(km_state *state, const km_schema *schema);

/* Consumes one state file, so that several may be concatenated. A failure leaks nothing. */
km_state *km_state_read(km_stream *stream);
void km_state_write(const km_state *state, km_output *output);

#endif
