/* States that a database computed: the results of km-sql's survey and step queries. */
#ifndef KM_MODEL_SQL_STATE_H
#define KM_MODEL_SQL_STATE_H

#include "model/state.h"

/* Whether input that starts with these bytes is such a result. 64 are enough. */
bool km_sql_state_recognize(km_text start);

/* Consumes exactly one result, so that several may be concatenated. NULL on error. */
km_state *km_sql_state_read(km_stream *stream, km_error *error);

/* What a query must hand back unchanged, for its result to say what it answers. Free the bytes. */
km_buffer km_sql_survey_about(km_survey *survey, size_t sample_rows);
km_buffer km_sql_pass_about(const km_model *model);

#endif
