/* Where rows and centers fall in a scatter plot, and what its axes mean. */
#ifndef KM_REPORT_PLOT_PROJECTION_H
#define KM_REPORT_PLOT_PROJECTION_H

#include "report/plot/axes.h"
#include "report/plot/plotted_rows.h"

typedef double km_spot[2];

typedef struct {
    km_spot *spots;   /* the points, then the centers by number. NaN for a gap */
    km_axis axes[2];  /* not yet as wide as the spots */
    double *loadings; /* as km_ellipse_of takes them; NULL unless both axes are made of features */
} km_projection;

/* Where the user chose none: a map, or the columns if there are only one or two. Else none. */
void km_default_columns(const km_model *model, size_t columns[2]);

/* On the plotted columns, or with none, the first two principal components. */
km_projection km_projection_of(const km_plotted_rows *plotted, size_t centers);
void km_projection_release(km_projection *projection);

#endif
