/* Reading back what was written to a km_output_scratch. */
#ifndef KM_TABLE_BYTES_SCRATCH_H
#define KM_TABLE_BYTES_SCRATCH_H

#include <stdint.h>

#include "base/output.h"
#include "base/stream.h"

uint64_t km_scratch_size(const km_output *scratch);

/* From its start. The stream may outlive it, and nothing more may be written to it. */
km_stream *km_scratch_read(const km_output *scratch, const char *name);

void km_scratch_copy(km_output *output, const km_output *scratch, uint64_t offset, uint64_t size);

#endif
