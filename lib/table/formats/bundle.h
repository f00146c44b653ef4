/* What .npz and safetensors share: named arrays in one file, each of which is a field. */
#ifndef KM_TABLE_FORMATS_BUNDLE_H
#define KM_TABLE_FORMATS_BUNDLE_H

#include "table/formats/array.h"

typedef struct {
    void *state;
    size_t count;
    char *(*name)(void *state, size_t index); /* for the caller to free */
    /* Sets the member's `bytes`, at the first value. May fail for an array that km cannot read. */
    km_array (*open)(void *state, size_t index, km_source *member);
    void (*close)(void *state);
} km_bundle;

/* For a format's `open`. Takes over the bundle's state. */
void km_bundle_open(km_source *source, km_bundle bundle);
void km_bundle_cut(km_source *source, km_chunk *chunk, size_t rows);
void km_bundle_decode(const km_source *source, km_chunk *chunk);
void km_bundle_close(void *state);

#define KM_BUNDLE_READER \
    .holds_text = true, .cut = km_bundle_cut, .decode = km_bundle_decode, .close = km_bundle_close

#endif
