#include "kernel/column_sums.h"

#include <math.h>

#include "base/memory.h"

/* Narrow rows are put end to end, so many at a time, to fill whole vectors. */
enum { NARROW = 32, JOINED = 8 };

static void cut(const km_column_job *job, size_t column, size_t power, double *terms)
{
    double place = 0;
    for (size_t i = 0; i < job->rows.count; i++)
        place = fmax(place, fabs(terms[i]) * KM_CUT_HEADROOM);
    for (bool left = true; left;) {
        double part = 0;
        left = false;
        for (size_t i = 0; i < job->rows.count; i++) {
            double upper = terms[i] + place - place;
            part += upper;
            terms[i] -= upper;
            left |= fabs(terms[i]) > 0;
        }
        if (part != 0)
            job->sink(job->context, column % job->dim, power, part);
        place *= KM_CUT_STEP;
    }
}

static void sum(const km_column_job *job)
{
    /* Terms 2t + 1 and 2t + 2 are the halves of term t times x. */
    double terms[7][KM_CUT_TERMS];
    for (size_t j = 0; j < job->rows.dim; j++) {
        for (size_t i = 0; i < job->rows.count; i++) {
            double value = km_rows_value(&job->rows, i, j), x = isnan(value) ? 0 : value;
            terms[0][i] = isnan(value) ? 0 : km_rows_weight(&job->rows, i);
            for (size_t t = 0; t < 3; t++) {
                terms[2 * t + 1][i] = terms[t][i] * x;
                terms[2 * t + 2][i] = fma(terms[t][i], x, -terms[2 * t + 1][i]);
            }
        }
        for (size_t t = !job->weighs; t < KM_LENGTH(terms); t++)
            cut(job, j, (t > 0) + (t > 2), terms[t]);
    }
}

const km_column_kernels km_column_kernels_scalar = {sum};

static void sum_all(km_column_job job, const km_rows *rows)
{
    for (size_t first = 0; first < rows->count; first += KM_CUT_TERMS) {
        job.rows = km_rows_slice(rows, first, KM_MIN(KM_CUT_TERMS, rows->count - first));
        KM_ISA_PICK(km_column_kernels)->sum(&job);
    }
}

void km_column_sums(const km_rows *rows, bool gaps, km_column_sink *sink, void *context)
{
    km_column_job job = {.weighs = gaps || rows->weights, rows->dim, sink, context};
    for (size_t j = 0; j < rows->dim && !job.weighs; j++)
        sink(context, j, 0, (double)rows->count);
    km_rows joined = *rows;
    joined.dim *= JOINED;
    joined.count = rows->dim < NARROW && !rows->weights && !rows->scales ? rows->count / JOINED : 0;
    km_rows rest = km_rows_slice(rows, joined.count * JOINED, rows->count - joined.count * JOINED);
    sum_all(job, &joined);
    sum_all(job, &rest);
}
