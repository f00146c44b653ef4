#include "kernel/codes.h"

#include <math.h>
#include <stdlib.h>

#include "kernel/frame.h"

#define EVERY_BYTE_128 0x80808080U

static float float_at(const uint32_t *word)
{
    float value;
    memcpy(&value, word, sizeof value);
    return value;
}

static void to_frame(const km_coding *coding, const km_rows *rows, size_t row, float *vector)
{
    memset(vector, 0, coding->width * sizeof *vector);
    for (size_t j = 0; j < coding->dim; j++) {
        double place = (km_rows_value(rows, row, j) - coding->origin[j]) * coding->stretch[j];
        vector[j] = (float)KM_MIN(KM_MAX(place, -KM_CODE_LIMIT), KM_CODE_LIMIT);
    }
}

static void encode(const km_coding *coding, const float *vector, float levels, km_code *code)
{
    code->step = code->square = 0;
    if (coding->floats) {
        memcpy(code->words, vector, coding->dim * sizeof *vector);
        return;
    }
    float largest = KM_CODE_FLOOR;
    for (size_t j = 0; j < coding->dim; j++)
        largest = KM_MAX(largest, fabsf(vector[j]));
    int32_t square = 0;
    for (size_t j = 0; j < 4 * coding->words; j++) {
        int32_t level = (int32_t)rintf(vector[j] * (levels / largest));
        ((uint8_t *)code->words)[j] = (uint8_t)(level + 128);
        square += level * level;
    }
    code->step = largest / levels;
    code->square = (float)square * (code->step * code->step);
}

static float value_of(const km_coding *coding, const km_code *code, size_t j)
{
    return coding->floats ? float_at(code->words + j)
                          : (float)(((const uint8_t *)code->words)[j] - 128) * code->step;
}

static void add(const km_coding *coding, const km_code *const *codes, const float *weights,
                size_t count, const float *origin, float *sums, float *squares)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < coding->dim; j++) {
            float value = value_of(coding, codes[i], j) - origin[j];
            sums[j] += value * weights[i];
            if (squares)
                squares[j] += value * weights[i] * value;
        }
    }
}

/* `lane` points at the center's first word in its block. */
static float score_one(const km_coding *coding, const km_code *code, const uint32_t *lane)
{
    const uint32_t *extras = lane + coding->words * KM_CODE_LANES;
    float square = float_at(extras + KM_BLOCK_SQUARE * KM_CODE_LANES);
    if (coding->floats) {
        for (size_t j = 0; j < coding->dim; j++) {
            float gap = float_at(code->words + j) - float_at(lane + j * KM_CODE_LANES);
            square += gap * gap;
        }
        return square;
    }
    int32_t product = (int32_t)extras[KM_BLOCK_START * KM_CODE_LANES];
    for (size_t j = 0; j < 4 * coding->words; j++)
        product += ((const uint8_t *)code->words)[j] *
                   ((const int8_t *)(lane + j / 4 * KM_CODE_LANES))[j % 4];
    float step = float_at(extras + KM_BLOCK_STEP * KM_CODE_LANES) * code->step;
    return (float)product * step + (square + code->square);
}

static size_t lane_of(const km_coding *coding, size_t place)
{
    return place / KM_CODE_LANES * km_block_words(coding) + place % KM_CODE_LANES;
}

static void score(const km_coding *coding, const km_code *const codes[2 * KM_CODE_ROWS],
                  const uint32_t *panel, size_t blocks, float *scores)
{
    for (size_t i = 0; i < KM_CODE_ROWS; i++)
        for (size_t place = 0; place < blocks * KM_CODE_LANES; place++)
            *scores++ = score_one(coding, codes[i], panel + lane_of(coding, place));
}

static void least(const float *scores, size_t blocks, uint32_t places[KM_CODE_ROWS])
{
    for (size_t i = 0; i < KM_CODE_ROWS; i++, scores += blocks * KM_CODE_LANES) {
        places[i] = 0;
        for (uint32_t place = 1; place < blocks * KM_CODE_LANES; place++)
            if (scores[place] < scores[places[i]])
                places[i] = place;
    }
}

const km_code_kernels km_code_kernels_scalar = {to_frame, encode, add, score, least};

km_coding km_coding_make(size_t dim, bool floats, const double *origin, const double *stretch)
{
    size_t size = km_code_size(dim, floats), width = KM_ROUND_UP(dim, KM_CODE_LANES);
    double *frame = km_alloc_zeroed_aligned(3 * width, sizeof *frame);
    for (size_t j = 0; j < dim; j++) {
        frame[j] = origin[j];
        frame[width + j] = stretch[j];
        frame[2 * width + j] = stretch[j] > 0 ? 1 / stretch[j] : 0;
    }
    return (km_coding){.kernels = KM_ISA_PICK(km_code_kernels),
                       .dots = km_isa_has_dot(),
                       .dim = dim,
                       .floats = floats,
                       .width = width,
                       .words = (size - sizeof(km_code)) / sizeof(uint32_t),
                       .size = size,
                       .origin = frame,
                       .stretch = frame + width,
                       .shrink = frame + 2 * width};
}

km_coding km_coding_around(const km_space *points, bool floats)
{
    km_frame frame;
    km_frame_init(&frame, points->dim);
    km_frame_fit(&frame, points);
    km_coding coding = km_coding_make(points->dim, floats, frame.rows.origin, frame.rows.stretch);
    km_frame_destroy(&frame);
    return coding;
}

void km_coding_release(km_coding *coding)
{
    free(coding->origin);
}

bool km_code_is_sound(const km_code *code, size_t dim, bool floats)
{
    bool sound = code->step >= 0 && code->step <= KM_CODE_LIMIT / KM_CENTER_LEVELS &&
                 code->square >= 0 &&
                 code->square <= 2 * KM_CODE_LIMIT * KM_CODE_LIMIT * KM_MAX_FEATURES;
    for (size_t j = 0; floats && j < dim; j++)
        sound &= fabsf(float_at(code->words + j)) <= KM_CODE_LIMIT;
    return sound;
}

double km_code_rounding(const km_coding *coding, const km_code *code)
{
    double square = (double)code->step * code->step * (double)coding->dim / 12;
    for (size_t j = 0; coding->floats && j < coding->dim; j++)
        square += 0x1p-48 * float_at(code->words + j) * float_at(code->words + j);
    return square;
}

size_t km_codes_score(const km_coding *coding, const km_code *const *codes, size_t count,
                      const uint32_t *panel, size_t blocks, float *scores)
{
    const km_code *taken[2 * KM_CODE_ROWS];
    for (size_t i = 0; count < KM_LENGTH(taken) && i < KM_LENGTH(taken); i++)
        taken[i] = codes[i < count ? i : 0];
    coding->kernels->score(coding, count < KM_LENGTH(taken) ? taken : codes, panel, blocks, scores);
    return KM_MIN(count, KM_CODE_ROWS);
}

void km_panel_put(const km_coding *coding, uint32_t *panel, size_t place, const km_code *code)
{
    uint32_t *lane = panel + lane_of(coding, place), total = 0;
    uint32_t flip = coding->floats ? 0 : EVERY_BYTE_128;
    size_t words = coding->words;
    for (size_t j = 0; !code && j < words; j++)
        lane[j * KM_CODE_LANES] = 0;
    for (size_t j = 0; code && j < words; j++) {
        uint32_t word = code->words[j], pairs = (word & 0x00ff00ff) + (word >> 8 & 0x00ff00ff);
        total += (pairs * 0x10001 >> 16) - 4 * 128;
        lane[j * KM_CODE_LANES] = word ^ flip;
    }
    lane += words * KM_CODE_LANES;
    float step = code ? -2 * code->step : 0, square = code ? code->square : INFINITY;
    lane[KM_BLOCK_START * KM_CODE_LANES] = 0 - 128 * total;
    memcpy(lane + KM_BLOCK_STEP * KM_CODE_LANES, &step, sizeof step);
    memcpy(lane + KM_BLOCK_SQUARE * KM_CODE_LANES, &square, sizeof square);
}

void km_panel_end(const km_coding *coding, uint32_t *panel, size_t count)
{
    for (size_t place = count; place % KM_CODE_LANES != 0; place++)
        km_panel_put(coding, panel, place, NULL);
}

void km_panel_fill(const km_coding *coding, const double *centers, size_t count, uint32_t *panel)
{
    float *vector = km_alloc_aligned(coding->width * sizeof *vector + coding->size, 1);
    km_code *code = (km_code *)(vector + coding->width);
    km_rows rows = {centers, KM_F64, .count = count, .dim = coding->dim};
    for (size_t place = 0; place < count; place++) {
        km_code_row(coding, &rows, place, KM_CENTER_LEVELS, vector, code);
        km_panel_put(coding, panel, place, code);
    }
    km_panel_end(coding, panel, count);
    free(vector);
}
