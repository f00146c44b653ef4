/*
 * Puts rows that are alike in the same tile, so that the tile is far from most centers and its
 * bounds rule those out. The order only changes speed.
 */
#ifndef KM_KERNEL_ROW_ORDER_H
#define KM_KERNEL_ROW_ORDER_H

#include "kernel/screen.h"

/* Fills `order` with every row's number: whole tiles of them, each rising. */
void km_order_rows(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                   uint32_t *order);

#endif
