/*
 * Labels rows by scoring them against every centre in float32 or in bytes, and asking km_distance
 * about the close calls. simd/screen.c derives the bounds.
 */
#ifndef KM_KERNEL_SCREEN_H
#define KM_KERNEL_SCREEN_H

#include "base/threads.h"
#include "kernel/frame.h"
#include "kernel/isa.h"

/* The most rows in one call, and the most that any instruction set scores at once. */
enum { KM_BATCH = 1024, KM_MAX_TILE = 32 };

/* Rows and centres to be measured exactly. A slot is a row's position among the verdicts. */
typedef struct {
    size_t count;
    uint32_t *rows, *slots, *centers;
    double *distances;
} km_pairs;

/* One worker's memory. */
typedef struct {
    /* The verdicts: each row's centre, and bounds in the frame on its length to that and to others.
     */
    uint32_t labels[KM_BATCH + KM_MAX_TILE];
    float uppers[KM_BATCH + KM_MAX_TILE], lowers[KM_BATCH + KM_MAX_TILE];
    double nearest[KM_BATCH]; /* km_distance to labels[slot], where it was measured */

    /* Of the last tile: lower bounds on its squared lengths, a centre at a time; its close calls.
     */
    float *scores;
    km_pairs pairs; /* with room for KM_MAX_TILE rows times every centre */

    float *staged, *features, *ratios;
    int32_t *quads;
    char *spare;
    size_t float_tiles, patience; /* tiles to go before bytes get another try, and the next wait */
} km_screen_work;

typedef struct km_screen_kernels km_screen_kernels;

typedef struct {
    const km_screen_kernels *kernels;
    km_space space; /* its arrays are the screen's own */
    km_frame frame;
    double *centers, *precisions;
    double *drifts; /* km_distance from each centre to where it last was */

    size_t depth; /* features per row: z, and then `balance` × z² if centres have own precisions */
    float balance; /* a power of two that brings the squares to the size of z */
    float gamma;   /* the relative error of a float32 score */
    float *weights, *biases;

    /* The weights as bytes, four to a word. NULL unless bytes promise to be quicker. */
    int32_t *quads, *offsets;
    float *steps, *lengths, *errors;

    /* Rough cycles: for a row in float32, a row in bytes, and one km_distance. */
    size_t float_cost, byte_cost, pair_cost;

    size_t workers;
    km_screen_work **work;
} km_screen;

struct km_screen_kernels {
    size_t tile;       /* rows scored at once; 0 if there is no screen */
    size_t byte_speed; /* products of bytes in the time of one of floats; 0 if they are slow */

    /* Derives weights and biases for the tile of centres that starts at `first`. */
    void (*prepare)(km_screen *screen, km_screen_work *work, size_t first);

    /*
     * Gives verdicts on slots from `first` on, up to `count` or the end of the first tile with
     * close calls, which it lists in work->pairs. Returns the first slot of the last tile.
     */
    size_t (*score)(const km_screen *screen, km_screen_work *work, bool bytes, const km_rows *rows,
                    const uint32_t *which, size_t first, size_t count);
};

KM_ISA_DECLARE(km_screen_kernels, km_screen_kernels);

void km_screen_init(km_screen *screen, size_t count, size_t dim, size_t workers);
void km_screen_destroy(km_screen *screen);

/* Copies the space. Returns whether `drifts` is set, and lengths in the frame kept their meaning.
 */
bool km_screen_move(km_screen *screen, const km_space *space, km_pool *pool);

km_screen_work *km_screen_work_of(km_screen *screen, size_t worker);

/* Gives verdicts on rows which[0], which[1] and so on, which must rise. */
void km_screen_rows(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                    const uint32_t *which, size_t count);

/* Measures work->pairs, and relabels each slot whose `nearest` they beat. */
void km_screen_settle(const km_screen *screen, km_screen_work *work, const km_rows *rows);

#endif
