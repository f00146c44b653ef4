/*
 * Text among numbers. A cell of text travels as its code, a float64 made from its hash, so that
 * fingerprints, samples and caches need not know of it. A dictionary remembers what codes stand
 * for.
 */
#ifndef KM_TABLE_DICTIONARY_H
#define KM_TABLE_DICTIONARY_H

#include "base/text.h"

/* Codes run from here to twice as much, beyond any real amount. They are stored in files. */
#define KM_LEAST_CODE 0x1p300

static inline bool km_is_code(double value)
{
    return value >= KM_LEAST_CODE && value < 2 * KM_LEAST_CODE;
}

typedef struct km_dictionary km_dictionary;

km_dictionary *km_dictionary_new(void);
void km_dictionary_free(km_dictionary *dictionary);

/*
 * The code of trimmed text in a feature. A few thousand texts are remembered for each feature. Any
 * number of threads may call this and the next.
 */
double km_dictionary_code(km_dictionary *dictionary, size_t feature, km_text text);

/* Valid until the dictionary is freed. NULL if the text was not remembered. */
const char *km_dictionary_text(km_dictionary *dictionary, double code);

#endif
