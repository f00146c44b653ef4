/* A model as data for other programs. Clusters come in the order of their numbers. */
#ifndef KM_REPORT_EXPORT_H
#define KM_REPORT_EXPORT_H

#include "model/model.h"
#include "report/json.h"
#include "report/tabular.h"
#include "table/format.h"

/* For these two, a NULL `fit` means every fit. What may be long drains `out` to `output`. */
void km_export_json(km_buffer *out, km_output *output, const km_model *model, const km_fit *fit);
void km_export_history(km_buffer *out, const km_model *model, const km_fit *fit,
                       km_tabular_style style);

/* The feature names, then a line per cluster. Returns how many names were guarded. */
size_t km_export_centers(km_buffer *out, km_output *output, const km_model *model,
                         const km_fit *fit, km_tabular_style style);
void km_export_centers_as(km_output *output, const km_model *model, const km_fit *fit,
                          km_encoding encoding);

/* Adds the members that describe a table to the open object. */
void km_export_table(km_json *json, const km_schema *schema, const km_row_counts *counts,
                     const km_moments *moments);

/* The same for the best k and its rule. */
void km_export_choice(km_json *json, const km_model *model);

#endif
