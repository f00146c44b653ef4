/* The centers' side of the scores. */
#include "kernel/simd/score_error.h"

/* Stores a tile of centers, of `depth` words each, as rows that are `stride` words apart. */
static void store_rows(const void *tile, size_t depth, void *rows, size_t stride)
{
    char *starts[TILE];
    for (size_t i = 0; i < TILE; i++)
        starts[i] = (char *)rows + i * stride * sizeof(float);
    for (size_t lane = 0; lane < TILE; lane += LANES32) {
        for (size_t first = 0; first < depth; first += 4) {
            f32v columns[4] = {0};
            for (size_t j = first; j < KM_MIN(first + 4, depth); j++)
                columns[j - first] = f32_load((const float *)tile + j * TILE + lane);
            f32_store_columns(starts + lane, first * sizeof(float), columns);
        }
    }
}

/* Turns a vector of centers, whose squared lengths are given, into weights. Returns their B. */
static f32v derive_weights(const km_screen *screen, float *features, const float *ratios,
                           f32v squares, const double *prices)
{
    double scale = screen->frame.scale;
    f32v price =
        f32_narrow(f64_load(prices) * scale * scale, f64_load(prices + LANES64) * scale * scale);
    squares += price;
    size_t dim = screen->space.dim;
    i32v near = squares <= CENTER_LIMIT;
    f32v parts[4] = {0}, zero = {0};
    for (size_t j = 0; j < dim; j++) {
        f32v b = f32_load(features + j * TILE), weighted = b;
        if (ratios) {
            f32v r = f32_load(ratios + j * TILE);
            weighted *= r;
            parts[j % 4] += weighted * b;
            r *= (1 - screen->gamma) / screen->balance;
            f32_store(features + (dim + j) * TILE, f32_select(near, r, zero));
        }
        f32_store(features + j * TILE, f32_select(near, -2 * weighted, zero));
    }
    pad_features(features, screen->depth);
    if (ratios)
        squares = (parts[0] + parts[1]) + (parts[2] + parts[3]) + price;
    /* A center that is far only where its own precisions are slight could be near any row. */
    f32v far = f32_select(squares > CENTER_LIMIT, f32_splat(FAR_SCORE), f32_splat(-NO_SCORE));
    return f32_select(near, squares, far);
}

static void derive_integers(km_screen *screen, km_screen_work *work, size_t first)
{
    size_t size = screen->costs.integer_size, count = (screen->depth * size + 3) / 4;
    int32_t *words = work->integers;
    for (size_t m = 0; m < screen->dominant_count; m++) {
        float *weights = work->features + (size_t)screen->dominant[m] * TILE;
        for (size_t i = 0; i < TILE; i++)
            screen->dominant_weights[(first + i) * KM_MOST_DOMINANT + m] = weights[i];
        memset(weights, 0, TILE * sizeof *weights);
    }
    for (size_t i = 0; i < TILE; i += LANES32) {
        rounding rounded = round_to_integers(work->features + i, screen->depth, size, screen->gamma,
                                             words + i, &(km_prefetch){0});
        f32_store(screen->steps + first + i, rounded.step);
        f32_store(screen->lengths + first + i, rounded.length);
        f32_store(screen->errors + first + i, rounded.error);
        /* Bytes of rows keep their bias, which this cancels. */
        i32_store(screen->offsets + first + i,
                  __builtin_convertvector(rounded.total, i32v) * (size == 1 ? -BYTE_BIAS : 0));
    }
    for (size_t i = 0; size == 1 && i < count * TILE; i += LANES32)
        i32_store(words + i, i32_load(words + i) ^ (int32_t)(BYTE_BIAS * 0x01010101U));
    store_rows(words, count, screen->words + first * screen->word_stride, screen->word_stride);
}

void KM_ISA_SYMBOL(km_screen_prepare)(km_screen *screen, km_screen_work *work, size_t first)
{
    const km_space *space = &screen->space;
    size_t count = KM_MIN(TILE, space->count - first), at = first * space->dim;
    const uint32_t *numbers = screen->numbers;
    f32v squares[TILE_VECTORS];
    km_prefetch nothing = {0};
    km_rows rows = {.type = KM_F64, .count = count, .dim = space->dim};
    if (space->precision_stride) {
        rows.values = space->precisions + at;
        load_tile(&screen->frame.ratios, work, &rows, numbers, count, work->ratios, squares,
                  &nothing);
    }
    rows.values = space->centers + at;
    load_tile(&screen->frame.rows, work, &rows, numbers, count, work->features, squares, &nothing);
    for (size_t i = 0; i < TILE; i += LANES32) {
        const float *ratios = space->precision_stride ? work->ratios + i : NULL;
        f32v biases = derive_weights(screen, work->features + i, ratios, squares[i / LANES32],
                                     screen->prices + first + i);
        i32v real = i32_load(numbers + i) < (int32_t)count;
        biases = f32_select(real, biases, f32_splat(NO_SCORE));
        f32_store(screen->biases + first + i, biases * (1 - screen->gamma));
        f32_store(screen->integer_biases + first + i, biases * (1 - screen->integer_gamma));
    }
    store_rows(work->features, screen->depth, screen->weights + first * screen->weight_stride,
               screen->weight_stride);
    if (screen->words)
        derive_integers(screen, work, first);
}
