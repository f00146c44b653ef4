/* "What are my clusters?": the tables that describe one fit. */
#ifndef KM_REPORT_CLUSTER_TABLE_H
#define KM_REPORT_CLUSTER_TABLE_H

#include "model/model.h"

/* Unless `complete`, a fit with many clusters or columns is cut down to about a screen. */
void km_report_cluster_table(km_buffer *out, const km_model *model, const km_fit *fit,
                             bool complete);

#endif
