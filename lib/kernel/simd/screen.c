/* Screens a tile: loads its rows, chooses the centers to score, and finds the close calls. */
#include "kernel/simd/ranking.h"
#include "kernel/simd/tile_bounds.h"

/*
 * Short rows are fetched so many tiles ahead. Memory streams so much faster than it seeks that
 * some bytes between one row and the next are better fetched too.
 */
enum { TILES_AHEAD = 2, SKIPPED_BYTES = 320 };

/* Covers a ranked score's last bits, a scaled row's 2^-20·D, and the roundings that make lengths of
 * scores. */
#define RANK_ERROR 0x1p-15F
#define SCALED_FLOOR 0x1p-19F

/* Fills work->features with the tile's rows, and gives their squared lengths. */
INLINE void load_features(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                          f32v squares[TILE_VECTORS], km_prefetch *ahead)
{
    size_t dim = screen->space.dim;
    load_tile(&screen->frame.rows, work, tile->rows, tile->which + tile->first,
              KM_MIN(tile->count - tile->first, TILE), work->features, squares, ahead);
    for (size_t lane = 0; lane < TILE && screen->space.precision_stride; lane += LANES32) {
        float *features = work->features + lane;
        for (size_t j = 0; j < dim; j++) {
            f32v z = f32_load(features + j * TILE);
            f32_store(features + (dim + j) * TILE, z * z * screen->balance);
        }
        pad_features(features, 2 * dim);
    }
}

static void load_integers(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                          integer_tile *to, km_prefetch *ahead)
{
    load_features(screen, work, tile, to->squares, ahead);
    for (size_t m = 0; m < screen->dominant_count; m++) {
        float *feature = work->features + (size_t)screen->dominant[m] * TILE;
        memcpy(to->words + m * TILE, feature, TILE * sizeof *feature);
        memset(feature, 0, TILE * sizeof *feature);
    }
    int32_t *words = to->words + screen->dominant_count * TILE;
    for (size_t v = 0; v < TILE_VECTORS; v++) {
        rounding rounded = round_to_integers(work->features + v * LANES32, screen->depth,
                                             screen->costs.integer_size, screen->gamma,
                                             words + v * LANES32, ahead);
        to->steps[v] = rounded.step;
        to->lengths[v] = rounded.length + rounded.error;
        to->errors[v] = rounded.error;
    }
}

/* Stores the results on a vector of rows. Returns the lanes that are close calls. */
INLINE unsigned store_results(bool integers, const km_screen *screen, km_screen_work *work,
                              const uint32_t *centers, size_t slot, const ranking *rows,
                              float floor)
{
    size_t count = screen->space.count;
    f32v squares = rows->squares;
    float gamma = integers ? screen->integer_gamma : screen->gamma;
    i32v sound = (squares <= ROW_LIMIT) & (f32_abs(rows->best) < FAR_SCORE / 2);
    if (integers)
        sound &= rows->rounded.length <= 0x1p60F;
    i32v labels = (rows->run + ((i32v)rows->best & (RUN - 1))) & sound;
    if (centers)
        labels = i32_look_up(centers, work->scored, labels);
    f32v zero = {0}, upper = f32_max(rows->best, zero) + 6 * gamma * squares + 2 * floor;
    if (integers)
        upper += 2 * (rows->rounded.length * (f32v)i32_look_up(screen->errors, count, labels) +
                      rows->rounded.error * (f32v)i32_look_up(screen->lengths, count, labels));
    upper *= 1 + 2 * RANK_ERROR + 5 * gamma;
    upper = f32_select(sound, upper, f32_splat(INFINITY));
    f32v lower = f32_select(sound, f32_max(rows->second, zero) * (1 - RANK_ERROR), zero);
    i32_store((int32_t *)work->labels + slot, labels);
    f32_store(work->uppers + slot, f32_sqrt(upper));
    f32_store(work->lowers + slot, f32_sqrt(lower));
    return f32_bits_above(lower, upper) ^ ((1U << LANES32) - 1);
}

/* Scores the centers from place `first` on, and stores the results. Returns the close calls. */
INLINE uint32_t score_rest(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                           const integer_tile *integers, const uint32_t *centers, size_t first,
                           ranking rows[TILE_VECTORS], float floor, km_prefetch *ahead)
{
    score_centers(screen, work, integers, centers, first, work->scored, rows, ahead);
    uint32_t close = 0;
    UNROLLED
    for (size_t v = 0; v < TILE_VECTORS; v++)
        close |= store_results(integers, screen, work, centers, tile->first + v * LANES32, &rows[v],
                               floor)
                 << v * LANES32;
    return close;
}

INLINE bool all_finite(const float *uppers)
{
    return !i32_bits((f32_load(uppers) == INFINITY) | (f32_load(uppers + LANES32) == INFINITY));
}

INLINE uint32_t score_within_bounds(const km_screen *screen, km_screen_work *work,
                                    const km_tile *tile, const integer_tile *integers,
                                    ranking rows[TILE_VECTORS], float floor, km_prefetch *ahead)
{
    tile_bounds *bounds = tile->bounds;
    size_t count = screen->space.count;
    const float *uppers = work->uppers + tile->first;
    if (tile->unset) {
        memset(bounds->uppers, 0, sizeof bounds->uppers);
        close_all_gaps(bounds, count);
    }
    for (size_t at = 0, size = km_tile_bounds_size(count); at < KM_MIN(size, 4096);
         at += KM_CACHE_LINE)
        __builtin_prefetch((const char *)bounds + size + at, 1);
    work->scored = 0;
    list_closed(bounds, count, screen->drifts, 0, work);
    uint32_t close = 0;
    for (size_t round = 0, first = 0; first < work->scored; round++) {
        close = score_rest(screen, work, tile, integers, work->listed, first, rows, floor, ahead);
        first = work->scored;
        float growth = round == 0 ? renew_uppers(bounds, uppers) : 0;
        if (round == 0 && first < count)
            list_closed(bounds, count, NULL, KM_MIN(growth, FLT_MAX), work);
    }
    /* A row whose scores mean nothing leaves its tile without bounds. */
    if (all_finite(uppers) && all_finite(bounds->uppers))
        renew_gaps(bounds, work);
    else
        close_all_gaps(bounds, count);
    return close;
}

/* What the next tile will read, but for short, scattered rows, which are fetched at once. */
INLINE km_prefetch next_tile(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                             bool copied)
{
    const km_rows *rows = tile->rows;
    if (copied) {
        size_t size =
            km_tile_copy_size(screen->depth, screen->costs.integer_size, screen->dominant_count);
        return (km_prefetch){(const char *)tile->copy + size, (const char *)tile->copy + 2 * size,
                             NULL};
    }
    row_array array = array_of(rows->type, rows->values, rows->count, rows->dim);
    size_t size = TILE * array.row_bytes;
    if (rows->ahead) {
        const char *next = rows->ahead->next;
        if (!next)
            return (km_prefetch){0};
        rows->ahead->next += KM_MIN(size, (size_t)(rows->ahead->end - next));
        return (km_prefetch){next, rows->ahead->next, NULL};
    }
    size_t first = tile->first + (array.row_bytes > FETCHED_BYTES ? 1 : TILES_AHEAD) * TILE;
    size_t end = KM_MIN(first + TILE, tile->known);
    if (first >= end)
        return (km_prefetch){0};
    km_prefetch span = {row_at(array, tile->which[first - 1] + 1),
                        row_at(array, tile->which[end - 1] + 1), NULL};
    if ((size_t)(span.end - span.next) <= size + size / 4 + TILE * SKIPPED_BYTES)
        return span;
    if (array.row_bytes > FETCHED_BYTES) {
        const char **part = work->parts;
        for (size_t i = first; i < end; i++) {
            const char *start = row_at(array, tile->which[i]);
            *part++ = start - (uintptr_t)start % KM_CACHE_LINE;
            *part++ = row_at(array, tile->which[i] + 1);
        }
        *part = NULL;
        return (km_prefetch){.then = work->parts};
    }
    for (size_t i = first; i < end; i++)
        fetch_row(row_at(array, tile->which[i]), array.row_bytes);
    return (km_prefetch){0};
}

INLINE uint32_t score_tile(bool in_integers, const km_screen *screen, km_screen_work *work,
                           const km_tile *tile)
{
    const km_rows *rows = tile->rows;
    bool copied = in_integers && tile->copy && *tile->copied;
    km_prefetch ahead = next_tile(screen, work, tile, copied);
    bool rounded = rows->scales && !needs_doubles(&screen->frame.rows, rows);
    float floor = rounded ? SCALED_FLOOR : KM_FRAME_FLOOR;
    integer_tile *integers = !in_integers ? NULL : tile->copy ? tile->copy : work->integers;
    f32v squares[TILE_VECTORS];
    if (in_integers && !integers)
        __builtin_unreachable();
    if (!in_integers)
        load_features(screen, work, tile, squares, &ahead);
    else if (!copied)
        load_integers(screen, work, tile, integers, &ahead);
    if (in_integers && tile->copy)
        *tile->copied = true;
    float gamma = in_integers ? screen->integer_gamma : screen->gamma;
    ranking rankings[TILE_VECTORS];
    UNROLLED
    for (size_t v = 0; v < TILE_VECTORS; v++) {
        ranking *own = &rankings[v];
        *own = (ranking){.squares = integers ? integers->squares[v] : squares[v],
                         .best = f32_splat(NO_SCORE),
                         .second = f32_splat(NO_SCORE)};
        own->base =
            screen->space.precision_stride ? f32_splat(-floor) : own->squares * (1 - gamma) - floor;
        if (integers)
            own->rounded =
                (rounding){integers->steps[v], integers->lengths[v], .error = integers->errors[v]};
    }
    work->scored = screen->space.count;
    uint32_t close =
        tile->bounds ? score_within_bounds(screen, work, tile, integers, rankings, floor, &ahead)
                     : score_rest(screen, work, tile, integers, NULL, 0, rankings, floor, &ahead);
    while (!copied && !km_prefetch_done(&ahead))
        km_prefetch_step(&ahead, LINES_PER_STEP);
    close &= UINT32_MAX >> (32 - KM_MIN(tile->count - tile->first, TILE));
    /* Close calls will be measured soon, from rows that a tile with a copy has not touched. */
    km_row_queue *wanted = &work->wanted;
    if (copied) {
        while (wanted->count > 0)
            fetch_next(wanted);
        row_array array = array_of(rows->type, rows->values, rows->count, rows->dim);
        wanted->size = array.row_bytes;
        for (uint32_t rest = close; rest; rest &= rest - 1)
            wanted->rows[wanted->count++] =
                row_at(array, tile->which[tile->first + (size_t)__builtin_ctz(rest)]);
    }
    return close;
}

static uint32_t in_floats(const km_screen *screen, km_screen_work *work, const km_tile *tile)
{
    return score_tile(false, screen, work, tile);
}

static uint32_t in_integers(const km_screen *screen, km_screen_work *work, const km_tile *tile)
{
    return score_tile(true, screen, work, tile);
}

/* For the rows in `lanes` of the vector that starts at `lane`. */
static void list_in_vector(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                           size_t lane, unsigned lanes)
{
    const float *scores = work->scores + lane;
    f32v limits = f32_load(work->uppers + tile->first + lane);
    limits *= limits;
    /* Groups with any score in reach come at random, so they are first listed without a branch. */
    uint32_t *groups = work->groups;
    size_t count = work->scored, found = 0;
    for (uint32_t first = 0; first < count; first += 4) {
        const float *four = scores + first * TILE;
        f32v least = f32_min(f32_min(f32_load(four), f32_load(four + TILE)),
                             f32_min(f32_load(four + 2 * TILE), f32_load(four + 3 * TILE)));
        groups[found] = first;
        found += (lanes & ~f32_bits_above(least, limits)) != 0;
    }
    /* The scores in reach are listed where their pairs will be, and the pairs written over them. */
    km_pairs pairs = work->pairs;
    uint32_t *reached = pairs.centers + pairs.count, *end = reached;
    for (const uint32_t *first = groups; first < groups + found; first++) {
        UNROLLED
        for (uint32_t place = *first; place < *first + 4; place++) {
            unsigned beyond = f32_bits_above(f32_load(scores + place * TILE), limits);
            end += list_lanes(lanes & ~beyond & -(place < count), place * TILE, end);
        }
    }
    const uint32_t *centers = tile->bounds ? work->listed : screen->numbers;
    const uint32_t *rows = tile->which + tile->first + lane;
    const uint32_t *labels = work->labels + tile->first + lane;
    for (size_t first_slot = tile->first + lane, real = screen->space.count; reached < end;
         reached++) {
        size_t own = *reached % TILE, center = centers[*reached / TILE];
        pairs.distances[pairs.count] = scores[*reached];
        km_pairs_add(&pairs, rows[own], first_slot + own, center);
        pairs.count -= (center == labels[own]) | (center >= real);
    }
    work->pairs.count = pairs.count;
}

static void list_candidates(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                            uint32_t close)
{
    for (size_t lane = 0; lane < TILE; lane += LANES32) {
        unsigned lanes = close >> lane & ((1U << LANES32) - 1);
        if (lanes)
            list_in_vector(screen, work, tile, lane, lanes);
    }
}

static void sketch(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                   const uint32_t *centers)
{
    km_prefetch ahead = next_tile(screen, work, tile, false);
    f32v squares[TILE_VECTORS];
    load_features(screen, work, tile, squares, &ahead);
    ranking unused[TILE_VECTORS] = {0};
    score_centers(screen, work, NULL, centers, 0, KM_SKETCH, unused, &ahead);
    for (float *scores = work->scores; scores < work->scores + TILE; scores += LANES32) {
        f32v mean = {0};
        for (size_t i = 0; i < KM_SKETCH; i++)
            mean += f32_load(scores + i * TILE) / (float)KM_SKETCH;
        for (size_t i = 0; i < KM_SKETCH; i++)
            f32_store(scores + i * TILE, f32_load(scores + i * TILE) - mean);
    }
}

const km_screen_kernels KM_ISA_SYMBOL(km_screen_kernels) = {
    TILE,   SHORT_SPEED, KM_ISA_SYMBOL(km_screen_prepare), in_floats, in_integers, list_candidates,
    sketch,
};
