/* A model: the choices made at the start, and for each k what the next pass must compute. */
#ifndef KM_MODEL_MODEL_H
#define KM_MODEL_MODEL_H

#include "base/output.h"
#include "base/stream.h"
#include "table/scan.h"
#include "table/schema.h"

#define KM_MAX_K 1048576
#define KM_MAX_CANDIDATES (8 * (size_t)KM_MAX_K)
#define KM_MAX_FITS 65536
#define KM_RECENT_BATCHES 64

/* How much of an input is enough to recognize a model or a state. */
#define KM_RECOGNIZE_BYTES 64

/* What a pass does for a fit. All but KM_EXPECT sum each row about its nearest center. */
typedef enum {
    KM_DRAW,  /* seeding: also draws rows by squared distance */
    KM_WEIGH, /* seeding: the centers are candidates, and the sums weigh them */
    KM_LLOYD,
    KM_EXPECT, /* sums each row about every center, by its membership */
} km_phase;

typedef enum {
    KM_MOVING,
    KM_MEASURING, /* the next pass is the last, and moves nothing */
    KM_FINISHED,
} km_stage;

/* Measured by the pass that led to a move. */
typedef struct {
    double objective, mean_variance;
} km_iteration;

typedef struct {
    size_t k;       /* as asked for */
    size_t count;   /* centers: k, or fewer if there are fewer distinct rows; any while seeding */
    size_t restart; /* which of the differently seeded fits of this k */
    km_phase phase;
    km_stage stage;
    size_t round;   /* of seeding */
    bool wants_far; /* the next pass must collect its farthest rows */
    bool converged;
    double objective; /* as the latest pass measured it */

    /* In stored order. Until a pass has measured them, all but the centers are 0. */
    double *centers;    /* count × dim */
    double *variances;  /* count × dim */
    double *precisions; /* count × dim where each cluster has its own shape, else NULL */
    double *weights;    /* total weight */
    double *priors;
    uint64_t *sizes;   /* rows */
    uint32_t *numbers; /* the number that users see: a permutation */

    size_t iterations;
    km_iteration *history; /* one per iteration */
} km_fit;

/* The table as the first read saw it. Every pass is checked against it. */
typedef struct {
    km_row_counts counts; /* no rows for bare centers, which have met no table yet */
    bool fingerprinted;   /* false if the table was seen through SQL */
    double weight;
    double *means, *variances; /* per feature, weighted; of unit rows where the schema says so */
} km_census;

typedef struct {
    char *method, *metric, *init; /* names from the tables in cluster/ */
    uint64_t seed;
    size_t max_iterations;
    double tolerance;
} km_settings;

/* Weighted rows that stand for the table. */
typedef struct {
    size_t count;
    double *values;  /* count × dim */
    double *weights; /* they add up to the table's weight */
} km_points;

typedef struct {
    km_settings settings;
    km_schema *schema;
    km_census census;
    double *precisions;  /* per feature, where all clusters share them, else NULL */
    bool given_start;    /* the centers came from the user, and keep their numbers */
    bool keeps_clusters; /* they came from a model, so none may be dropped */
    uint64_t passes;
    uint64_t file_id; /* of the file it was read from, in whatever version; 0 once it is changed */

    size_t fit_count;
    km_fit *fits; /* by rising k. Once finished, there is one per k */

    km_points validation; /* for choosing among several k; dropped once that is done */
    size_t best_k;        /* 0 if there is no clear best, or none yet */
    char *best_rule;      /* why, in a phrase for the user; NULL if there was nothing to choose */

    size_t batch_count; /* fingerprints of the latest batches folded in, oldest first */
    uint64_t batches[KM_RECENT_BATCHES];
} km_model;

/* A model with no fits. Takes over `schema` and copies `settings`. */
km_model *km_model_new(km_schema *schema, const km_settings *settings);
void km_model_free(km_model *model);
void km_census_release(km_census *census);
void km_points_release(km_points *points);

/* Appends a moving KM_LLOYD fit with no centers. Earlier pointers to fits become invalid. */
km_fit *km_model_add_fit(km_model *model, size_t k);

/* Gives a fit new centers, numbered in order, and forgets what was measured about the old. */
void km_fit_set_centers(km_fit *fit, size_t dim, const double *centers, size_t count);
void km_fit_release(km_fit *fit);

/* The inverse of `numbers`: each cluster's stored index. The caller frees it. */
uint32_t *km_fit_order(const km_fit *fit);

/* The seed of one fit's own random choices. */
uint64_t km_fit_seed(const km_model *model, const km_fit *fit);

bool km_model_finished(const km_model *model);
bool km_model_is_centers(const km_model *model);

/* Whether a pass computes this fit: every unfinished one, or all once the model is finished. */
bool km_model_wants(const km_model *model, const km_fit *fit);

/* Whether input that starts with these bytes is a model. */
bool km_model_recognize(km_text start);

/* NULL, with the cause in `error`, unless the stream holds exactly one whole model. */
km_model *km_model_read(km_stream *stream, km_error *error);
void km_model_write(const km_model *model, km_output *output);

/* The bytes that km_model_write writes. The caller frees them. */
km_buffer km_model_encode(const km_model *model);

/* The checksum of the model's file, by which states name it. */
uint64_t km_model_id(const km_model *model);

#endif
