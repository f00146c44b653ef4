/* Codes: lanes are a row's features, or a panel's centers. codes.c has the definitions. */
#include "kernel/codes.h"

#include <math.h>

#include "kernel/simd/lanes.h"

/* Rows scored at once against two vectors of centers, as registers allow. */
#if VECTOR_BYTES == 64 || defined(__aarch64__)
enum { ROWS = KM_CODE_ROWS };
#else
enum { ROWS = KM_CODE_ROWS / 2 };
#endif

INLINE i32v i32_min(i32v a, i32v b)
{
    return (i32v)SIMDE(min_epi32)((integer_register)a, (integer_register)b);
}

INLINE i32v i32_add(i32v a, i32v b)
{
    return a + b;
}

INLINE i32v least_floats(i32v a, i32v b)
{
    return (i32v)f32_min((f32v)a, (f32v)b);
}

/* Every lane of the result combines all lanes. */
INLINE i32v i32_reduce(i32v values, i32v combine(i32v, i32v))
{
#if VECTOR_BYTES == 64
    values = combine(values, (i32v)_mm512_shuffle_f32x4((f32v)values, (f32v)values, 0x4e));
    values = combine(values, (i32v)_mm512_shuffle_f32x4((f32v)values, (f32v)values, 0xb1));
#elif VECTOR_BYTES == 32
    values = combine(values, (i32v)simde_mm256_permute2f128_ps((f32v)values, (f32v)values, 1));
#endif
    values = combine(values, (i32v)SIMDE(shuffle_ps)((f32v)values, (f32v)values, 0x4e));
    return combine(values, (i32v)SIMDE(shuffle_ps)((f32v)values, (f32v)values, 0xb1));
}

INLINE i32v i32_load_bytes(const uint8_t *from)
{
#if VECTOR_BYTES == 64
    return (i32v)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#else
    return (i32v)SIMDE(cvtepu8_epi32)(load_low_bytes((const char *)from, LANES32));
#endif
}

/* Stores the low bytes of the first `count` lanes, or of all if there are no more. */
INLINE void i32_store_bytes(uint8_t *to, i32v values, size_t count)
{
#if VECTOR_BYTES == 64
    __m128i bytes = _mm512_cvtepi32_epi8((__m512i)values);
#else
    simde__m128i quads[QUADS];
    values &= 0xff;
    memcpy(quads, &values, sizeof values);
    simde__m128i halves = simde_mm_packs_epi32(quads[0], quads[QUADS - 1]);
    simde__m128i bytes = simde_mm_packus_epi16(halves, halves);
#endif
    if (count >= LANES32) {
        memcpy(to, &bytes, LANES32);
        return;
    }
    UNROLLED
    for (size_t i = 0; i < LANES32; i += 4)
        if (i < count)
            memcpy(to + i, (const char *)&bytes + i, 4);
}

INLINE f64v placed(f64v values, double scale, const km_coding *coding, size_t j)
{
    return (values * scale - f64_load(coding->origin + j)) * f64_load(coding->stretch + j);
}

INLINE f32v held(f64v low, f64v high)
{
    return f32_min(f32_max(f32_narrow(low, high), f32_splat(-KM_CODE_LIMIT)),
                   f32_splat(KM_CODE_LIMIT));
}

INLINE void typed_to_frame(km_type type, km_coding coding, const km_rows *rows, size_t row,
                           float *vector)
{
    row_array array = array_of(type, rows->values, rows->count, rows->dim);
    const char *start = row_at(array, row);
    double scale = rows->scales ? rows->scales[row] : 1;
    size_t j = 0, dim = rows->dim;
    for (; j + LANES32 <= dim; j += LANES32) {
        size_t next = j + LANES64;
        f64v low = placed(f64_load_values(type, start, j), scale, &coding, j);
        f64v high = placed(f64_load_values(type, start, next), scale, &coding, next);
        f32_store(vector + j, held(low, high));
    }
    for (; j < coding.width; j += LANES32) {
        f64v halves[2] = {0};
        UNROLLED
        for (size_t i = 0; i < 2; i++) {
            size_t at = j + i * LANES64;
            if (at < dim)
                halves[i] = placed(f64_load_some(type, start, at, lanes_left(at, dim), array.end),
                                   scale, &coding, at);
        }
        f32_store(vector + j, held(halves[0], halves[1]));
    }
}

static void to_frame(const km_coding *coding, const km_rows *rows, size_t row, float *vector)
{
    WITH_TYPE(rows->type, typed_to_frame, *coding, rows, row, vector);
}

static void encode(const km_coding *coding, const float *vector, float levels, km_code *code)
{
    if (coding->floats) {
        km_code_kernels_scalar.encode(coding, vector, levels, code);
        return;
    }
    size_t length = 4 * coding->words;
    /* Floats that are not negative rank as their bits do. */
    i32v tops = (i32v)f32_splat(KM_CODE_FLOOR), squares = {0};
    for (size_t j = 0; j < length; j += LANES32)
        tops = i32_max(tops, (i32v)f32_abs(f32_load(vector + j)));
    f32v largest = (f32v)i32_reduce(tops, i32_max), inverse = levels / largest;
    /* Adding this rounds to an integer, and leaves that plus 128 in the low byte. */
    const f32v magic = f32_splat(0x1.8p23F + 128);
    for (size_t j = 0; j < length; j += LANES32) {
        i32v shifted = (i32v)(f32_load(vector + j) * inverse + magic),
             level = shifted - (i32v)magic;
        squares += level * level;
        i32_store_bytes((uint8_t *)code->words + j, shifted, length - j);
    }
    code->step = largest[0] / levels;
    code->square = (float)i32_reduce(squares, i32_add)[0] * (code->step * code->step);
}

/* Codes that share each visit to the sums. */
enum { ADDED = 4 };

typedef struct {
    const km_code *codes[ADDED];
    f32v steps[ADDED], weights[ADDED];
} addends;

/* Beyond the last feature, this reads what follows a code, and `real` hides that. */
INLINE void add_vector(bool floats, size_t count, const addends *in, const float *origin,
                       float *sums, float *squares, size_t j, i32v real)
{
    f32v from = f32_load(origin + j), sum = f32_load(sums + j);
    f32v square = squares ? f32_load(squares + j) : sum;
    UNROLLED
    for (size_t i = 0; i < count; i++) {
        const uint32_t *words = in->codes[i]->words;
        f32v values =
            floats ? f32_load(words + j)
                   : in->steps[i] * __builtin_convertvector(
                                        i32_load_bytes((const uint8_t *)words + j) - 128, f32v);
        values = (f32v)((i32v)values & real) - from;
        sum += values * in->weights[i];
        square += values * in->weights[i] * values;
    }
    f32_store(sums + j, sum);
    if (squares)
        f32_store(squares + j, square);
}

INLINE void add_some(bool floats, size_t count, size_t dim, const km_code *const *codes,
                     const float *weights, const float *origin, float *sums, float *squares)
{
    addends in;
    const char *later[ADDED];
    UNROLLED
    for (size_t i = 0; i < count; i++) {
        in.codes[i] = codes[i];
        in.steps[i] = f32_splat(codes[i]->step);
        in.weights[i] = f32_splat(weights[i]);
        later[i] = (const char *)codes[i + KM_CODE_ROWS];
    }
    size_t j = 0;
    for (; j + LANES32 <= dim; j += LANES32) {
        UNROLLED
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch(later[i] + j * (floats ? sizeof(float) : 1));
        add_vector(floats, count, &in, origin, sums, squares, j, i32_splat(-1));
    }
    UNROLLED
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(later[i] + km_code_size(dim, floats) - 1);
    if (j < dim)
        add_vector(floats, count, &in, origin, sums, squares, j,
                   i32_lane_numbers() < (int32_t)(dim - j));
}

INLINE void add_all(bool floats, size_t dim, const km_code *const *codes, const float *weights,
                    size_t count, const float *origin, float *sums, float *squares)
{
    size_t i = 0;
    for (; i + ADDED <= count; i += ADDED)
        add_some(floats, ADDED, dim, codes + i, weights + i, origin, sums, squares);
    for (; i < count; i++)
        add_some(floats, 1, dim, codes + i, weights + i, origin, sums, squares);
}

static void add(const km_coding *coding, const km_code *const *codes, const float *weights,
                size_t count, const float *origin, float *sums, float *squares)
{
    if (coding->floats)
        add_all(true, coding->dim, codes, weights, count, origin, sums, squares);
    else if (squares)
        add_all(false, coding->dim, codes, weights, count, origin, sums, squares);
    else
        add_all(false, coding->dim, codes, weights, count, origin, sums, NULL);
}

/* `lanes` point at the first words of `vectors` vectors of centers. */
INLINE void score_floats(size_t vectors, size_t words, const km_code *const *codes,
                         const uint32_t *const lanes[2], float *scores, size_t stride)
{
    f32v sums[ROWS][2];
    UNROLLED
    for (size_t i = 0; i < ROWS * vectors; i++)
        sums[i / vectors][i % vectors] =
            f32_load(lanes[i % vectors] + (words + KM_BLOCK_SQUARE) * KM_CODE_LANES);
    for (size_t j = 0; j < words; j++) {
        UNROLLED
        for (size_t i = 0; i < ROWS * vectors; i++) {
            f32v gap = (f32v)i32_splat((int32_t)codes[i / vectors]->words[j]) -
                       f32_load(lanes[i % vectors] + j * KM_CODE_LANES);
            sums[i / vectors][i % vectors] += gap * gap;
        }
    }
    UNROLLED
    for (size_t i = 0; i < ROWS * vectors; i++)
        f32_store(scores + i / vectors * stride + i % vectors * LANES32,
                  sums[i / vectors][i % vectors]);
}

INLINE void score_bytes(bool dots, bool fetches, size_t vectors, size_t words,
                        const km_code *const *codes, const uint32_t *const lanes[2], float *scores,
                        size_t stride)
{
    i32v sums[ROWS][2];
    UNROLLED
    for (size_t i = 0; i < ROWS * vectors; i++)
        sums[i / vectors][i % vectors] =
            i32_load(lanes[i % vectors] + (words + KM_BLOCK_START) * KM_CODE_LANES);
    size_t j = 0;
    do {
        /* All at once, these would wait for each other. */
        if (fetches)
            __builtin_prefetch((const char *)codes[KM_CODE_ROWS + j % ROWS] + j / ROWS * 4 * ROWS);
        UNROLLED
        for (size_t i = 0; i < ROWS * vectors; i++) {
            i32v *sum = &sums[i / vectors][i % vectors];
            i32v row = i32_splat((int32_t)codes[i / vectors]->words[j]);
            i32v centers = i32_load(lanes[i % vectors] + j * KM_CODE_LANES);
            *sum = dots ? i32_add_dots(1, *sum, row, centers)
                        : i32_add_byte_products(*sum, row, centers);
        }
    } while (++j < words);
    UNROLLED
    for (size_t v = 0; v < vectors; v++) {
        f32v steps = f32_load(lanes[v] + (words + KM_BLOCK_STEP) * KM_CODE_LANES);
        f32v squares = f32_load(lanes[v] + (words + KM_BLOCK_SQUARE) * KM_CODE_LANES);
        UNROLLED
        for (size_t i = 0; i < ROWS; i++)
            f32_store(scores + i * stride + v * LANES32,
                      __builtin_convertvector(sums[i][v], f32v) * (steps * codes[i]->step) +
                          (squares + codes[i]->square));
    }
}

INLINE void score_panel(bool floats, bool dots, const km_coding *coding,
                        const km_code *const *codes, const uint32_t *panel, size_t places,
                        float *scores)
{
    size_t words = coding->words, block = km_block_words(coding);
    for (size_t place = 0; place < places; place += 2 * (size_t)LANES32) {
        const uint32_t *lanes[2];
        lanes[0] = panel + place / KM_CODE_LANES * block + place % KM_CODE_LANES;
        lanes[1] = lanes[0] + ((int)LANES32 < KM_CODE_LANES ? LANES32 : block);
        bool pair = place + LANES32 < places;
        if (floats)
            pair ? score_floats(2, words, codes, lanes, scores + place, places)
                 : score_floats(1, words, codes, lanes, scores + place, places);
        else if (!pair)
            score_bytes(dots, true, 1, words, codes, lanes, scores + place, places);
        else if (place == 0)
            score_bytes(dots, true, 2, words, codes, lanes, scores, places);
        else
            score_bytes(dots, false, 2, words, codes, lanes, scores + place, places);
    }
    for (size_t i = KM_CODE_ROWS; i < KM_CODE_ROWS + ROWS; i++) {
        if (floats)
            km_prefetch_all(codes[i], coding->size);
        __builtin_prefetch((const char *)codes[i] + coding->size - 1);
    }
}

static void score(const km_coding *coding, const km_code *const codes[2 * KM_CODE_ROWS],
                  const uint32_t *panel, size_t blocks, float *scores)
{
    size_t places = blocks * KM_CODE_LANES;
    for (size_t i = 0; i < KM_CODE_ROWS; i += ROWS) {
        if (coding->floats)
            score_panel(true, false, coding, codes + i, panel, places, scores + i * places);
        else if (VECTOR_BYTES == 32 && coding->dots)
            score_panel(false, true, coding, codes + i, panel, places, scores + i * places);
        else
            score_panel(false, false, coding, codes + i, panel, places, scores + i * places);
    }
}

INLINE void least_of_some(const float *scores, size_t count, uint32_t *found)
{
    f32v best[ROWS];
    i32v places = i32_lane_numbers(), where[ROWS];
    UNROLLED
    for (size_t i = 0; i < ROWS; i++) {
        best[i] = f32_load(scores + i * count);
        where[i] = places;
    }
    for (size_t first = LANES32; first < count; first += LANES32) {
        places += LANES32;
        UNROLLED
        for (size_t i = 0; i < ROWS; i++) {
            f32v next = f32_load(scores + i * count + first);
            where[i] = i32_select(next < best[i], places, where[i]);
            best[i] = f32_min(best[i], next);
        }
    }
    UNROLLED
    for (size_t i = 0; i < ROWS; i++) {
        i32v wins = best[i] == (f32v)i32_reduce((i32v)best[i], least_floats);
        found[i] =
            (uint32_t)i32_reduce(i32_select(wins, where[i], i32_splat(INT32_MAX)), i32_min)[0];
    }
}

static void least(const float *scores, size_t blocks, uint32_t places[KM_CODE_ROWS])
{
    for (size_t i = 0; i < KM_CODE_ROWS; i += ROWS)
        least_of_some(scores + i * blocks * KM_CODE_LANES, blocks * KM_CODE_LANES, places + i);
}

const km_code_kernels KM_ISA_SYMBOL(km_code_kernels) = {to_frame, encode, add, score, least};
