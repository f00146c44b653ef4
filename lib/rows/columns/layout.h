/* The columns that an input has, and the plan of which to take. */
#ifndef KM_ROWS_COLUMNS_LAYOUT_H
#define KM_ROWS_COLUMNS_LAYOUT_H

#include "rows/request.h"

typedef enum {
    KM_NUMBERS,
    KM_WORDS,
    KM_EMPTY,
    KM_IDS, /* this and the next two are known from the file itself */
    KM_WEIGHTS,
    KM_FEATURES,
} km_content;

/* A field of a record, as far as the look-ahead saw. */
typedef struct {
    char *name;
    km_content content;
    size_t elements; /* of the vector it holds; 0 if it holds none */
    bool distinct;   /* no two cells are equal; known for text and integers */
    bool integers;
    bool counts_up; /* integers that rise strictly over many rows */
} km_field;

/* A field, or one element of a vector. */
typedef struct {
    char *name;
    size_t field, element;
} km_column;

typedef struct {
    size_t field_count, column_count; /* 0 for an input with no rows and no shape */
    km_field *fields;
    km_column *columns;
    bool named; /* otherwise the names are made up */
    km_dialect dialect;
} km_layout;

/* All are indexes of columns. */
typedef struct {
    size_t dim;
    size_t *features;
    size_t id, weight, truth; /* or KM_NO_COLUMN */
    size_t watched_count;
    size_t *watched; /* left out for being empty, so a number there is an error */
} km_plan;

/* Gives a layout numeric fields with no names. */
void km_layout_init(km_layout *layout, size_t field_count);

/* Makes up the missing names and lists the columns. */
void km_layout_finish(km_layout *layout);
void km_layout_release(km_layout *layout);

const km_field *km_layout_field(const km_layout *layout, size_t column);

/* The column with this name: `likely` if that has it, else the first, else KM_NO_COLUMN. */
size_t km_layout_find(const km_layout *layout, const char *name, size_t likely);

/* The columns that a list of names, numbers, ranges and globs picks. The caller frees them. */
size_t *km_layout_select(const km_layout *layout, const char *option, const char *list,
                         size_t *count, km_error *error);

/* The one column that an option names. Leaves `column` alone if `value` is NULL. */
bool km_layout_select_one(const km_layout *layout, const char *option, const char *value,
                          size_t *column, km_error *error);

/* Both fill in a zeroed plan: as for a new table, or to fit `request->schema`. */
bool km_plan_choose(km_plan *plan, const km_layout *layout, const km_request *request,
                    km_error *error);
bool km_plan_match(km_plan *plan, const km_layout *layout, const km_request *request,
                   km_error *error);
void km_plan_release(km_plan *plan);

/* Whether the features are neighbouring columns, in order. */
bool km_plan_is_run(const km_plan *plan);

/* Sets a plan's id, weight and truth from the options, else from what the columns are. */
bool km_plan_choose_roles(km_plan *plan, const km_layout *layout, const km_request *request,
                          km_error *error);

/* Says on stderr what a plan takes and leaves. */
void km_plan_announce(const km_plan *plan, const km_layout *layout);

#endif
