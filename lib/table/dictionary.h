/*
 * Text among numbers. A cell of text travels as its code, a float64 made from its hash, so that
 * fingerprints, samples and caches need not know of it. A dictionary remembers what codes stand
 * for.
 */
#ifndef KM_TABLE_DICTIONARY_H
#define KM_TABLE_DICTIONARY_H

#include <math.h>

#include "base/text.h"
#include "base/wire.h"

/* Codes run from here to twice as much, beyond any real amount. They are stored in files. */
#define KM_LEAST_CODE 0x1p300

static inline bool km_is_code(double value)
{
    return value >= KM_LEAST_CODE && value < 2 * KM_LEAST_CODE;
}

/* Whole numbers past 2^53 would merge in a float64. Where they may be levels, they stay text. */
static inline bool km_is_long_code(double value, km_text cell)
{
    if (!(fabs(value) >= 0x1p53))
        return false;
    return !memchr(cell.bytes, '.', cell.size) && !memchr(cell.bytes, 'e', cell.size) &&
           !memchr(cell.bytes, 'E', cell.size);
}

/* What a packed column holds. These are stored in files. */
typedef enum { KM_NO_CODES, KM_SOME_CODES /* perhaps, among numbers */, KM_WORD_CODES } km_holding;

typedef struct km_dictionary km_dictionary;

km_dictionary *km_dictionary_new(void);
void km_dictionary_free(km_dictionary *dictionary);

/*
 * The code of trimmed text in a feature. A few thousand texts, or 4 MB, are remembered for each.
 * Any number of threads may call this and the next.
 */
double km_dictionary_code(km_dictionary *dictionary, size_t feature, km_text text);

/* Remembers a text whose code is known. */
void km_dictionary_add(km_dictionary *dictionary, size_t feature, double code, km_text text);

/* Adds the texts of each feature j as those of `features[j]`, unless that is SIZE_MAX. */
void km_dictionary_copy(km_dictionary *into, const km_dictionary *from, const size_t *features);

/* Reading adds to it. Writing takes NULL as empty, and omits features that have too many texts. */
void km_dictionary_wire(km_wire *wire, km_dictionary *dictionary, size_t dim);

/* Valid until the dictionary is freed. NULL if the text was not remembered. */
const char *km_dictionary_text(km_dictionary *dictionary, double code);

#endif
