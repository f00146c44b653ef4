/* What one cell of text holds: a number, also as $1,200.50, 1.200,50 €, 12% or (300.00), or not. */
#ifndef KM_TABLE_TEXT_VALUE_H
#define KM_TABLE_TEXT_VALUE_H

#include "table/columns/layout.h"

typedef enum {
    KM_CELL_MISSING,
    KM_CELL_WORD,
    KM_CELL_AMOUNT, /* a number with something unknown attached, such as 12k */
    KM_CELL_VECTOR,
    KM_CELL_INTEGER,
    KM_CELL_NUMBER,       /* the same under either decimal mark, such as 1e5 */
    KM_CELL_POINT,        /* 1.5 or 1,234.5 */
    KM_CELL_COMMA,        /* 1,5 or 1.234,5 */
    KM_CELL_EITHER_POINT, /* 1.234 */
    KM_CELL_EITHER_COMMA, /* 1,234 */
    KM_CELL_KINDS,
} km_cell_kind;

typedef struct {
    km_text digits; /* with their marks, and nothing around them */
    km_unit unit;
    bool unit_first, negative, bracketed;
} km_amount;

static inline bool km_cell_is_numeric(km_cell_kind kind)
{
    return kind >= KM_CELL_VECTOR;
}

static inline bool km_cell_is_text(km_cell_kind kind)
{
    return kind == KM_CELL_WORD || kind == KM_CELL_AMOUNT;
}

km_cell_kind km_cell_classify(const km_request *request, km_text cell);

/* Takes padding, a sign or parentheses, and a currency or a percent sign off a cell. */
km_amount km_amount_split(km_text cell);

/* Correctly rounded, or NaN. Thousands separators must part digits in threes. */
double km_amount_value(km_amount amount, char point);

/* The value of a cell in this column, or NaN if it is missing. Fails if it is neither. */
double km_cell_read(const km_request *request, const km_layout *layout, size_t column,
                    km_text cell);

/* Fails, with the column's name and the cell before the reason. */
_Noreturn void km_cell_refuse(const char *name, km_text cell, const char *why);

/* Under an undecided decimal mark: sets NaN for plain numbers that km_cell_read must judge. */
bool km_cells_are_certain(km_dialect dialect, const km_text *cells, size_t count, double *values);

/* Splits [1, 2], {1,2} or [1. 2.] as km_split_words does. Returns 0 for anything else. */
size_t km_cell_elements(km_text cell, km_text *elements, size_t most);

#endif
