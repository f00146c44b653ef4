/* Scores a tile of rows against centers, and ranks them. score_error.h derives the bounds. */
#ifndef KM_KERNEL_SIMD_RANKING_H
#define KM_KERNEL_SIMD_RANKING_H

#include "kernel/simd/score_error.h"

/* Centers scored at once, as registers allow. */
#if VECTOR_BYTES == 64 || defined(__aarch64__)
enum { PANEL = 8 };
#else
enum { PANEL = 4 };
#endif

/* About what memory delivers in a step through a panel. Fetching faster would only stall. */
enum { LINES_PER_STEP = 2 };

/* A ranked score carries its center's place in a run of RUN, in its last bits. */
enum { RUN = 128 };

/* A tile of rows as integers, of km_tile_copy_size. */
typedef struct {
    f32v squares[TILE_VECTORS], steps[TILE_VECTORS], lengths[TILE_VECTORS], errors[TILE_VECTORS];
    int32_t words[]; /* the dominant features as floats, and then the integers */
} integer_tile;

/* A vector of rows on its way through the centers. */
typedef struct {
    f32v base; /* the part of every score that depends on the row alone */
    f32v squares;
    rounding rounded;
    f32v best, second;
    i32v run; /* the first center of the run that holds the best */
} ranking;

enum { FETCHED_BYTES = 512 };

/* Has a row, or the start of a long one, come from memory. */
INLINE void fetch_row(const char *start, size_t row_bytes)
{
    size_t size = KM_MIN(row_bytes, FETCHED_BYTES);
    __builtin_prefetch(start);
    for (size_t at = KM_CACHE_LINE; at < size; at += KM_CACHE_LINE)
        __builtin_prefetch(start + at);
    __builtin_prefetch(start + size - 1);
}

INLINE void fetch_next(km_row_queue *wanted)
{
    if (wanted->count > 0)
        fetch_row(wanted->rows[--wanted->count], wanted->size);
}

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
    size_t j = 0, depth = screen->depth;
    do {
        km_prefetch_step(ahead, LINES_PER_STEP);
        f32v low = f32_load(features), high = f32_load(features + LANES32);
        UNROLLED
        for (size_t i = 0; i < width; i++) {
            sums[i][0] = f32_multiply_add(low, f32_splat(weights[i][j]), sums[i][0]);
            sums[i][1] = f32_multiply_add(high, f32_splat(weights[i][j]), sums[i][1]);
        }
        features += TILE;
    } while (++j < depth);
    float *scores = work->scores + first * TILE;
    const uint32_t *places = screen->numbers + first;
    UNROLLED
    for (size_t i = 0; i < width * TILE_VECTORS; i++)
        rank(&rows[i % TILE_VECTORS], sums[i / TILE_VECTORS][i % TILE_VECTORS],
             places + i / TILE_VECTORS, scores + i * LANES32);
}

INLINE void multiply_panel(size_t size, bool dot, const km_screen *screen, const int32_t *features,
                           const uint32_t *centers, size_t width, int32_t *products,
                           km_prefetch *ahead)
{
    i32v sums[PANEL][TILE_VECTORS];
    const int32_t *weights[PANEL];
    UNROLLED
    for (size_t i = 0; i < width; i++) {
        weights[i] = screen->words + centers[i] * screen->word_stride;
        sums[i][0] = sums[i][1] = i32_splat(screen->offsets[centers[i]]);
    }
    size_t j = 0, words = (screen->depth * size + 3) / 4;
    do {
        km_prefetch_step(ahead, LINES_PER_STEP);
        i32v low = i32_load(features), high = i32_load(features + LANES32);
        UNROLLED
        for (size_t i = 0; i < width; i++) {
            i32v word = i32_splat(weights[i][j]);
            sums[i][0] = dot ? i32_add_dots(size, sums[i][0], low, word)
                             : i32_add_short_products(sums[i][0], low, word);
            sums[i][1] = dot ? i32_add_dots(size, sums[i][1], high, word)
                             : i32_add_short_products(sums[i][1], high, word);
        }
        features += TILE;
    } while (++j < words);
    UNROLLED
    for (size_t i = 0; i < width * TILE_VECTORS; i++)
        i32_store(products + i * LANES32, sums[i / TILE_VECTORS][i % TILE_VECTORS]);
}

INLINE void multiply_panels(size_t size, bool dot, const km_screen *screen, const int32_t *features,
                            const uint32_t *centers, size_t count, int32_t *products,
                            km_prefetch *wanted, km_row_queue *queue)
{
    km_prefetch ahead = *wanted;
    size_t first = 0;
    for (; first + PANEL / 2 < count; first += PANEL) {
        fetch_next(queue);
        multiply_panel(size, dot, screen, features, centers + first, PANEL, products + first * TILE,
                       &ahead);
    }
    if (first < count)
        multiply_panel(size, dot, screen, features, centers + first, PANEL / 2,
                       products + first * TILE, &ahead);
    *wanted = ahead;
}

/* On its own, so that nothing else wants its registers. */
__attribute__((noinline)) static void multiply(const km_screen *screen, const int32_t *features,
                                               const uint32_t *centers, size_t count,
                                               int32_t *products, km_prefetch *ahead,
                                               km_row_queue *queue)
{
    if (screen->costs.integer_size == 1)
        multiply_panels(1, true, screen, features, centers, count, products, ahead, queue);
    else if (SHORT_SPEED > 0 && km_isa_has_dot())
        multiply_panels(2, true, screen, features, centers, count, products, ahead, queue);
    else
        multiply_panels(2, false, screen, features, centers, count, products, ahead, queue);
}

INLINE void score_integers(const km_screen *screen, km_screen_work *work, const integer_tile *from,
                           const uint32_t *centers, size_t first, size_t end,
                           ranking rows[TILE_VECTORS], km_prefetch *ahead)
{
    size_t dominant = screen->dominant_count;
    const uint32_t *places = screen->numbers;
    const float *biases = screen->integer_biases, *steps = screen->steps, *errors = screen->errors,
                *lengths = screen->lengths, *dominant_weights = screen->dominant_weights;
    float *scores = work->scores + first * TILE;
    multiply(screen, from->words + dominant * TILE, (centers ? centers : places) + first,
             end - first, (int32_t *)scores, ahead, &work->wanted);
    for (size_t place = first; place < KM_ROUND_UP(end, PANEL / 2); place++, scores += TILE) {
        size_t c = center_at(centers, place);
        f32v each[TILE_VECTORS];
        UNROLLED
        for (size_t v = 0; v < TILE_VECTORS; v++) {
            f32v product = __builtin_convertvector(i32_load(scores + v * LANES32), f32v);
            each[v] = f32_multiply_add(product * rows[v].rounded.step, f32_splat(steps[c]),
                                       rows[v].base + biases[c]);
            each[v] = f32_multiply_add(-rows[v].rounded.length, f32_splat(errors[c]), each[v]);
            each[v] = f32_multiply_add(-rows[v].rounded.error, f32_splat(lengths[c]), each[v]);
        }
        for (size_t m = 0; m < dominant; m++) {
            f32v weight = f32_splat(dominant_weights[c * KM_MOST_DOMINANT + m]);
            each[0] = f32_multiply_add(f32_load(from->words + m * TILE), weight, each[0]);
            each[1] = f32_multiply_add(f32_load(from->words + m * TILE + LANES32), weight, each[1]);
        }
        rank(&rows[0], each[0], places + place, scores);
        rank(&rows[1], each[1], places + place, scores + LANES32);
    }
}

/* Scores the centers in places `first` to `end`: from integers if there are any. */
INLINE void score_centers(const km_screen *screen, km_screen_work *work,
                          const integer_tile *integers, const uint32_t *centers, size_t first,
                          size_t end, ranking rows[TILE_VECTORS], km_prefetch *ahead)
{
    while (first < end) {
        f32v before[TILE_VECTORS] = {rows[0].best, rows[1].best};
        size_t run = first / RUN * RUN, stop = KM_MIN(run + RUN, end);
        if (integers)
            score_integers(screen, work, integers, centers, first, stop, rows, ahead);
        for (; !integers && first + PANEL / 2 < stop; first += PANEL)
            score_floats(screen, work, centers, first, PANEL, rows, ahead);
        if (!integers && first < stop)
            score_floats(screen, work, centers, first, PANEL / 2, rows, ahead);
        first = stop;
        UNROLLED
        for (size_t v = 0; v < TILE_VECTORS; v++)
            rows[v].run =
                i32_select(rows[v].best < before[v], i32_splat((int32_t)run), rows[v].run);
    }
}

#endif
