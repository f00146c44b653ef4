/* The rows that a query reads, checked and cleaned as the reader of files would. */
#ifndef KM_SQL_RELATION_H
#define KM_SQL_RELATION_H

#include "model/model.h"
#include "sql/builder.h"
#include "table/request.h"

/* The user's options, as typed; NULL where not given. */
typedef struct {
    const char *table, *query;
    const char *columns, *array; /* where the features are, if not where the schema says */
    const char *id;              /* the columns that go beside a label */
    const char *weight, *missing, *na;
    size_t dim; /* of the array, or 0 */
} km_sql_relation;

/* The schema of a new survey. Choices left open come from `earlier`, if that is set. */
km_schema *km_sql_relation_schema(km_sql *sql, const km_sql_relation *source,
                                  const km_schema *earlier);

typedef struct {
    const char **names;
    size_t count;
} km_sql_names;

/* The columns that tell which row a label belongs to: the ids, or else the features. */
km_sql_names km_sql_relation_ids(km_sql *sql, const km_sql_relation *source,
                                 const km_schema *schema);

/*
 * Writes stages up to km_rows, which has the features x1, x2, ..., the weight as `given`, and `w`:
 * the same, or NULL for a row that is not used. For unit rows it has their `scale` too. A bad value
 * fails the query.
 */
void km_sql_rows(km_sql *sql, const km_sql_relation *source, const km_schema *schema);

/*
 * As km_sql_rows, but the last stage has the features scaled, and no rows of weight 0. With `ids`,
 * those columns come along as id1, id2, ..., such rows stay, and the table need have no weights.
 */
void km_sql_scaled_rows(km_sql *sql, const km_sql_relation *source, const km_model *model,
                        const km_sql_names *ids);

/*
 * A float64, or NULL if the cell is missing. Text that is no plain number fails the query, or gives
 * a value that is out of range. `na` holds the list of --na.
 */
const char *km_sql_cell(km_sql *sql, const km_request *na, const char *cell, bool is_weight);

/* Trimmed text, or NULL if the cell is missing. */
const char *km_sql_cell_text(km_sql *sql, const km_request *na, const char *cell);

/* The number of the cell's level from 1, or 0 for one that the fit never saw. */
const char *km_sql_level(km_sql *sql, const km_request *na, const char *cell,
                         const km_levels *levels);

/* Writes the stages that take km_rows, with so many ids, to the features. */
void km_sql_prepare(km_sql *sql, const km_pipeline *pipeline, size_t ids);

/* A feature of km_rows, from 1, as it is in the row of length 1. */
const char *km_sql_unit(km_sql *sql, size_t feature);

/* weight × value, or × its square for a power of 2. A NULL weight is 1. The value is coarse. */
const char *km_sql_weigh(km_sql *sql, const km_schema *schema, const char *weight,
                         const char *value, int power);

/* "x1, x2, ..." for the prefix "x". */
const char *km_sql_series(km_sql *sql, const char *prefix, size_t count);

/* The rows of the last stage as lines of a result. It has `copies`, `w` and the features. */
km_sql_lines km_sql_row_lines(km_sql *sql, size_t dim, const char *part, const char *extra);

#endif
