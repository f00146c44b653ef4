/* Every input row replaced by its cluster's center or number, as rows of a file format. */
#ifndef KM_REPORT_QUANTIZE_H
#define KM_REPORT_QUANTIZE_H

#include "model/model.h"
#include "table/reader.h"

typedef struct km_quantizer km_quantizer;

/* The input's, or if km does not write that, CSV for JSON and .npy for arrays. */
km_encoding km_quantizer_encoding(const km_reader *reader);

/* In that format. A skipped row has missing values. Without `header`, text gets none. */
km_quantizer *km_quantizer_begin(const km_model *model, const km_fit *fit, bool header,
                                 const km_reader *reader, km_pool *pool, km_output *output);

/* Numbers, as a .npy array of int32, with -1 for a skipped row. */
km_quantizer *km_label_array_begin(const km_fit *fit, km_pool *pool, km_output *output);

/* The scan to run over the reader. */
km_scan km_quantizer_scan(km_quantizer *quantizer);

/* Ends the table and frees. The caller commits the output. */
void km_quantizer_end(km_quantizer *quantizer);

#endif
