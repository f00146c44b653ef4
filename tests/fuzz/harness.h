/* What the libFuzzer targets share. */
#ifndef KM_FUZZ_HARNESS_H
#define KM_FUZZ_HARNESS_H

#include <stdint.h>

#include "table/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Runs `attempt`, and returns false if it called km_fail. One that leaks without failing aborts. */
bool fuzz_try(void (*attempt)(km_text bytes, void *context), km_text bytes, void *context);

km_stream *fuzz_stream(km_text bytes);

/* Reads rows with no schema, and again with the one that gives. They must not differ. */
void fuzz_rows(km_text bytes, km_read_options options);

/* A copy of a model or state with its sizes and checksums made right. The caller frees it. */
km_buffer fuzz_reframe(int kind, km_text bytes);

#endif
