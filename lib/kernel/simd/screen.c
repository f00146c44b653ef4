/*
 * Scores: lower bounds on D, the squared length in the frame from a row z to a centre b.
 *
 * Let r be the centre's precisions as fractions of the frame's (all 1 if they are shared), and
 * Z = Σ r·z², B = Σ r·b². Then D = Z + B - 2 Σ r·b·z, a product of `depth` features and weights:
 * z and -2r·b, and then, unless r is 1 and Z is the same for all centres, z² and r.
 *
 * Floats. Let u = 2^-24, and note that 2 Σ |r·b·z| ≤ Z + B. In units of u·(Z + B), taking z, b and
 * r to float32 and forming features and weights costs under 24; adding up Z and B, in four chains,
 * depth / 4 + 2; and each of the product's additions 2, as no partial sum exceeds 2(Z + B). With a
 * tenth more for the terms in u², and for km_distance's own roundings, the error is below
 * gamma·(Z + B), with gamma = (2.5·depth + 40)·u. A scaled row that is rounded before the origin o
 * is taken off moves by up to 2u·|o| more. That is 2^-20 at most, which changes D by less than
 * 2^-19·√D + 2^-40 ≤ 2^-20·(D + 2). Underflow costs less than KM_FRAME_FLOOR. Call these last
 * errors the floor. The score is computed with Z and B shrunk by gamma, less the floor, so
 *
 *     score ≤ D ≤ score + 2·gamma·(Z + B) + 2·floor.
 *
 * A far centre thus pays for its own error. As B ≤ 2Z + 2D, the right side needs only the row:
 *
 *     D ≤ (score + 6·gamma·Z + 2·floor) / (1 - 4·gamma), which is within (1 + 5·gamma) times that.
 *
 * Bytes. Features f and weights w are rounded to f' and w', whose product is exact in integers. By
 * Cauchy-Schwarz, |f·w - f'·w'| ≤ |f'|·|w - w'| + |f - f'|·|w|. That is taken off the score, and
 * twice that is added for the upper bound. The few float operations fit in gamma's unused share.
 *
 * The lowest score has the nearest centre if the second lowest exceeds its upper bound. Otherwise
 * the row is a close call: its rivals are the centres that score no more than the true distance.
 */
#include "kernel/simd/tile.h"

/* Centres scored at once, as registers allow. */
#if VECTOR_BYTES == 64 || defined(__aarch64__)
enum { PANEL = 8 };
#else
enum { PANEL = 4 };
#endif

/* A ranked score carries its centre's place in a run of RUN, in its last bits. */
enum { RUN = 128 };

/* Covers those bits, a scaled row's 2^-20·D, and the roundings that make lengths of scores. */
#define RANK_ERROR 0x1p-15F
#define SCALED_FLOOR 0x1p-19F

/*
 * Squared lengths beyond these could overflow. Such a row is a close call with every centre. Such
 * a centre is further than 2^41 from every other row, and scores FAR_SCORE + Z at most.
 */
#define ROW_LIMIT 0x1p80F
#define CENTER_LIMIT 0x1p84F
#define FAR_SCORE 0x1p80F
#define NO_SCORE 0x1p100F

/* Stores a vector of centres' words where the product will read them: [panel][j][centre]. */
static void pack_panels(const void *tile, size_t depth, size_t first, void *panels)
{
    for (size_t i = 0; i < TILE; i += PANEL)
        for (size_t j = 0; j < depth; j++)
            memcpy((int32_t *)panels + (first + i) * depth + j * PANEL,
                   (const int32_t *)tile + j * TILE + i, PANEL * sizeof(int32_t));
}

static void pad_features(float *features, size_t depth)
{
    for (size_t j = depth; j % 4 != 0; j++)
        f32_store(features + j * TILE, (f32v){0});
}

/* Turns a vector of centres, whose squared lengths are given, into weights. Returns the biases. */
static f32v derive_weights(const km_screen *screen, float *features, const float *ratios,
                           f32v squares)
{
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
        squares = (parts[0] + parts[1]) + (parts[2] + parts[3]);
    /* A centre that is far only where its own precisions are slight could be near any row. */
    f32v far = f32_select(squares > CENTER_LIMIT, f32_splat(FAR_SCORE), f32_splat(-NO_SCORE));
    return f32_select(near, squares * (1 - screen->gamma), far);
}

static void derive_bytes(km_screen *screen, km_screen_work *work, size_t first)
{
    size_t words = (screen->depth + 3) / 4;
    for (size_t i = 0; i < TILE; i += LANES32) {
        rounding bytes = round_to_bytes(work->features + i, screen->depth, SIGNED_BYTE_LIMIT,
                                        screen->gamma, work->quads + i);
        f32_store(screen->steps + first + i, bytes.step);
        f32_store(screen->lengths + first + i, bytes.length);
        f32_store(screen->errors + first + i, bytes.error);
        /* Rows keep their added 128, which this cancels. */
        i32_store(screen->offsets + first + i, __builtin_convertvector(bytes.total, i32v) * -128);
    }
    for (size_t i = 0; i < words * TILE; i += LANES32)
        i32_store(work->quads + i, i32_load(work->quads + i) ^ (int32_t)0x80808080U);
    pack_panels(work->quads, words, first, screen->quads);
}

static void prepare(km_screen *screen, km_screen_work *work, size_t first)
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
        f32v biases = derive_weights(screen, work->features + i, ratios, squares[i / LANES32]);
        i32v real = i32_load(numbers + i) < (int32_t)count;
        f32_store(screen->biases + first + i, f32_select(real, biases, f32_splat(NO_SCORE)));
    }
    pack_panels(work->features, screen->depth, first, screen->weights);
    if (screen->quads)
        derive_bytes(screen, work, first);
}

/* A vector of rows on its way through the centres. */
typedef struct {
    f32v base; /* the part of every score that depends on the row alone */
    rounding bytes;
    f32v best, second;
    i32v run; /* the first centre of the run that holds the best */
} contest;

INLINE void rank(contest *rows, f32v score, const uint32_t *place, float *scores)
{
    f32_store(scores, score);
    i32v ranked = i32_blend_bits(i32_splat(-RUN), (i32v)score, i32_splat((int32_t)*place));
    rows->second = f32_min(rows->second, f32_max(rows->best, (f32v)ranked));
    rows->best = f32_min(rows->best, (f32v)ranked);
}

INLINE void score_floats(const km_screen *screen, const km_screen_work *work, size_t first,
                         size_t width, contest rows[TILE_VECTORS], km_prefetch *ahead)
{
    f32v sums[PANEL][TILE_VECTORS];
    UNROLLED
    for (size_t i = 0; i < width * TILE_VECTORS; i++)
        sums[i / TILE_VECTORS][i % TILE_VECTORS] =
            rows[i % TILE_VECTORS].base + screen->biases[first + i / TILE_VECTORS];
    const float *features = work->features, *end = features + screen->depth * TILE;
    const float *weights = screen->weights + first * screen->depth;
    do {
        km_prefetch_line(ahead);
        f32v low = f32_load(features), high = f32_load(features + LANES32);
        UNROLLED
        for (size_t c = 0; c < width; c++) {
            sums[c][0] = f32_multiply_add(low, f32_splat(weights[c]), sums[c][0]);
            sums[c][1] = f32_multiply_add(high, f32_splat(weights[c]), sums[c][1]);
        }
        weights += PANEL;
    } while ((features += TILE) < end);
    float *scores = work->scores + first * TILE;
    UNROLLED
    for (size_t i = 0; i < width * TILE_VECTORS; i++)
        rank(&rows[i % TILE_VECTORS], sums[i / TILE_VECTORS][i % TILE_VECTORS],
             screen->numbers + first + i / TILE_VECTORS, scores + i * LANES32);
}

INLINE void score_bytes(const km_screen *screen, const km_screen_work *work, size_t first,
                        size_t width, contest rows[TILE_VECTORS], km_prefetch *ahead)
{
    i32v sums[PANEL][TILE_VECTORS];
    UNROLLED
    for (size_t c = 0; c < width; c++)
        sums[c][0] = sums[c][1] = i32_splat(screen->offsets[first + c]);
    size_t words = (screen->depth + 3) / 4;
    const int32_t *features = work->quads, *end = features + words * TILE;
    const int32_t *weights = screen->quads + first * words;
    do {
        km_prefetch_line(ahead);
        i32v low = i32_load(features), high = i32_load(features + LANES32);
        UNROLLED
        for (size_t c = 0; c < width; c++) {
            sums[c][0] = i32_add_byte_products(sums[c][0], low, i32_splat(weights[c]));
            sums[c][1] = i32_add_byte_products(sums[c][1], high, i32_splat(weights[c]));
        }
        weights += PANEL;
    } while ((features += TILE) < end);
    float *scores = work->scores + first * TILE;
    UNROLLED
    for (size_t i = 0; i < width * TILE_VECTORS; i++) {
        size_t c = first + i / TILE_VECTORS;
        contest *own = &rows[i % TILE_VECTORS];
        f32v product = __builtin_convertvector(sums[i / TILE_VECTORS][i % TILE_VECTORS], f32v);
        f32v score = own->base + screen->biases[c];
        score = f32_multiply_add(product * own->bytes.step, f32_splat(screen->steps[c]), score);
        score = f32_multiply_add(-own->bytes.length, f32_splat(screen->errors[c]), score);
        score = f32_multiply_add(-own->bytes.error, f32_splat(screen->lengths[c]), score);
        rank(own, score, screen->numbers + c, scores + i * LANES32);
    }
}

INLINE void score_centers(bool bytes, const km_screen *screen, const km_screen_work *work,
                          contest rows[TILE_VECTORS], km_prefetch *ahead)
{
    size_t count = screen->space.count;
    for (size_t run = 0; run < count; run += RUN) {
        f32v before[TILE_VECTORS] = {rows[0].best, rows[1].best};
        size_t first = run, end = KM_MIN(run + RUN, count);
        for (; first + PANEL / 2 < end; first += PANEL)
            bytes ? score_bytes(screen, work, first, PANEL, rows, ahead)
                  : score_floats(screen, work, first, PANEL, rows, ahead);
        if (first < end)
            bytes ? score_bytes(screen, work, first, PANEL / 2, rows, ahead)
                  : score_floats(screen, work, first, PANEL / 2, rows, ahead);
        UNROLLED
        for (size_t v = 0; v < TILE_VECTORS; v++)
            rows[v].run =
                i32_select(rows[v].best < before[v], i32_splat((int32_t)run), rows[v].run);
    }
}

/* Completes the features of a vector of rows, whose squared lengths are given. */
INLINE contest enter(bool bytes, const km_screen *screen, km_screen_work *work, size_t lane,
                     f32v squares, float floor)
{
    contest rows = {.base = squares * (1 - screen->gamma) - floor};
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

/* Stores the verdicts on a vector of rows. Returns the lanes that are close calls. */
INLINE unsigned judge(bool bytes, const km_screen *screen, km_screen_work *work, size_t slot,
                      const contest *rows, f32v squares, float floor)
{
    i32v sound = (squares <= ROW_LIMIT) & (f32_abs(rows->best) < FAR_SCORE / 2);
    if (bytes)
        sound &= rows->bytes.length <= 0x1p60F;
    i32v labels = (rows->run + ((i32v)rows->best & (RUN - 1))) & sound;
    f32v zero = {0}, upper = f32_max(rows->best, zero) + 6 * screen->gamma * squares + 2 * floor;
    if (bytes) {
        f32v errors = zero, lengths = zero;
        UNROLLED
        for (size_t i = 0; i < LANES32; i++) {
            errors[i] = screen->errors[labels[i]];
            lengths[i] = screen->lengths[labels[i]];
        }
        upper += 2 * (rows->bytes.length * errors + rows->bytes.error * lengths);
    }
    upper *= 1 + 2 * RANK_ERROR + 5 * screen->gamma;
    upper = f32_select(sound, upper, f32_splat(INFINITY));
    f32v lower = f32_select(sound, f32_max(rows->second, zero) * (1 - RANK_ERROR), zero);
    i32_store((int32_t *)work->labels + slot, labels);
    f32_store(work->uppers + slot, f32_sqrt(upper));
    f32_store(work->lowers + slot, f32_sqrt(lower));
    return f32_bits_above(lower, upper) ^ ((1U << LANES32) - 1);
}

/* The rows of the tile after this one, if they lie close enough together to be fetched as one. */
static km_prefetch next_tile(const km_rows *rows, const uint32_t *which, size_t first, size_t count)
{
    if (first + TILE >= count)
        return (km_prefetch){0};
    row_array array = array_of(rows->type, rows->values, rows->count, rows->dim);
    size_t low = which[first + TILE], high = which[KM_MIN(first + 2 * TILE, count) - 1];
    return (km_prefetch){row_at(array, low), row_at(array, KM_MIN(high + 1, low + 4 * TILE))};
}

/* Returns the rows of the tile that are close calls, a bit each. */
INLINE uint32_t score_tile(bool bytes, const km_screen *screen, km_screen_work *work,
                           const km_rows *rows, const uint32_t *which, size_t first, size_t total)
{
    size_t count = KM_MIN(total - first, TILE);
    km_prefetch ahead = rows->ahead ? *rows->ahead : next_tile(rows, which, first, total);
    bool rounded = rows->scales && rows->type == KM_F32 && screen->frame.rows.scaled32;
    float floor = rounded ? SCALED_FLOOR : KM_FRAME_FLOOR;
    f32v squares[TILE_VECTORS];
    contest contests[TILE_VECTORS];
    load_tile(&screen->frame.rows, work, rows, which + first, count, work->features, squares,
              &ahead);
    UNROLLED
    for (size_t v = 0; v < TILE_VECTORS; v++)
        contests[v] = enter(bytes, screen, work, v * LANES32, squares[v], floor);
    score_centers(bytes, screen, work, contests, &ahead);
    if (rows->ahead)
        *rows->ahead = ahead;
    uint32_t close = 0;
    UNROLLED
    for (size_t v = 0; v < TILE_VECTORS; v++)
        close |= judge(bytes, screen, work, first + v * LANES32, &contests[v], squares[v], floor)
                 << v * LANES32;
    return close & (UINT32_MAX >> (32 - count));
}

static uint32_t float_tile(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                           const uint32_t *which, size_t first, size_t count)
{
    return score_tile(false, screen, work, rows, which, first, count);
}

static uint32_t byte_tile(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                          const uint32_t *which, size_t first, size_t count)
{
    return score_tile(true, screen, work, rows, which, first, count);
}

/* The same for the rows in `lanes` of one vector, whose scores and first slot are given. */
static void list_in_vector(km_screen_work *work, const float *scores, size_t centers,
                           unsigned lanes, const uint32_t *which, size_t first_slot)
{
    f32v limits = f32_load(work->uppers + first_slot);
    limits *= limits;
    for (size_t first = 0; first < centers; first += 4) {
        uint64_t close = 0;
        UNROLLED
        for (size_t i = 0; i < 4; i++) {
            unsigned beyond = f32_bits_above(f32_load(scores + (first + i) * TILE), limits);
            close |= (uint64_t)(lanes & ~beyond) << (16 * i);
        }
        for (; close; close &= close - 1) {
            size_t bit = (size_t)__builtin_ctzll(close);
            size_t center = first + bit / 16, slot = first_slot + bit % 16;
            if (center < centers && center != work->labels[slot])
                km_pairs_add(&work->pairs, which[slot], slot, center);
        }
    }
}

static void list_rivals(const km_screen *screen, km_screen_work *work, const uint32_t *which,
                        size_t first, uint32_t close)
{
    for (size_t lane = 0; lane < TILE; lane += LANES32) {
        unsigned lanes = close >> lane & ((1U << LANES32) - 1);
        if (lanes)
            list_in_vector(work, work->scores + lane, screen->space.count, lanes, which,
                           first + lane);
    }
}

const km_screen_kernels KM_ISA_SYMBOL(km_screen_kernels) = {TILE,       BYTE_SPEED, prepare,
                                                            float_tile, byte_tile,  list_rivals};
