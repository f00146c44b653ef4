/* What km-sql prints, appended to `sql`, and the way back from the results. */
#ifndef KM_SQL_QUERIES_H
#define KM_SQL_QUERIES_H

#include "fit/start.h"
#include "sql/relation.h"

/* The results of these two are states. A survey notes `method` and `metric` as typed, or NULL. */
void km_sql_survey(km_sql *sql, const km_sql_relation *source, const km_recipe *plan,
                   const char *method, const char *metric);
void km_sql_step(km_sql *sql, const km_sql_relation *source, const km_model *model);

void km_sql_assign(km_sql *sql, const km_sql_relation *source, const km_model *model,
                   const km_fit *fit);

/* Replaces any stored model of that name. The model is finished, or a file of centers. */
void km_sql_store(km_sql *sql, const char *name, const km_model *model);
void km_sql_load(km_sql *sql, const char *name);

/* What a query must hand back unchanged, for its result to say what it answers. Free the bytes. */
km_buffer km_sql_survey_about(km_survey *survey, size_t sample_rows);
km_buffer km_sql_pass_about(const km_model *model);

/* As km_state_read and km_model_read, from the result of a survey or a step, and of a load. */
km_state *km_sql_state_read(km_stream *stream);
km_model *km_sql_model_read(km_stream *stream);

/* Fails, saying how else to get a model that has this option. */
_Noreturn void km_sql_refuse_preparation(const char *option);

#endif
