/* A cell of a table as a number, with the missing values that the reader of files knows. */
#ifndef KM_SQL_CELL_H
#define KM_SQL_CELL_H

#include "sql/writer.h"
#include "table/request.h"

/*
 * A float64, or NULL if the cell is missing. Text that is no plain number fails the query, or gives
 * a value that is out of range. `na` holds the list of --na.
 */
const char *km_sql_cell(km_sql *sql, const km_request *na, const char *cell, bool is_weight);

#endif
