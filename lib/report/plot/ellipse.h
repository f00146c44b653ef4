/* A mixture's component as a picture shows it: the outline at two standard deviations. */
#ifndef KM_REPORT_PLOT_ELLIPSE_H
#define KM_REPORT_PLOT_ELLIPSE_H

#include "method/clusters.h"
#include "report/plot/axes.h"

typedef struct {
    double reach[2]; /* from the center, along each axis */
    double correlation;
} km_ellipse;

/* `loadings` is 2 × dim: what a unit of each feature adds to each axis. */
km_ellipse km_ellipse_of(const km_clusters *clusters, size_t component, const double *loadings);

/* `center` is in pixels. */
void km_ellipse_draw(km_buffer *out, const km_axes *axes, km_ellipse ellipse,
                     const double center[2], const char *color);

#endif
