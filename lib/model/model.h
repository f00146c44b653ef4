/* A model: the choices made at the start, and for each k what the next pass must compute. */
#ifndef KM_MODEL_MODEL_H
#define KM_MODEL_MODEL_H

#include "base/output.h"
#include "base/stream.h"
#include "method/method.h"
#include "model/coded_sample.h"
#include "prepare/pipeline.h"

#define KM_MAX_K 1048576
#define KM_MAX_CANDIDATES (8 * (size_t)KM_MAX_K)
#define KM_MAX_FITS 65536
#define KM_RECENT_BATCHES 64

/* What the next pass is for. */
typedef enum {
    KM_SAMPLING, /* seeding: gathers a coded sample, on which a tree finds the centers */
    KM_PROBING,  /* seeding: an iteration through the tree's groups */
    KM_DRAWING,  /* seeding: draws rows by their squared distance from the centers */
    KM_WEIGHING, /* seeding: the centers are candidates, and the sums weigh them */
    KM_STARTING, /* an iteration of the method that starts the model's own */
    KM_ITERATING,
    KM_MEASURING, /* the last, which leaves the centers alone */
    KM_FINISHED,
} km_stage;

/* Measured by the pass that led to an update. */
typedef struct {
    double objective, mean_variance;
} km_iteration;

typedef struct {
    size_t k;       /* as asked for */
    size_t restart; /* which of the differently seeded fits of this k */
    uint64_t seed;  /* of its own random choices */

    km_clusters
        clusters;      /* k, or fewer if there are fewer distinct rows; any number while seeding */
    uint32_t *numbers; /* the number that users see for each: a permutation */

    km_stage stage;
    size_t round;   /* of seeding */
    bool wants_far; /* the next pass must collect its farthest rows */
    bool converged;
    km_sampling sampling; /* for KM_SAMPLING */
    uint64_t sampled;     /* the distinct rows that a tree was fitted to, or 0 */
    bool approximate;     /* it finished without an exact pass */
    double silhouette;    /* of a sample, once a model with several k is finished; else NaN */
    size_t iterations;
    km_iteration *history; /* one per iteration */

    const km_method *variant; /* which of its method's it is; NULL if that has none */
    double adjusted_bic;      /* by which a mixture was compared with others; else NaN */
} km_fit;

typedef enum { KM_USUAL, KM_FAST, KM_BEST } km_effort;

typedef struct {
    const km_method *method;
    const km_metric *metric;
    char *init; /* the name of a seeding; NULL where the centers were given */
    km_choices preparations;
    uint64_t seed;
    size_t max_iterations;
    double tolerance;
    km_effort effort;
    double min_size, max_size; /* for km_balanced. 0 is no bound; with none, sizes are equal */
    bool given_start;          /* the centers came from the user, and keep their numbers */
    bool keeps_clusters;       /* they came from a model, so none may be dropped */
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
    km_pipeline pipeline;
    km_geometry geometry;

    /* The table as the first read saw it. A file of centers has met none yet, and has no rows. */
    km_row_counts counts;
    bool fingerprinted; /* false if the table was seen through SQL */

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

/* Sets up the pipeline and the geometry, from the schema and the settings. */
void km_model_prepare(km_model *model);

/* Sets up the geometry anew, once the pipeline has learned what the features are. */
void km_model_take_features(km_model *model);

void km_points_release(km_points *points);

/* Appends an iterating fit with no centers. Earlier pointers to fits become invalid. */
km_fit *km_model_add_fit(km_model *model, size_t k, size_t restart);

/* Appends such fits for each variant of the method, and each restart. */
void km_model_add_fits(km_model *model, size_t k, size_t restarts);

/* Also gives the clusters the method of that stage. */
void km_fit_enter(km_fit *fit, const km_settings *settings, km_stage stage);

static inline bool km_fit_is_seeding(const km_fit *fit)
{
    return fit->stage < KM_STARTING;
}

static inline bool km_fit_is_mixture(const km_fit *fit)
{
    return km_method_has_likelihood(fit->clusters.method);
}

/* Gives a fit new centers, numbered in order, and forgets what was measured about the old. */
void km_fit_set_centers(km_fit *fit, const double *centers, size_t count);

/* The same, and takes over the array. */
void km_fit_take_centers(km_fit *fit, double *centers, size_t count);
void km_fit_release(km_fit *fit);

/* The inverse of `numbers`: each cluster's stored index. The caller frees it. */
uint32_t *km_fit_order(const km_fit *fit);

/* The first fit with that k, or NULL. */
const km_fit *km_model_fit(const km_model *model, size_t k);

bool km_fits_finished(const km_fit *fits, size_t count);
bool km_model_finished(const km_model *model);

/* Whether it is a file of centers that has met no table yet. */
bool km_model_is_centers(const km_model *model);

/* Whether the table's moments are only an estimate, which the next pass replaces. */
bool km_model_lacks_moments(const km_model *model);

/* The rows in its smallest cluster. */
uint64_t km_fit_smallest(const km_fit *fit);

/* The best k, or for want of one, that which km-eval(1) describes. */
size_t km_model_suggested_k(const km_model *model);

/* Whether a pass computes this fit: every unfinished one, or all once the model is finished. */
bool km_model_wants(const km_model *model, const km_fit *fit);

/* Fails unless the stream holds exactly one whole model file. */
km_model *km_model_read(km_stream *stream);
void km_model_write(const km_model *model, km_output *output);

/* The bytes that km_model_write writes. The caller frees them. */
km_buffer km_model_encode(const km_model *model);

/* The checksum of the model's file, by which states name it. */
uint64_t km_model_id(const km_model *model);

#endif
