/* Natural breaks: with one column, the values at which one cluster gives way to the next. */
#ifndef KM_REPORT_BREAKS_H
#define KM_REPORT_BREAKS_H

#include "model/model.h"

/*
 * One fewer than the clusters, rising, in the input's units; or NULL unless clusters are intervals.
 * The caller frees them.
 */
double *km_breaks(const km_model *model, const km_fit *fit);

/* A line of them, if there are any. Unless `complete`, a long one is cut short. */
void km_report_breaks(km_buffer *out, const km_model *model, const km_fit *fit, bool complete);

#endif
