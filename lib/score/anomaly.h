/* How strange rows are to a fit. */
#ifndef KM_SCORE_ANOMALY_H
#define KM_SCORE_ANOMALY_H

#include "model/model.h"

/* The clusters that are not tiny. An outlier may well be a cluster of its own, at distance 0. */
typedef struct {
    const km_pipeline *pipeline;
    km_space space;
    double typical; /* the mean squared distance of their rows */
} km_anomaly;

km_anomaly km_anomaly_make(const km_model *model, const km_fit *fit);
void km_anomaly_release(km_anomaly *anomaly);

/*
 * Each row's distance from the nearest of those clusters, over the typical one. The rows are
 * columns, and are not clipped. Workers may call this at once.
 */
void km_anomaly_scores(const km_anomaly *anomaly, const km_rows *columns, double *scores);

#endif
