/* Numbers as text. */
#ifndef KM_BASE_NUMBER_H
#define KM_BASE_NUMBER_H

#include "base/buffer.h"

/* Appends the shortest decimal that reads back as exactly `value`. */
void km_number_append(km_buffer *out, double value);

#endif
