/*
 * Two signs mark a true k, and neither will do alone. The objective bends there, but it also bends
 * where cells happen to pack a cloud well. Its clusters have valleys between them, but so do those
 * of most smaller k. The thresholds below come from trials on generated tables of many shapes.
 */
#include "fit/choose_k.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "fit/choose_mixture.h"
#include "fit/separation.h"
#include "fit/smooth.h"
#include "kernel/mixture.h"

/* A knee is the objective's slope before a k over its slope after, on logarithmic axes. */
#define SLIGHT_KNEE 1.25
#define CLEAR_KNEE 1.5
#define SHARP_KNEE 4.0 /* a sharper one says no more */

/* In standard errors. */
#define PLAIN_RIDGE (-2.0) /* rows lie thickest between the centers */
#define CHANCE_VALLEY 0.75 /* centers settle on chance lumps, so small clusters show this much */
#define FAINT_VALLEY 1.6
#define SURE_VALLEY 3.0 /* a deeper one says no more */

/* A real fit of one more cluster moves the others too, and gains about this much over a split. */
#define REFIT_GAIN 1.5

/* Beside real fits a split is only a floor, and the best of many noisy ones looks too good. */
#define SPLIT_TRUST 0.7

enum { USUAL_VALIDATION_ROWS = 8192, MOST_VALIDATION_ROWS = 65536, VALIDATION_BYTES = 4 << 20 };

size_t km_validation_rows(size_t dim, size_t largest_k)
{
    size_t wanted = KM_MIN(KM_MAX(USUAL_VALIDATION_ROWS, 256 * largest_k), MOST_VALIDATION_ROWS);
    size_t affordable = KM_MAX(VALIDATION_BYTES / (dim * sizeof(double)), 16 * largest_k);
    return KM_MIN(wanted, KM_MAX(affordable, 256));
}

typedef struct {
    double merge_cost, split_gain; /* as in km_separation */
    double overall;                /* the clusters' valleys together, in standard errors */
    double shallowest;             /* of any cluster */
    double parted; /* the clusters with a valley, less those that cut through a group */
} evidence;

static evidence examine(const km_model *model, const km_fit *fit, const double *rounding,
                        km_pool *pool)
{
    km_separation separation = km_separation_of(&fit->clusters, &model->validation, rounding, pool);
    size_t clusters = fit->clusters.count;
    double *depths = separation.valleys;
    evidence result = {separation.merge_cost, separation.split_gain, .shallowest = INFINITY};
    for (size_t c = 0; c < clusters; c++) {
        /* Two neighbors mostly share one valley, so it counts twice in the sum. */
        result.overall += depths[c] / sqrt(2 * (double)clusters);
        result.shallowest = fmin(result.shallowest, depths[c]);
        result.parted +=
            fmax(-1, fmin((depths[c] - CHANCE_VALLEY) / (SURE_VALLEY - CHANCE_VALLEY), 1));
    }
    free(depths);
    return result;
}

/* The slope of a fall by the factor `ratio`, from `fewer` clusters to `more`. */
static double slope(double ratio, size_t fewer, size_t more)
{
    return km_log(fmax(1, fmin(ratio, DBL_MAX))) / km_log((double)more / (double)fewer);
}

static double slope_between(const km_fit *fewer, const km_fit *more)
{
    return fewer->clusters.objective > 0
               ? slope(fewer->clusters.objective / more->clusters.objective, fewer->clusters.count,
                       more->clusters.count)
               : 0;
}

/*
 * A poor neighboring fit must not make a knee, and one may be lacking, as at the end of a range.
 * So the slope before is the gentlest that is known, and the slope after is the steepest.
 */
static double knee_at(const km_model *model, const km_fit *fit, evidence found)
{
    const km_fit *end = model->fits + model->fit_count;
    double before = slope(1 + found.merge_cost, fit->clusters.count - 1, fit->clusters.count);
    if (fit > model->fits && fit[-1].clusters.count < fit->clusters.count)
        before = fmin(before, slope_between(fit - 1, fit));

    double split = slope(1 / (1 - found.split_gain), fit->clusters.count, fit->clusters.count + 1);
    double after = split * (fit + 1 == end ? REFIT_GAIN : SPLIT_TRUST);
    for (const km_fit *next = fit + 1; next < end && next <= fit + 2; next++)
        if (next->clusters.count > fit->clusters.count)
            after = fmax(after, slope_between(fit, next));
    return before < SHARP_KNEE * after ? before / after : before > 0 ? SHARP_KNEE : 0;
}

/* Not above 0 unless both signs show. Of two plain levels of nested groups, the finer wins. */
static double merit_of(double knee, evidence found)
{
    if (knee < SLIGHT_KNEE)
        return 0;
    /* The fainter the one sign, the plainer the other must be. */
    bool together = knee >= CLEAR_KNEE && found.overall * fmin(km_log(knee), 1) >= FAINT_VALLEY;
    return together || found.shallowest >= SURE_VALLEY ? found.parted * km_log(knee) : 0;
}

static const char *choose_by_shape(km_model *model, const double *rounding, km_pool *pool)
{
    double highest = 0;
    evidence most = {0};
    size_t most_parted = 0;
    for (size_t i = 0; i < model->fit_count; i++) {
        const km_fit *fit = &model->fits[i];
        if (fit->clusters.count < 2)
            continue;
        evidence found = examine(model, fit, rounding, pool);
        double merit = merit_of(knee_at(model, fit, found), found);
        if (merit > highest) {
            highest = merit;
            model->best_k = fit->k;
        }
        if (found.parted > most.parted) {
            most = found;
            most_parted = i;
        }
    }
    /* Beside a large group, parting small ones gains no more than cutting it, so nothing bends. */
    if (most.shallowest >= SURE_VALLEY && most_parted + 2 < model->fit_count &&
        model->fits[most_parted].k > model->best_k) {
        model->best_k = model->fits[most_parted].k;
        return "all its clusters have gaps between them, and larger k only cut through groups";
    }
    return model->best_k ? "the objective bends there, and its clusters have gaps between them"
                         : "none has both a bend in the objective and gaps between its clusters";
}

bool km_has_valleys(const km_model *model, const km_fit *best, const double *rounding,
                    km_pool *pool)
{
    if (examine(model, best, rounding, pool).overall <= PLAIN_RIDGE)
        return false;
    for (const km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++)
        if (fit->clusters.count > 1 && examine(model, fit, rounding, pool).overall >= SURE_VALLEY)
            return true;
    return false;
}

void km_choose_best(km_model *model, km_pool *pool)
{
    model->best_k = 0;
    bool mixture = km_fit_is_mixture(&model->fits[0]);
    double copies = (double)model->validation.count / (double)km_distinct_validation_rows(model);
    double *rounding = km_smooth_validation(model);
    const char *rule = mixture ? km_choose_mixture(model, rounding, copies, pool)
                               : choose_by_shape(model, rounding, pool);
    free(rounding);
    free(model->best_rule);
    model->best_rule = km_copy_string(rule);
}
