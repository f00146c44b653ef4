/* Scores a tile of rows against centers, and ranks them. score_error.h derives the bounds. */
#include "kernel/simd/score_error.h"

/* Centers scored at once, as registers allow. */
#if VECTOR_BYTES == 64 || defined(__aarch64__)
enum { PANEL = KM_PANEL };
#else
enum { PANEL = KM_PANEL / 2 };
#endif

/* A ranked score carries its center's place in a run of RUN, in its last bits. */
enum { RUN = 128 };

/* Covers those bits, a scaled row's 2^-20·D, and the roundings that make lengths of scores. */
#define RANK_ERROR 0x1p-15F
#define SCALED_FLOOR 0x1p-19F

/* A vector of rows on its way through the centers. */
typedef struct {
    f32v base; /* the part of every score that depends on the row alone */
    rounding bytes;
    f32v best, second;
    i32v run; /* the first center of the run that holds the best */
} ranking;

INLINE void rank(ranking *rows, f32v score, const uint32_t *place, float *scores)
{
    f32_store(scores, score);
    i32v ranked = i32_blend_bits(i32_splat(-RUN), (i32v)score, i32_splat((int32_t)*place));
    rows->second = f32_min(rows->second, f32_max(rows->best, (f32v)ranked));
    rows->best = f32_min(rows->best, (f32v)ranked);
}

/* With no list, as a constant, every center takes part and their addresses need no looking up. */
INLINE size_t center_at(const uint32_t *centers, size_t place)
{
    return centers ? centers[place] : place;
}

INLINE void score_floats(const km_screen *screen, const km_screen_work *work,
                         const uint32_t *centers, size_t first, size_t width,
                         ranking rows[TILE_VECTORS], km_prefetch *ahead)
{
    f32v sums[PANEL][TILE_VECTORS];
    const float *weights[PANEL];
    UNROLLED
    for (size_t i = 0; i < width; i++) {
        size_t c = center_at(centers, first + i);
        weights[i] = screen->weights + c * screen->weight_stride;
        sums[i][0] = rows[0].base + screen->biases[c];
        sums[i][1] = rows[1].base + screen->biases[c];
    }
    const float *features = work->features;
    size_t j = 0;
    do {
        km_prefetch_step(ahead, 4 * width);
        f32v low = f32_load(features), high = f32_load(features + LANES32);
        UNROLLED
        for (size_t i = 0; i < width; i++) {
            sums[i][0] = f32_multiply_add(low, f32_splat(weights[i][j]), sums[i][0]);
            sums[i][1] = f32_multiply_add(high, f32_splat(weights[i][j]), sums[i][1]);
        }
        features += TILE;
    } while (++j < screen->depth);
    float *scores = work->scores + first * TILE;
    const uint32_t *places = screen->numbers + first;
    UNROLLED
    for (size_t i = 0; i < width * TILE_VECTORS; i++)
        rank(&rows[i % TILE_VECTORS], sums[i / TILE_VECTORS][i % TILE_VECTORS],
             places + i / TILE_VECTORS, scores + i * LANES32);
}

INLINE void score_bytes(const km_screen *screen, const km_screen_work *work,
                        const uint32_t *centers, size_t first, size_t width,
                        ranking rows[TILE_VECTORS], km_prefetch *ahead)
{
    i32v sums[PANEL][TILE_VECTORS];
    const int32_t *weights[PANEL];
    UNROLLED
    for (size_t i = 0; i < width; i++) {
        weights[i] = screen->quads + center_at(centers, first + i) * screen->quad_stride;
        sums[i][0] = sums[i][1] = i32_splat(screen->offsets[center_at(centers, first + i)]);
    }
    const int32_t *features = work->quads;
    size_t j = 0, words = (screen->depth + 3) / 4;
    do {
        km_prefetch_step(ahead, 4 * width);
        i32v low = i32_load(features), high = i32_load(features + LANES32);
        UNROLLED
        for (size_t i = 0; i < width; i++) {
            sums[i][0] = i32_add_byte_products(sums[i][0], low, i32_splat(weights[i][j]));
            sums[i][1] = i32_add_byte_products(sums[i][1], high, i32_splat(weights[i][j]));
        }
        features += TILE;
    } while (++j < words);
    float *scores = work->scores + first * TILE;
    const uint32_t *places = screen->numbers + first;
    UNROLLED
    for (size_t i = 0; i < width * TILE_VECTORS; i++) {
        size_t place = first + i / TILE_VECTORS, c = center_at(centers, place);
        ranking *own = &rows[i % TILE_VECTORS];
        f32v product = __builtin_convertvector(sums[i / TILE_VECTORS][i % TILE_VECTORS], f32v);
        f32v score = own->base + screen->biases[c];
        score = f32_multiply_add(product * own->bytes.step, f32_splat(screen->steps[c]), score);
        score = f32_multiply_add(-own->bytes.length, f32_splat(screen->errors[c]), score);
        score = f32_multiply_add(-own->bytes.error, f32_splat(screen->lengths[c]), score);
        rank(own, score, places + i / TILE_VECTORS, scores + i * LANES32);
    }
}

INLINE void score_centers(bool bytes, const km_screen *screen, const km_screen_work *work,
                          const uint32_t *centers, size_t count, ranking rows[TILE_VECTORS],
                          km_prefetch *ahead)
{
    for (size_t run = 0; run < count; run += RUN) {
        f32v before[TILE_VECTORS] = {rows[0].best, rows[1].best};
        size_t first = run, end = KM_MIN(run + RUN, count);
        for (; first + PANEL / 2 < end; first += PANEL)
            bytes ? score_bytes(screen, work, centers, first, PANEL, rows, ahead)
                  : score_floats(screen, work, centers, first, PANEL, rows, ahead);
        if (!centers && first < end)
            bytes ? score_bytes(screen, work, centers, first, PANEL / 2, rows, ahead)
                  : score_floats(screen, work, centers, first, PANEL / 2, rows, ahead);
        UNROLLED
        for (size_t v = 0; v < TILE_VECTORS; v++)
            rows[v].run =
                i32_select(rows[v].best < before[v], i32_splat((int32_t)run), rows[v].run);
    }
}

/* Completes the features of a vector of rows, whose squared lengths are given. */
INLINE ranking start_ranking(bool bytes, const km_screen *screen, km_screen_work *work, size_t lane,
                             f32v squares, float floor)
{
    ranking rows = {.base = squares * (1 - screen->gamma) - floor};
    rows.best = rows.second = f32_splat(NO_SCORE);
    float *features = work->features + lane;
    if (screen->space.precision_stride) {
        size_t dim = screen->space.dim;
        for (size_t j = 0; j < dim; j++) {
            f32v z = f32_load(features + j * TILE);
            f32_store(features + (dim + j) * TILE, z * z * screen->balance);
        }
        pad_features(features, 2 * dim);
        rows.base = f32_splat(-floor);
    }
    if (bytes) {
        rows.bytes =
            round_to_bytes(features, screen->depth, 127, screen->gamma, work->quads + lane);
        rows.bytes.length += rows.bytes.error;
    }
    return rows;
}

/* Stores the results on a vector of rows. Returns the lanes that are close calls. */
INLINE unsigned store_results(bool bytes, const km_screen *screen, km_screen_work *work,
                              const km_tile *tile, size_t lane, const ranking *rows, f32v squares,
                              float floor)
{
    i32v sound = (squares <= ROW_LIMIT) & (f32_abs(rows->best) < FAR_SCORE / 2);
    if (bytes)
        sound &= rows->bytes.length <= 0x1p60F;
    i32v labels = (rows->run + ((i32v)rows->best & (RUN - 1))) & sound;
    if (tile->centers)
        labels = (i32v)f32_gather(tile->centers, labels);
    f32v zero = {0}, upper = f32_max(rows->best, zero) + 6 * screen->gamma * squares + 2 * floor;
    if (bytes)
        upper += 2 * (rows->bytes.length * f32_gather(screen->errors, labels) +
                      rows->bytes.error * f32_gather(screen->lengths, labels));
    upper *= 1 + 2 * RANK_ERROR + 5 * screen->gamma;
    upper = f32_select(sound, upper, f32_splat(INFINITY));
    f32v lower = f32_select(sound, f32_max(rows->second, zero) * (1 - RANK_ERROR), zero);
    size_t slot = tile->first + lane;
    i32_store((int32_t *)work->labels + slot, labels);
    f32_store(work->uppers + slot, f32_sqrt(upper));
    f32_store(work->lowers + slot, f32_sqrt(lower));
    return f32_bits_above(lower, upper) ^ ((1U << LANES32) - 1);
}

/* The rows of the next tile, or as many as lie close enough together to be fetched as one. */
static km_prefetch next_tile(const km_tile *tile)
{
    const km_rows *rows = tile->rows;
    if (tile->first + TILE >= tile->count)
        return (km_prefetch){0};
    row_array array = array_of(rows->type, rows->values, rows->count, rows->dim);
    size_t low = tile->which[tile->first + TILE];
    size_t high = tile->which[KM_MIN(tile->first + 2 * TILE, tile->count) - 1];
    return (km_prefetch){row_at(array, low), row_at(array, KM_MIN(high + 1, low + 4 * TILE))};
}

INLINE uint32_t score_tile(bool bytes, const km_screen *screen, km_screen_work *work,
                           const km_tile *tile)
{
    const km_rows *rows = tile->rows;
    size_t count = KM_MIN(tile->count - tile->first, TILE);
    km_prefetch ahead = rows->ahead ? *rows->ahead : next_tile(tile);
    bool rounded = rows->scales && !needs_doubles(&screen->frame.rows, rows);
    float floor = rounded ? SCALED_FLOOR : KM_FRAME_FLOOR;
    f32v squares[TILE_VECTORS];
    ranking rankings[TILE_VECTORS];
    load_tile(&screen->frame.rows, work, rows, tile->which + tile->first, count, work->features,
              squares, &ahead);
    UNROLLED
    for (size_t v = 0; v < TILE_VECTORS; v++)
        rankings[v] = start_ranking(bytes, screen, work, v * LANES32, squares[v], floor);
    if (tile->centers)
        score_centers(bytes, screen, work, tile->centers, tile->center_count, rankings, &ahead);
    else
        score_centers(bytes, screen, work, NULL, tile->center_count, rankings, &ahead);
    if (rows->ahead)
        *rows->ahead = ahead;
    uint32_t close = 0;
    UNROLLED
    for (size_t v = 0; v < TILE_VECTORS; v++)
        close |=
            store_results(bytes, screen, work, tile, v * LANES32, &rankings[v], squares[v], floor)
            << v * LANES32;
    return close & (UINT32_MAX >> (32 - count));
}

static uint32_t in_floats(const km_screen *screen, km_screen_work *work, const km_tile *tile)
{
    return score_tile(false, screen, work, tile);
}

static uint32_t in_bytes(const km_screen *screen, km_screen_work *work, const km_tile *tile)
{
    return score_tile(true, screen, work, tile);
}

/* For the rows in `lanes` of the vector that starts at `lane`. */
static void list_in_vector(km_screen_work *work, const km_tile *tile, size_t lane, unsigned lanes)
{
    const float *scores = work->scores + lane;
    f32v limits = f32_load(work->uppers + tile->first + lane);
    limits *= limits;
    /* Groups with any score in reach come at random, so they are first listed without a branch. */
    uint32_t *groups = work->groups;
    size_t count = tile->center_count, found = 0;
    for (uint32_t first = 0; first < count; first += 4) {
        const float *four = scores + first * TILE;
        f32v least = f32_min(f32_min(f32_load(four), f32_load(four + TILE)),
                             f32_min(f32_load(four + 2 * TILE), f32_load(four + 3 * TILE)));
        groups[found] = first;
        found += (lanes & ~f32_bits_above(least, limits)) != 0;
    }
    for (const uint32_t *first = groups; first < groups + found; first++) {
        uint64_t close = 0;
        UNROLLED
        for (size_t i = 0; i < 4; i++) {
            unsigned beyond = f32_bits_above(f32_load(scores + (*first + i) * TILE), limits);
            close |= (uint64_t)(lanes & ~beyond) << (16 * i);
        }
        for (; close; close &= close - 1) {
            size_t bit = (size_t)__builtin_ctzll(close);
            size_t place = *first + bit / 16, slot = tile->first + lane + bit % 16;
            if (place >= count)
                break;
            size_t center = center_at(tile->centers, place);
            km_pairs_add(&work->pairs, tile->which[slot], slot, center);
            work->pairs.count -= center == work->labels[slot];
        }
    }
}

static void list_candidates(km_screen_work *work, const km_tile *tile, uint32_t close)
{
    for (size_t lane = 0; lane < TILE; lane += LANES32) {
        unsigned lanes = close >> lane & ((1U << LANES32) - 1);
        if (lanes)
            list_in_vector(work, tile, lane, lanes);
    }
}

const km_screen_kernels KM_ISA_SYMBOL(km_screen_kernels) = {
    TILE, BYTE_SPEED, KM_ISA_SYMBOL(km_screen_prepare), in_floats, in_bytes, list_candidates,
};
