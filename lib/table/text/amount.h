/* Numbers as they are formatted for people: $1,200.50, 1.200,50 €, 12% and (300.00). */
#ifndef KM_TABLE_TEXT_AMOUNT_H
#define KM_TABLE_TEXT_AMOUNT_H

#include "table/schema.h"

enum { KM_PERCENT = '%' };

typedef struct {
    km_text digits; /* with their marks, and nothing around them */
    km_unit unit;
    bool unit_first, negative, bracketed;
} km_amount;

/* As km_text_trim. Spreadsheets and web pages also pad with no-break spaces. */
km_text km_amount_trim(km_text text);

/* Takes a sign or parentheses, and a currency or a percent sign, off a trimmed cell. */
km_amount km_amount_split(km_text cell);

/* Reads it with this decimal mark, correctly rounded. Separators must part digits in threes. */
bool km_amount_value(km_amount amount, char point, double *value);

#endif
