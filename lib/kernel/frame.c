#include "kernel/frame.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* The frame is fitted to this many centers at most, so that it costs next to nothing. */
enum { SAMPLE = 32 };

/* A feature this many times wider than the others would double the step of their bytes. */
enum { DOMINANCE = 6 };

static km_shift shift_new(size_t dim)
{
    size_t length = dim + KM_FRAME_PADDING;
    double *wide = km_alloc(2 * length, sizeof *wide);
    float *narrow = km_alloc(2 * length, sizeof *narrow);
    return (km_shift){wide, wide + length, narrow, narrow + length, false, false};
}

void km_frame_init(km_frame *frame, size_t dim)
{
    *frame = (km_frame){dim, 0, km_alloc(dim, sizeof(double)), shift_new(dim), shift_new(dim)};
}

void km_frame_destroy(km_frame *frame)
{
    free(frame->precisions);
    free(frame->rows.origin);
    free(frame->rows.origin32);
    free(frame->ratios.origin);
    free(frame->ratios.origin32);
}

/* Returns whether they are unchanged. Those of single centers never count as unchanged. */
static bool fit_precisions(km_frame *frame, const km_space *space)
{
    bool same = !space->precisions || !space->precision_stride;
    for (size_t j = 0; j < frame->dim; j++) {
        double first = space->precisions ? space->precisions[j] : 1;
        same &= first == frame->precisions[j];
        frame->precisions[j] = first;
    }
    if (!space->precisions || !space->precision_stride)
        return same;
    for (size_t c = 1; c < space->count; c++) {
        const double *own = space->precisions + c * frame->dim;
        for (size_t j = 0; j < frame->dim; j++)
            frame->precisions[j] = KM_MAX(frame->precisions[j], own[j]);
    }
    for (size_t j = 0; j < frame->dim; j++) {
        frame->precisions[j] = KM_MAX(frame->precisions[j], DBL_MIN);
        frame->ratios.stretch[j] = 1 / frame->precisions[j];
    }
    return false;
}

static double median_of_3(double a, double b, double c)
{
    double low = KM_MIN(a, b), high = KM_MAX(a, b);
    high = KM_MIN(high, c);
    return KM_MAX(low, high);
}

/* A point among the bulk of the centers, whatever a few far ones do: Tukey's median of medians. */
static void find_pilot(const km_space *space, double *pilot)
{
    const double *nine[9];
    /* Neighbors go to different threes, so that even of three centers no one decides. */
    for (size_t i = 0; i < 9; i++)
        nine[i % 3 * 3 + i / 3] = space->centers + i * space->count / 9 * space->dim;
    for (size_t j = 0; j < space->dim; j++)
        pilot[j] = median_of_3(median_of_3(nine[0][j], nine[1][j], nine[2][j]),
                               median_of_3(nine[3][j], nine[4][j], nine[5][j]),
                               median_of_3(nine[6][j], nine[7][j], nine[8][j]));
}

/* Zeros are left out, and 1 stands in if there is nothing else. */
static double positive_median(const double *values, size_t count)
{
    double sorted[SAMPLE];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i] == 0)
            continue;
        size_t at = kept++;
        for (; at > 0 && sorted[at - 1] > values[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = values[i];
    }
    return kept ? sorted[(kept - 1) / 2] : 1;
}

/* Finds the mean of the centers that are not far out. Returns a typical distance. */
static double find_origin(const km_frame *frame, const km_space *space, double *origin)
{
    size_t dim = frame->dim, count = KM_MIN(space->count, SAMPLE), kept = 0;
    uint32_t sample[SAMPLE], zeros[SAMPLE] = {0};
    for (size_t i = 0; i < count; i++)
        sample[i] = (uint32_t)(i * space->count / count);
    double distances[SAMPLE];
    find_pilot(space, origin);
    km_space pilot = {1, dim, origin, frame->precisions, 0};
    km_rows centers = {space->centers, KM_F64, .count = space->count, .dim = dim};
    km_distances_pairs(&pilot, &centers, sample, zeros, count, distances);
    double spread = positive_median(distances, count);

    memset(origin, 0, dim * sizeof *origin);
    for (size_t i = 0; i < count; i++) {
        if (distances[i] > 64 * spread)
            continue;
        kept++;
        for (size_t j = 0; j < dim; j++)
            origin[j] += space->centers[sample[i] * dim + j];
    }
    for (size_t j = 0; j < dim; j++)
        origin[j] /= (double)kept;
    return spread;
}

/*
 * The limits keep km_distance's own overflow above, and its underflow below, every length that the
 * screens trust: 2^90 / scale² < DBL_MAX, and KM_MAX_FEATURES × stretch² × 2^-1074 < the floor.
 */
static double choose_scale(const km_frame *frame, double spread)
{
    double largest = 1;
    for (size_t j = 0; j < frame->dim; j++)
        largest = KM_MAX(largest, frame->precisions[j]);
    double limit = fmin(0x1p400, 0x1p490 / sqrt(largest));
    double wanted = fmin(fmax(1 / sqrt(spread), 0x1p-400), limit);
    bool near = frame->scale <= fmin(2 * wanted, limit) && frame->scale >= wanted / 4;
    return near ? frame->scale : ldexp(1, ilogb(wanted));
}

/* Any origin is correct, so it moves to the nearest float32 unless that is far. */
static void narrow(km_shift *shift, size_t dim)
{
    double moved = 0, length = 0, greatest = 0;
    bool normal = true;
    for (size_t j = 0; j < dim; j++) {
        double stretch = shift->stretch[j];
        shift->origin32[j] = (float)shift->origin[j];
        shift->stretch32[j] = (float)stretch;
        normal &= stretch == 0 || isnormal(shift->stretch32[j]);
        greatest = KM_MAX(greatest, stretch);
        moved += fabs(shift->origin32[j] - shift->origin[j]) * stretch;
        length += shift->origin[j] * stretch * (shift->origin[j] * stretch);
    }
    shift->exact32 = normal && moved <= 1;
    shift->scaled32 = shift->exact32 && length <= 64 && greatest <= 0x1p60;
    for (size_t j = 0; j < dim && shift->exact32; j++)
        shift->origin[j] = shift->origin32[j];
}

bool km_frame_fit(km_frame *frame, const km_space *space)
{
    bool same = fit_precisions(frame, space);
    double *origin = km_alloc(frame->dim, sizeof *origin);
    double spread = find_origin(frame, space, origin), scale = choose_scale(frame, spread);
    km_space before = {1, frame->dim, frame->rows.origin, frame->precisions, 0};
    same = same && scale == frame->scale && km_distance(&before, 0, origin) <= spread;
    if (!same) {
        frame->scale = scale;
        memcpy(frame->rows.origin, origin, frame->dim * sizeof *origin);
        for (size_t j = 0; j < frame->dim; j++)
            frame->rows.stretch[j] = scale * sqrt(frame->precisions[j]);
        narrow(&frame->rows, frame->dim);
    }
    free(origin);
    return same;
}

size_t km_frame_dominant(const km_frame *frame, const km_space *space, uint32_t *features,
                         size_t most)
{
    size_t dim = frame->dim, count = KM_MIN(space->count, SAMPLE);
    double *spreads = km_alloc(dim, sizeof *spreads), rest = 0;
    for (size_t i = 0; i < count; i++) {
        const double *center = space->centers + i * space->count / count * dim;
        for (size_t j = 0; j < dim; j++)
            spreads[j] += fabs(center[j] - frame->rows.origin[j]) * frame->rows.stretch[j];
    }
    /* The widest are set aside, and then judged against the mean of the rest. */
    most = KM_MIN(most, dim / 4);
    for (size_t i = 0; i < most; i++) {
        features[i] = 0;
        for (uint32_t j = 1; j < dim; j++)
            features[i] = spreads[j] > spreads[features[i]] ? j : features[i];
        spreads[features[i]] = -spreads[features[i]];
    }
    for (size_t j = 0; j < dim; j++)
        rest += KM_MAX(spreads[j], 0) / (double)(dim - most);
    size_t found = 0;
    while (found < most && -spreads[features[found]] > DOMINANCE * rest)
        found++;
    free(spreads);
    return found;
}

float km_frame_above(const km_frame *frame, double distance)
{
    return (float)(sqrt(distance * frame->scale * frame->scale + KM_FRAME_FLOOR) * (1 + 0x1p-20));
}
