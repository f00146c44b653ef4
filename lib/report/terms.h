/* Reports on a model of sparse rows. */
#ifndef KM_REPORT_TERMS_H
#define KM_REPORT_TERMS_H

#include "model/sparse.h"
#include "report/json.h"
#include "report/tabular.h"
#include "table/format.h"

/* A line per cluster, with the features that are largest in its center. */
void km_report_terms(km_buffer *out, const km_model *model, const km_fit *fit, bool complete);

/* The members of km_export_table, as far as a sparse table has them. */
void km_export_sparse_table(km_json *json, const km_schema *schema, const km_row_counts *counts,
                            double weight);

/* A fit's centers, spreads and leading terms. */
void km_export_sparse_clusters(km_json *json, km_output *output, const km_model *model,
                               const km_fit *fit);

/* As km_export_centers and km_export_centers_as, a center at a time. */
size_t km_export_sparse_centers(km_buffer *out, km_output *output, const km_model *model,
                                const km_fit *fit, km_tabular_style style);
void km_export_sparse_centers_as(km_output *output, const km_model *model, const km_fit *fit,
                                 km_encoding encoding);

#endif
