/*
 * Labels rows by scoring them against every center in float32 or in integers, and asking
 * km_distance about the close calls, whose bounds overlap. simd/score_error.h derives the bounds.
 */
#ifndef KM_KERNEL_SCREEN_H
#define KM_KERNEL_SCREEN_H

#include "base/threads.h"
#include "kernel/frame.h"
#include "kernel/isa.h"

/* The most rows in one call, and the most that any instruction set scores at once. */
enum { KM_BATCH = 1024, KM_MAX_TILE = 32 };

/* The most features that are too large to share an integer's step with the others. */
enum { KM_MOST_DOMINANT = 8 };

/* The centers in a sketch. */
enum { KM_SKETCH = 16 };

/* Takes in the rounding of a few float32 operations. */
#define KM_SLACK 0x1p-21F

/* Rows and centers to be measured exactly. A slot is a row's position among the results. */
typedef struct {
    size_t count;
    uint32_t *rows, *slots, *centers;
    double *distances;
} km_pairs;

static inline void km_pairs_add(km_pairs *pairs, uint32_t row, size_t slot, size_t center)
{
    pairs->rows[pairs->count] = row;
    pairs->slots[pairs->count] = (uint32_t)slot;
    pairs->centers[pairs->count++] = (uint32_t)center;
}

/* Rows to be fetched one at a time, since a burst of fetches would stall. */
typedef struct {
    size_t count, size;
    const char *rows[KM_MAX_TILE];
} km_row_queue;

/* One worker's memory. */
typedef struct {
    /* Results: each row's center, and bounds in the frame on its length to that and the rest. */
    uint32_t labels[KM_BATCH + KM_MAX_TILE];
    float uppers[KM_BATCH + KM_MAX_TILE], lowers[KM_BATCH + KM_MAX_TILE];
    double nearest[KM_BATCH]; /* km_distance to labels[slot], where it was measured */

    /* The last tile's lower bounds on squared lengths, a center at a time. */
    float *scores;
    size_t scored;    /* centers */
    uint32_t *listed; /* which they are, if the tile has bounds */

    /* The slots of close calls, and their candidates, with scores in place of distances. */
    uint32_t close[KM_BATCH];
    size_t close_count;
    km_pairs pairs; /* with room for a tile of rows times every center, and more */
    km_row_queue wanted;
    const char *parts[2 * KM_MAX_TILE + 1]; /* for a km_prefetch */

    float *features, *ratios; /* tiles: see simd/tile.h */
    void *integers;
    char *spare;      /* a padded copy of the last rows */
    uint32_t *groups; /* room for a quarter of the centers */

    size_t float_tiles,
        backoff; /* tiles to go before integers get another try, and the next wait */
} km_screen_work;

/* Rough cycles. Only their ratios matter, and only for speed. */
typedef struct {
    size_t floats, integers; /* to screen a row either way */
    size_t screen;           /* the way that is chosen; 0 if there is no screen */
    size_t copied;           /* in integers that are kept from pass to pass */
    size_t pair;             /* for one km_distance */
    size_t integer_size;     /* bytes, which leave close calls, or shorts, which take longer */
} km_costs;

typedef struct km_screen_kernels km_screen_kernels;

typedef struct {
    const km_screen_kernels *kernels;
    km_space space; /* its arrays are the screen's own */
    km_frame frame;
    double *centers, *precisions,
        *prices;   /* a price is one more feature, 0 in every row, squared */
    float *drifts; /* at least the length from each center to where it last was */

    size_t depth; /* features per row: z, and then `balance` × z² if centers have own precisions */
    float balance; /* a power of two that brings the squares to the size of z */
    float gamma;   /* the relative error of a float32 score */
    float *weights, *biases;
    size_t weight_stride, word_stride; /* from one center to the next */

    /* The weights as integers, packed in words. NULL unless integers promise to be quicker. */
    int32_t *words, *offsets;
    float *steps, *lengths, *errors, *integer_biases;
    float integer_gamma;

    /* Features that even then are scored in floats, and each center's KM_MOST_DOMINANT weights. */
    size_t dominant_count;
    uint32_t dominant[KM_MOST_DOMINANT];
    float *dominant_weights;

    km_costs costs;
    bool wants_integers;

    uint32_t *numbers; /* 0, 1, 2 and so on, for every center and every row of a batch */
    size_t workers;
    km_screen_work **work;
} km_screen;

/* Rows that are scored at once. */
typedef struct {
    const km_rows *rows;
    const uint32_t *which; /* the row in each of `count` slots, rising within a tile */
    size_t first, count;   /* the tile is the slots from `first` on, as many as fit */
    size_t known;          /* entries of `which`, at least `count` */

    /* Optional memory, for a whole tile that comes again after each move. */
    void *copy; /* its rows as integers */
    bool *copied;
    void *bounds; /* see simd/tile_bounds.h */
    bool unset;   /* the bounds are yet to be found */
} km_tile;

struct km_screen_kernels {
    size_t tile_rows;   /* rows scored at once; 0 if there is no screen */
    size_t short_speed; /* products in the time of one of floats; 0 if slow */

    /* Derives weights and biases for the tile of centers that starts at `first`. */
    void (*prepare)(km_screen *screen, km_screen_work *work, size_t first);

    /* Both fill in the results. They return the close calls, a bit a row: those labels are guesses.
     */
    uint32_t (*in_floats)(const km_screen *screen, km_screen_work *work, const km_tile *tile);
    uint32_t (*in_integers)(const km_screen *screen, km_screen_work *work, const km_tile *tile);

    /* Pairs the last tile's `close` rows with the other centers that may be within their uppers. */
    void (*list_candidates)(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                            uint32_t close);

    /* Fills work->scores with rough ones for KM_SKETCH centers, less each row's mean of them. */
    void (*sketch)(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                   const uint32_t *centers);
};

KM_ISA_DECLARE(km_screen_kernels, km_screen_kernels);

km_costs km_screen_costs(size_t count, size_t depth);

/* Rows in a tile, or 0 if there is no screen; and the bytes that km_tile's pointers need. */
size_t km_tile_rows(void);
size_t km_tile_copy_size(size_t depth, size_t integer_size, size_t dominant_count);
size_t km_tile_bounds_size(size_t count);

void km_screen_init(km_screen *screen, size_t count, size_t dim, size_t workers);
void km_screen_destroy(km_screen *screen);

/* Copies the space. Returns whether the frame is as it was, which drifts and copies need. */
bool km_screen_move(km_screen *screen, const km_space *space, const double *prices, km_pool *pool);

/* Has integers made of the centers from now on, for tiles with copies. */
void km_screen_want_integers(km_screen *screen, km_pool *pool);

km_screen_work *km_screen_work_of(km_screen *screen, size_t worker);

/* Fills in the results for rows which[0], which[1] and so on, which must rise. Those from
 * `count` to `known` are only worth fetching. */
void km_screen_rows(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                    const uint32_t *which, size_t count, size_t known);

/*
 * The same for one tile, whose scores stay in `work`. With bounds, lowers cover only the centers
 * that were scored. Its close calls may keep their guesses until km_screen_settle, which must
 * follow the last tile of the same rows and slots.
 */
void km_screen_tile(const km_screen *screen, km_screen_work *work, const km_tile *tile);
void km_screen_settle(const km_screen *screen, km_screen_work *work, const km_tile *tile);

/* Whether the tile is to be scored in integers. Call it once a tile. */
bool km_screen_tries_integers(const km_screen *screen, km_screen_work *work, const km_tile *tile);

/*
 * Where integers left too many `pairs` to pay, floats take over for a while that doubles each
 * time. Returns whether even this tile is better scored again.
 */
bool km_screen_gives_up_integers(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                                 size_t pairs);

#endif
