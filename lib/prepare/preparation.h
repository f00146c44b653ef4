/*
 * A preparation is a table of operations that maps rows to rows. A new one is a file and a row of
 * `preparations` in pipeline.c.
 */
#ifndef KM_PREPARE_PREPARATION_H
#define KM_PREPARE_PREPARATION_H

#include "prepare/levels.h"
#include "prepare/moments.h"
#include "table/batch.h"
#include "table/scan.h"
#include "table/schema.h"

enum { KM_MOST_PREPARATIONS = 12 };

/* What one value of a row stands for. */
typedef struct {
    char *name;
    size_t column;         /* of the schema */
    unsigned marks;        /* that column's */
    double least_variance; /* in a cluster that has its own */
} km_feature;

/* What a survey sees of the columns. Those of any shards add up, in any order. */
typedef struct {
    km_moment_sums columns;
    km_moment_sums given[KM_MOST_PREPARATIONS]; /* by each that is `observed`; else no `sums` */
    km_levels *levels;                          /* per column, or NULL if none is marked */
} km_observations;

/* A preparation as one model uses it. */
typedef struct {
    const struct km_preparation *preparation;
    char *argument;    /* the value of its option, or NULL */
    size_t width, dim; /* of the rows that it takes, and of those that it gives */
    const km_feature *takes;
    km_feature *gives;  /* NULL if those are the same */
    double *parameters; /* `per_value` × `width`; NULL until it has learned */
    km_levels *levels;  /* `width` of them, if it keeps any */
} km_transform;

/* What a transform learns from. */
typedef struct {
    const km_schema *schema;
    const km_observations *observed;
    km_rows sample; /* if it `samples`: as the transforms before it give it, in float64 */

    /* Of the rows that it takes. It must leave those of the rows that it gives, or an estimate. */
    km_moments moments;
} km_lesson;

typedef struct km_preparation {
    const char *name;         /* in files, and of its option */
    const char *value, *help; /* as in km_option; NULL if it has no option of its own */
    uint8_t marks;            /* if its option lists columns: what km_schema then says of them */
    bool (*implied)(const km_schema *schema); /* optional: whether other options ask for it */
    void (*check)(const char *argument);      /* optional: fails on a bad value of its option */

    /*
     * The survey sums what it gives for the columns as they are read, gaps and all, and those
     * become the moments of the values that it marks, with no need to `learn`.
     */
    bool observed;
    bool samples, keeps_levels;
    size_t per_value; /* parameters for each value that it takes */

    /* Optional: fills in the parameters, which start at 0, and the levels. */
    void (*learn)(km_transform *transform, km_lesson *lesson);

    /* Optional, where it gives other features than it takes: lists them, with names of their own.
     */
    void (*describe)(const km_transform *transform, km_buffer *features);

    /*
     * Changes `block->rows`. `batch` starts as the same rows, and keeps new values: km_batch_own
     * gives a copy to change. Workers may call this at once.
     */
    void (*apply)(const km_transform *transform, km_block *block, km_batch *batch);

    /*
     * Both optional. The first takes a center to the input's units, and the second takes it back.
     * The center is one of the whole pipeline, and `features` describe its `dim` values.
     */
    void (*restore)(const km_transform *transform, const km_feature *features, size_t dim,
                    double *center);
    void (*convert)(const km_transform *transform, const km_feature *features, size_t dim,
                    double *center);
} km_preparation;

extern const km_preparation km_auto, km_fill, km_logarithm, km_clip, km_place, km_ignore,
    km_categories, km_unit_length;

/* Of the value of --clip, which may be NULL. */
bool km_clip_is_robust(const char *argument);

/* The preparation at `index`, in the order in which they apply; NULL past the last. */
const km_preparation *km_preparation_at(size_t index);

/* Whether a feature is an amount, which may be filled, logged and clipped. */
static inline bool km_is_amount(const km_feature *feature)
{
    return !(feature->marks & (KM_MARK_CATEGORY | KM_MARK_PLACE | KM_MARK_IGNORED));
}

/* For `describe`: adds a feature like `source`, and takes over `name`. */
void km_feature_add(km_buffer *features, const km_feature *source, char *name);

/* For `apply`: the block's values in float64, to change in place. */
double *km_block_own(km_block *block, km_batch *batch);

/* Or room for `dim` new values a row, and a margin. Sets `values` to the old ones, in float64. */
double *km_block_reshape(km_block *block, km_batch *batch, size_t dim, const double **values);

#endif
