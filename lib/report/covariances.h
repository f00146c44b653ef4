/* What reports say of a mixture's covariances. Both do nothing for other fits. */
#ifndef KM_REPORT_COVARIANCES_H
#define KM_REPORT_COVARIANCES_H

#include "model/model.h"
#include "report/json.h"

/* The members `covariance`, `adjusted_bic` and, where there are matrices, `covariances`. */
void km_export_covariances(km_json *json, const km_fit *fit);

/* The strongest correlations within each of the first `most` clusters. */
void km_report_correlations(km_buffer *out, const km_model *model, const km_fit *fit, size_t most);

#endif
