/* Pictures of a model, each a self-contained SVG document. */
#ifndef KM_REPORT_PLOT_PLOT_H
#define KM_REPORT_PLOT_PLOT_H

#include "report/plot/plotted_rows.h"
#include "score/scores.h"

/* The rows and centers, as km_projection_of places them. */
void km_plot_clusters(km_buffer *out, const km_plotted_rows *plotted);

/* A heat map of how each center differs from the table's mean. */
void km_plot_profile(km_buffer *out, const km_model *model, const km_fit *fit);

/* Scores against k, with the model's best marked. */
void km_plot_scores(km_buffer *out, const km_model *model, const km_scores *scores);

/* The objective and the mean variance against the iteration. */
void km_plot_history(km_buffer *out, const km_model *model, const km_fit *fit);

#endif
