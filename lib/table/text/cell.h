/* What one cell of text holds. */
#ifndef KM_TABLE_TEXT_CELL_H
#define KM_TABLE_TEXT_CELL_H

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
} km_cell;

static inline bool km_cell_is_numeric(km_cell kind)
{
    return kind >= KM_CELL_VECTOR;
}

static inline bool km_cell_is_text(km_cell kind)
{
    return kind == KM_CELL_WORD || kind == KM_CELL_AMOUNT;
}

km_cell km_cell_classify(const km_request *request, km_text cell);

/* The currency or percent sign of a numeric cell, or 0. */
km_unit km_cell_unit(km_text cell);

/* Sets a cell's value, which is NaN if it is missing. Returns NULL, or what is wrong with it. */
const char *km_field_read(const km_request *request, km_dialect dialect, const km_field *field,
                          km_text cell, double *value);

/* Under an undecided decimal mark: sets NaN for plain numbers that km_field_read must judge. */
bool km_cells_are_certain(km_dialect dialect, const km_text *cells, size_t count, double *values);

/* Splits [1, 2], {1,2} or [1. 2.] as km_split_words does. Returns 0 for anything else. */
size_t km_cell_elements(km_text cell, km_text *elements, size_t most);

#endif
