/*
 * A large priority sample (Duffield, Lund and Thorup), held as codes: the distinct rows with the
 * lowest keys, each with its number of copies. A key is a seeded hash over the row's weight, so the
 * outcome does not depend on the order of offers or of merges. Equal hashes mean equal rows.
 */
#ifndef KM_MODEL_CODED_SAMPLE_H
#define KM_MODEL_CODED_SAMPLE_H

#include "base/threads.h"
#include "base/wire.h"
#include "kernel/codes.h"

enum { KM_MAX_CODED_ROWS = 1 << 26 };

typedef struct {
    size_t capacity;  /* in rows */
    double threshold; /* the chance of a row of the unit weight; infinite to take all that fit */
    double unit;      /* a typical weight */
    uint64_t seed;
} km_sampling;

void km_sampling_wire(km_wire *wire, km_sampling *sampling);

typedef struct km_coded_sample km_coded_sample;

/* The bytes that a row takes in a sample. */
size_t km_coded_row_size(size_t dim, bool floats);

km_coded_sample *km_coded_sample_new(size_t dim, bool floats, km_sampling sampling);
void km_coded_sample_free(km_coded_sample *sample);

/* Workers may call this at once. `hashes` are those of km_rows_inspect. */
void km_coded_sample_offer(km_coded_sample *sample, const km_coding *coding, const km_rows *rows,
                           const uint64_t *hashes);

/* Whether it is not NULL, and could have been drawn in that way. */
bool km_coded_sample_follows(const km_coded_sample *sample, bool floats, km_sampling sampling);

/* Whether both are NULL, or were drawn in the same way, as a merge needs. */
bool km_coded_samples_match(const km_coded_sample *a, const km_coded_sample *b);
void km_coded_sample_merge(km_coded_sample *into, const km_coded_sample *from);

typedef struct {
    size_t count;
    const km_code **codes; /* they lie in the sample */
    double *weights;       /* how much of the table each stands for, in the unit weight */
    bool whole;            /* no row that was offered is missing */
} km_coded_rows;

/* In an order that is as good as random. */
km_coded_rows km_coded_sample_rows(km_coded_sample *sample, km_pool *pool);
void km_coded_rows_release(km_coded_rows *rows);

/* How many of the table's rows equal the one that a sample's code was made from. */
uint64_t km_code_copies(const km_code *code);

/* Returns `sample` when writing; else a new one, to be freed even if the wire went bad. */
km_coded_sample *km_coded_sample_wire(km_wire *wire, km_coded_sample *sample, size_t dim);

#endif
