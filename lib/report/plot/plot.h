/* Pictures of a model, each a self-contained SVG document. */
#ifndef KM_REPORT_PLOT_PLOT_H
#define KM_REPORT_PLOT_PLOT_H

#include "report/plot/plotted_rows.h"
#include "score/scores.h"

/*
 * The rows and centers on two features, given by index in `features`. NULL means the first two
 * principal components, or the features themselves where there are no more than two.
 */
void km_plot_clusters(km_buffer *out, const km_plotted_rows *plotted, const size_t *features);

/* A heat map of how each center differs from the table's mean. */
void km_plot_profile(km_buffer *out, const km_model *model, const km_fit *fit);

/* Scores against k, with the model's best marked. */
void km_plot_scores(km_buffer *out, const km_model *model, const km_scores *scores);

/* The objective and the mean variance against the iteration. */
void km_plot_history(km_buffer *out, const km_model *model, const km_fit *fit);

#endif
