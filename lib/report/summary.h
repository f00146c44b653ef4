/* A model as a report for people. */
#ifndef KM_REPORT_SUMMARY_H
#define KM_REPORT_SUMMARY_H

#include "model/model.h"

/*
 * Unless `complete`, about a screen, whatever the model's size. With a NULL `fit`: the only fit, or
 * else an overview of every k followed by the best, if there is one.
 */
void km_report_summary(km_buffer *out, const km_model *model, const km_fit *fit, bool complete);

/* Each cluster's prior, means and variances, in three lines. */
void km_report_clusters(km_buffer *out, const km_model *model, const km_fit *fit);

/* Phrases with no line end, such as "342 rows (2 skipped) of 4 columns". */
void km_report_table_size(km_buffer *out, km_row_counts counts, size_t dim);
void km_report_method(km_buffer *out, const km_model *model);
void km_report_outcome(km_buffer *out, const km_fit *fit);

#endif
