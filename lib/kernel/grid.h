/*
 * For one or two features: a grid over the frame whose cells know their labels. If the middle of a
 * cell is nearer to one center than to any other by the cell's diagonal, every row in the cell has
 * that center. So in a large table, only rows near the borders of clusters are screened at all.
 */
#ifndef KM_KERNEL_GRID_H
#define KM_KERNEL_GRID_H

#include "kernel/screen.h"

/* A line is a run of cells along the last feature. */
enum { KM_GRID_DIM = 2, KM_GRID_LINE = 512 };

/* For one position of the centers. */
typedef struct {
    const km_screen *screen;
    size_t side;                                 /* cells a feature */
    double low[KM_GRID_DIM], width[KM_GRID_DIM]; /* a row is in cell (z - low) / width */
    float least_gap;
    float (*centers)[3]; /* in cells' own terms: z less `low` for each feature, and the price */
    uint16_t *cells;     /* a label plus 1, or 0. Those at the edges take all beyond, and are 0 */
} km_grid;

/* What each instruction set provides. */
typedef struct {
    /* Labels KM_GRID_LINE cells from `first` on. */
    void (*fill)(const km_grid *grid, size_t first);

    /* Labels rows by their cells, and lists those left without. Writes up to 16 entries more. */
    size_t (*look_up)(const km_grid *grid, const km_rows *rows, uint32_t *labels,
                      uint32_t *unknown);
} km_grid_kernels;

KM_ISA_DECLARE(km_grid_kernels, km_grid_kernels);

bool km_grid_suits(const km_screen *screen);

/* Lays a grid over the centers of a screen that it suits. */
km_grid *km_grid_new(const km_screen *screen, km_pool *pool);
void km_grid_free(km_grid *grid);

/* For up to KM_GRID_BATCH rows, which may not have scales. */
enum { KM_GRID_BATCH = 4096 };
void km_grid_label(const km_grid *grid, km_screen_work *work, const km_rows *rows,
                   uint32_t *labels);

#endif
