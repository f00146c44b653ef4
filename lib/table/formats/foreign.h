/* Files that km does not read, known by their first bytes. */
#ifndef KM_TABLE_FORMATS_FOREIGN_H
#define KM_TABLE_FORMATS_FOREIGN_H

#include "base/text.h"

/* If these bytes cannot start a text table: what they are, and what to do about it. */
bool km_foreign_recognize(km_text start, km_error *refusal);

/* The command that turns a structured NumPy array into CSV. */
extern const char km_foreign_structured[];

#endif
