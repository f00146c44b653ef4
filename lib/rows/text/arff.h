/* Weka's ARFF: declarations that stand for a header, then comma-separated rows. */
#ifndef KM_ROWS_TEXT_ARFF_H
#define KM_ROWS_TEXT_ARFF_H

#include "rows/input.h"

/* Zeroed at first. The caller frees both buffers. */
typedef struct {
    km_buffer names;   /* each ending in NUL */
    km_buffer nominal; /* a bool for each: its values are labels, even if they are digits */
} km_arff;

/* Whether the first line that is no comment declares a relation. */
bool km_arff_recognize(km_text start);

/* Takes a line of the declarations. Returns false after the last, which is @data. */
bool km_arff_declare(km_arff *arff, km_text line);

/* How the rows that start `data` are written. */
km_dialect km_arff_dialect(km_text data);

#endif
