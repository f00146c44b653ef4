/* What km-sql prints. Each function appends to `sql`, or fails with a message. */
#ifndef KM_SQL_QUERIES_H
#define KM_SQL_QUERIES_H

#include "fit/start.h"
#include "sql/source.h"

/* The results of these two are states. A survey notes `method` and `metric` as typed, or NULL. */
void km_sql_survey(km_sql *sql, const km_sql_source *source, const km_recipe *plan,
                   const char *method, const char *metric);
void km_sql_step(km_sql *sql, const km_sql_source *source, const km_model *model);

void km_sql_assign(km_sql *sql, const km_sql_source *source, const km_model *model,
                   const km_fit *fit);

/* Replaces any stored model of that name. The model is finished, or bare centers. */
void km_sql_store(km_sql *sql, const char *name, const km_model *model);
void km_sql_load(km_sql *sql, const char *name);

#endif
