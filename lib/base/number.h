/* Numbers as text, whatever the locale. */
#ifndef KM_BASE_NUMBER_H
#define KM_BASE_NUMBER_H

#include "base/text.h"

/* Appends the shortest decimal that reads back as exactly `value`; as %g, but 17 digits wide. */
void km_number_append(km_buffer *out, double value);

/*
 * Reads all of `text` as a decimal, with `point` for its decimal mark and an optional sign and
 * exponent, and rounds it correctly. One that is too large becomes infinite.
 */
bool km_number_parse(km_text text, char point, double *value);

#endif
