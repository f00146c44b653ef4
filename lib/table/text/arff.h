/* Weka's ARFF: declarations that stand for a header, then comma-separated rows. */
#ifndef KM_TABLE_TEXT_ARFF_H
#define KM_TABLE_TEXT_ARFF_H

#include "table/text/preview.h"

/* Zeroed at first. The caller frees the buffers. */
typedef struct {
    km_buffer names;   /* each ending in NUL */
    km_buffer nominal; /* a bool for each: its values are labels, even if they are digits */
    km_buffer joined;  /* the names as a header, and then the look-ahead */
} km_arff;

/* Whether the first line that is no comment declares a relation. */
bool km_arff_recognize(km_text start);

/* Takes a line of the declarations. Returns false after the last, which is @data. */
bool km_arff_declare(km_arff *arff, km_text line);

/* Sets the dialect of a preview that is yet to be read, and puts a header before its text. */
void km_arff_join(km_arff *arff, km_preview *preview);

/* In the place of km_guess_header. */
bool km_arff_take_header(const km_arff *arff, km_preview *preview, km_source *source);

#endif
