/* Signs that a model's clusters may not be the ones its user is after. */
#ifndef KM_REPORT_REMARKS_H
#define KM_REPORT_REMARKS_H

#include "model/model.h"

/* Appends a line for each sign. With a NULL `fit`, only those that concern the whole table. */
void km_report_remarks(km_buffer *out, const km_model *model, const km_fit *fit);

#endif
