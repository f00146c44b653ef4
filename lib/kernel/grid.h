/*
 * For one or two features: a grid over the frame whose cells learn their labels. Once a screened
 * row is nearer to its center than to any other by twice a cell's diagonal, every row in its cell
 * has that center. So in a large table, only rows near the borders of clusters are screened at all.
 */
#ifndef KM_KERNEL_GRID_H
#define KM_KERNEL_GRID_H

#include "kernel/screen.h"

enum { KM_GRID_DIM = 2 };

/* One worker's, for one position of the centers. */
typedef struct {
    const km_screen *screen;
    size_t side;                                  /* cells a feature */
    float low[KM_GRID_DIM], density[KM_GRID_DIM]; /* a row is in cell (z - low) × density */
    float least_gap;
    uint16_t *cells; /* a label plus 1, or 0 */
} km_grid;

typedef struct {
    /* Each row's cell, or 0 if it is off the grid. Writes whole tiles. */
    void (*locate)(const km_grid *grid, km_screen_work *work, const km_rows *rows, size_t count,
                   uint32_t *cells);
} km_grid_kernels;

KM_ISA_DECLARE(km_grid_kernels, km_grid_kernels);

bool km_grid_suits(const km_screen *screen);

/* Lays an empty grid over the centers of a screen that it suits. */
km_grid *km_grid_new(const km_screen *screen);
void km_grid_free(km_grid *grid);

/* Labels the first `count` rows, up to KM_BATCH. They may not have scales. */
void km_grid_label(km_grid *grid, km_screen_work *work, const km_rows *rows, size_t count,
                   uint32_t *labels);

#endif
