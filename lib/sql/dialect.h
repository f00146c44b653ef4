/* How SQL engines differ. In a pattern, $1 and $2 stand for its arguments. */
#ifndef KM_SQL_DIALECT_H
#define KM_SQL_DIALECT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;

    /* Words */
    const char *unquotable;    /* what even a quoted name cannot hold, or NULL */
    const char *string_prefix; /* before the opening quote */
    const char *escaped;       /* characters that take a backslash in a string */
    const char *real_type, *text_type;
    const char *literal; /* digits with an exponent, as a float64 */

    /* Expressions */
    const char *number;  /* a cell as a float64; NULL if it is NaN, or text for which $2 is false */
    const char *printed; /* a float64, such that the client prints all its digits */
    const char *nullable;  /* a float64, such that the planner allows for NULL in its column */
    const char *complaint; /* not true if $1 is NULL; otherwise fails, quoting $1 */
    const char *least;     /* the function, or NULL to compare pair by pair */
    size_t least_arity;    /* the most values to compare at once */

    /* Arrays */
    const char *array; /* the column, made ready to be taken apart */
    const char *array_length;
    const char *element; /* $2 counts from 1 */

    /* Statements */
    /* The relation $1 AS t, with km_weight: its column $2, or 1 if it has none. */
    const char *optional_weight;
    const char *fence; /* ends a subquery whose expressions must not be copied into its users */
    const char *query_setup;   /* for the client; it may stand inside the user's own statement */
    const char *result_setup;  /* for the client, before a query whose result km reads */
    const char *script_setup;  /* for the client, before several statements */
    const char *table_options; /* after the columns in CREATE TABLE */
    const char *forget;        /* removes model $2 from table $1 */

    /* Limits */
    size_t most_columns;  /* in one select list */
    size_t most_features; /* or 0, where the columns are limit enough */
    size_t most_terms;    /* centers × features, in one query */
    const char *export;   /* a command that prints a table as CSV */

    /* Habits */
    char name_quote;
    bool transactions;
    bool loose_columns;   /* a column may stand beside aggregates, and spare one of them */
    bool underflow_fails; /* a product that rounds to 0 is an error */
} km_sql_dialect;

/* Fails, listing the dialects, if `name` is NULL or unknown. */
const km_sql_dialect *km_sql_dialect_find(const char *name);

#endif
