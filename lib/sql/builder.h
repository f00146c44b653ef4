/* SQL text under construction. A query is a chain of named stages: WITH a AS (...), b AS (...) */
#ifndef KM_SQL_BUILDER_H
#define KM_SQL_BUILDER_H

#include "base/buffer.h"
#include "sql/dialect.h"
#include "sql/result_set.h"

/* Zero all but the first two members, and release it when done. */
typedef struct {
    const km_sql_dialect *dialect;
    bool bare; /* leave out what only the engine's own client understands */
    km_buffer text;
    const char *stage, *previous; /* names */
    size_t columns;               /* so far in the current select list */
    km_buffer scraps;             /* pointers to the strings below */
} km_sql;

void km_sql_release(km_sql *sql);

/* These make pieces of SQL, which last until the release. */
const char *km_sql_piece(km_sql *sql, const char *format, ...) KM_PRINTF(2);
const char *km_sql_keep(km_sql *sql, km_buffer *text); /* takes it over */
const char *km_sql_name(km_sql *sql, const char *name);
const char *km_sql_string(km_sql *sql, const char *string);
const char *km_sql_hex(km_sql *sql, km_text bytes);
const char *km_sql_number(km_sql *sql, double value); /* NULL unless it is finite */
const char *km_sql_real(km_sql *sql, const char *expression);

/* From here up, a factor cannot take the square of a coarse value to 0. */
#define KM_SQL_SAFE_FACTOR 1e-60

/*
 * Arithmetic that cannot underflow, for an engine where that is an error. A coarse value is 0 or
 * above 1e-121. In a product, `factor` is any positive number and `value` is coarse, or the square
 * of such.
 */
const char *km_sql_coarse(km_sql *sql, const char *value);
const char *km_sql_coordinate(km_sql *sql, double value); /* a coarse literal */
const char *km_sql_times(km_sql *sql, const char *factor, const char *value);

/* A NULL pattern gives `first`. */
const char *km_sql_expand(km_sql *sql, const char *pattern, const char *first, const char *second);

/* The sum of at least one term, in the order in which km adds features, to round alike. */
const char *km_sql_sum(km_sql *sql, const char *const *terms, size_t count);

/* Room for that many pieces, which lasts until the release. */
const char **km_sql_pieces(km_sql *sql, size_t count);

void km_sql_put(km_sql *sql, const char *format, ...) KM_PRINTF(2);

/* Puts one of the dialect's setups, unless the text is to be bare. */
void km_sql_setup(km_sql *sql, const char *commands);

/* Starts a stage, up to its opening parenthesis. `columns` names them, or is NULL. */
void km_sql_stage(km_sql *sql, const char *name, const char *columns);

/* Starts a select list, to which km_sql_column adds. Past the dialect's limit, that fails. */
void km_sql_select(km_sql *sql);
void km_sql_column(km_sql *sql, const char *format, ...) KM_PRINTF(2);

/* Starts a stage that selects: nothing yet, or all the columns of the one before. */
void km_sql_begin(km_sql *sql, const char *name);
void km_sql_extend(km_sql *sql, const char *name);

/* Ends a stage, whose columns are then computed once. NULL is the stage before. */
void km_sql_end(km_sql *sql, const char *from);

/* Ends a query. */
void km_sql_finish(km_sql *sql);

/* Fails, showing the other route, if `count` of `what` is more than `most`. */
void km_sql_limit(const km_sql *sql, size_t count, size_t most, const char *what);

/* One source of the lines of a result (result_set.h). NULL pieces are 0 or empty. */
typedef struct {
    km_sql_kind kind;
    const char *part, *item, *bytes;
    const char *const *values;
    size_t value_count;
    const char *from;
} km_sql_lines;

/* The line that says what a result answers. Frees `about`. */
km_sql_lines km_sql_about(km_sql *sql, km_sql_kind kind, km_buffer about);

/* Ends a query with all those lines, numbered and tagged. */
void km_sql_result_of(km_sql *sql, const char *tag, const km_sql_lines *sources, size_t count);

#endif
