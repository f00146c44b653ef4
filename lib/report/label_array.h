/* Every input row's cluster as a .npy array of int32, with -1 for a skipped row. */
#ifndef KM_REPORT_LABEL_ARRAY_H
#define KM_REPORT_LABEL_ARRAY_H

#include "model/model.h"

typedef struct km_label_array km_label_array;

km_label_array *km_label_array_begin(const km_model *model, const km_fit *fit, km_pool *pool,
                                     km_output *output);

/* The scan to run over the reader. */
km_scan km_label_array_scan(km_label_array *array);

/* Ends the array and frees. The caller commits the output. */
void km_label_array_end(km_label_array *array);

#endif
