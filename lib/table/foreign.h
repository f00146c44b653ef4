/* Files that km does not read or write, known by their first bytes or their names. */
#ifndef KM_TABLE_FOREIGN_H
#define KM_TABLE_FOREIGN_H

#include "base/text.h"

/* Fails if these bytes cannot start a text table, saying what they are and what to do about it. */
void km_foreign_refuse(const char *name, km_text start);

/* Whether a list split by spaces, which may be NULL, has the word in any letter case. */
bool km_word_is_among(km_text word, const char *list);

/* Whether the extension, without its point, promises some format that is not plain text. */
bool km_foreign_extension(km_text extension);

/* The command that turns a structured NumPy array into CSV. */
extern const char km_foreign_structured[];

#endif
