/* A model that was stored in a database: the result of km-sql's load query. */
#ifndef KM_MODEL_SQL_MODEL_H
#define KM_MODEL_SQL_MODEL_H

#include "model/model.h"

/* Whether input that starts with these bytes is such a result. 64 are enough. */
bool km_sql_model_recognize(km_text start);

/* NULL, with the cause in `error`, unless the stream holds exactly one whole model. */
km_model *km_sql_model_read(km_stream *stream, km_error *error);

#endif
