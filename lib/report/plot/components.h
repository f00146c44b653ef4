/* The first two principal components of weighted points. */
#ifndef KM_REPORT_PLOT_COMPONENTS_H
#define KM_REPORT_PLOT_COMPONENTS_H

#include "model/model.h"

typedef struct {
    size_t dim;
    double *mean;        /* holds the loadings too; the caller frees it */
    double *loadings[2]; /* what a unit of each feature adds to a component */
    double shares[2];    /* of the variance */
} km_components;

/* Each feature counts as in km_space: `precisions` has one value per feature, or is NULL. */
km_components km_components_of(const km_points *points, size_t dim, const double *precisions);

void km_components_project(const km_components *components, const double *row, double place[2]);

#endif
