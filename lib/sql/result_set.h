/*
 * The result of a query that km-sql printed, as a database client writes it. Each line is
 *
 *     tag, line, lines, kind, part, item, bytes, v1, v2, ..., end
 *
 * Every line holds its own number and the total, and closes with the word "end". So a result
 * proves itself whole in any order and wherever it is cut. No field ever needs quoting: `bytes` is
 * hexadecimal, and the values are numbers or NULL.
 */
#ifndef KM_SQL_RESULT_SET_H
#define KM_SQL_RESULT_SET_H

#include <stdint.h>

#include "base/stream.h"

/* A tag is the name of the first column as well as its value, so the header is optional. */
#define KM_SQL_STATE_TAG "km_state_1"
#define KM_SQL_MODEL_TAG "km_model_1"
#define KM_SQL_END "end"

/* The format version of a survey's or a pass's `bytes`, in its `part`. Version 1 has 0 there. */
enum { KM_SQL_ABOUT_VERSION = 2 };

/* A survey divides a row's draw by its weight or by this, if that is more, so it stays finite. */
#define KM_SQL_LEAST_DIVISOR 1e-300

/* The values of a line that counts rows start with these. */
enum { KM_SQL_ROWS, KM_SQL_WEIGHT, KM_SQL_EXTRA, KM_SQL_FEATURES };

typedef enum {
    KM_SQL_SURVEY, /* bytes: km_sql_survey_about */
    KM_SQL_PASS,   /* bytes: km_sql_pass_about */
    /* item: rows of weight 0. extra: rows skipped. Means, Σ w·(x - mean)², and with gaps, Σ w */
    KM_SQL_TOTALS,
    /*
     * part: fit. item: center, or -1 for skipped rows. extra: log-likelihood. Σ w·t, Σ w·t², and
     * for covariance matrices, the same for each pair of features
     */
    KM_SQL_SUMS,
    /* The copies of one row. extra: its key in a survey, or its distance in fit `part` */
    KM_SQL_ROW,
    KM_SQL_FILE,   /* item: rank. bytes: a piece of a model's file */
    KM_SQL_CENTER, /* part: k. item: cluster. Values: a feature's position, from 1, and its mean */
    KM_SQL_KINDS,
} km_sql_kind;

typedef struct {
    uint64_t number;
    km_sql_kind kind;
    int64_t part, item;
    km_buffer bytes;
    km_buffer values; /* doubles: finite, or NaN for NULL. Those at the end are left out */
} km_sql_line;

typedef struct {
    km_stream *stream;
    km_buffer text; /* of the line being read */
    size_t count;
    km_sql_line *lines; /* by kind, part and item */
} km_sql_result;

bool km_sql_result_recognize(km_text start, const char *tag);

/* Consumes exactly one whole result, so that several may be concatenated. */
km_sql_result km_sql_result_read(km_stream *stream, const char *tag);
void km_sql_result_release(km_sql_result *result);

/* Releases the result and fails: "the SQL result `fault`". */
_Noreturn void km_sql_result_reject(km_sql_result *result, const char *fault);

/* NaN for NULL. */
double km_sql_value(const km_sql_line *line, size_t index);

#endif
