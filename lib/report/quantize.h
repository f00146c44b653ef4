/* Every input row replaced by its cluster's center, in the input's own format. */
#ifndef KM_REPORT_QUANTIZE_H
#define KM_REPORT_QUANTIZE_H

#include "model/model.h"
#include "table/writer.h"

typedef struct km_quantizer km_quantizer;

/* A skipped row comes out as missing values. Without `header`, text never gets one. */
km_quantizer *km_quantizer_begin(const km_model *model, const km_fit *fit, bool header,
                                 const km_reader *reader, km_pool *pool, km_output *output);

/* The scan to run over the reader. */
km_scan km_quantizer_scan(km_quantizer *quantizer);

/* Ends the table and frees. The caller commits the output. */
void km_quantizer_end(km_quantizer *quantizer);

#endif
