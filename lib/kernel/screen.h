/*
 * Labels rows by scoring them against every center in float32 or in bytes, and asking km_distance
 * about the close calls, whose bounds overlap. simd/score_error.h derives the bounds.
 */
#ifndef KM_KERNEL_SCREEN_H
#define KM_KERNEL_SCREEN_H

#include "base/threads.h"
#include "kernel/frame.h"
#include "kernel/isa.h"

/* The most rows in one call, and the most that any instruction set scores at once. */
enum { KM_BATCH = 1024, KM_MAX_TILE = 32 };

/* The most centers that any instruction set scores at once. */
enum { KM_PANEL = 8 };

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

/* One worker's memory. */
typedef struct {
    /* Results: each row's center, and bounds in the frame on its length to that and the rest. */
    uint32_t labels[KM_BATCH + KM_MAX_TILE];
    float uppers[KM_BATCH + KM_MAX_TILE], lowers[KM_BATCH + KM_MAX_TILE];
    double nearest[KM_BATCH]; /* km_distance to labels[slot], where it was measured */

    /* The last tile's lower bounds on squared lengths, a center at a time, and its close calls. */
    float *scores;
    km_pairs pairs; /* with room for a tile of rows times every center, and one more */

    float *features, *ratios; /* tiles: see simd/tile.h */
    int32_t *quads;
    char *spare;      /* a padded copy of the last rows */
    uint32_t *groups; /* room for a quarter of the centers */

    size_t float_tiles, backoff; /* tiles to go before bytes get another try, and the next wait */

    /* For elkan.c: a bit per center, a list of centers, and a tile of bounds with one row more. */
    uint32_t *candidate_bits, *candidates;
    uint16_t *tile_lowers;
    size_t tile_centers; /* the centers in its last full tile */
} km_screen_work;

/* Rough cycles. Only their ratios matter, and only for speed. */
typedef struct {
    size_t floats, bytes; /* to screen a row either way */
    size_t screen;        /* the way that is chosen; 0 if there is no screen */
    size_t pair;          /* for one km_distance */
} km_costs;

typedef struct km_screen_kernels km_screen_kernels;

typedef struct {
    const km_screen_kernels *kernels;
    km_space space; /* its arrays are the screen's own */
    km_frame frame;
    double *centers, *precisions;
    double *drifts; /* km_distance from each center to where it last was */

    size_t depth; /* features per row: z, and then `balance` × z² if centers have own precisions */
    float balance; /* a power of two that brings the squares to the size of z */
    float gamma;   /* the relative error of a float32 score */
    float *weights, *biases;
    size_t weight_stride, quad_stride; /* from one center to the next */

    /* The weights as bytes, four to a word. NULL unless bytes promise to be quicker. */
    int32_t *quads, *offsets;
    float *steps, *lengths, *errors;

    km_costs costs;

    uint32_t *numbers; /* 0, 1, 2 and so on, for every center and every row of a batch */
    size_t workers;
    km_screen_work **work;
} km_screen;

/* Rows that are scored at once, and the centers that they are scored against. */
typedef struct {
    const km_rows *rows;
    const uint32_t *which; /* the row in each of `count` slots, rising */
    size_t first, count;   /* the tile is the slots from `first` on, as many as fit */

    /* NULL for every center; or a multiple of KM_PANEL of them, with each row's nearest. */
    const uint32_t *centers;
    size_t center_count;
} km_tile;

struct km_screen_kernels {
    size_t tile_rows;  /* rows scored at once; 0 if there is no screen */
    size_t byte_speed; /* products of bytes in the time of one of floats; 0 if they are slow */

    /* Derives weights and biases for the tile of centers that starts at `first`. */
    void (*prepare)(km_screen *screen, km_screen_work *work, size_t first);

    /* Both fill in the results. They return the close calls, a bit a row: those labels are guesses.
     */
    uint32_t (*in_floats)(const km_screen *screen, km_screen_work *work, const km_tile *tile);
    uint32_t (*in_bytes)(const km_screen *screen, km_screen_work *work, const km_tile *tile);

    /* Pairs the last tile's `close` rows with the other centers that may be within their uppers. */
    void (*list_candidates)(km_screen_work *work, const km_tile *tile, uint32_t close);
};

KM_ISA_DECLARE(km_screen_kernels, km_screen_kernels);

km_costs km_screen_costs(size_t count, size_t depth);

void km_screen_init(km_screen *screen, size_t count, size_t dim, size_t workers);
void km_screen_destroy(km_screen *screen);

/* Copies the space. Returns whether lengths in the frame kept their meaning, as drifts need. */
bool km_screen_move(km_screen *screen, const km_space *space, km_pool *pool);

km_screen_work *km_screen_work_of(km_screen *screen, size_t worker);

/* Fills in the results for rows which[0], which[1] and so on, which must rise. */
void km_screen_rows(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                    const uint32_t *which, size_t count);

/* The same for one tile, whose scores and pairs stay in `work`. Lowers cover its centers alone. */
void km_screen_tile(const km_screen *screen, km_screen_work *work, const km_tile *tile);

/* Measures work->pairs from `first` on, and relabels each slot whose `nearest` they beat. */
void km_screen_settle(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                      size_t first);

#endif
