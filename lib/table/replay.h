/*
 * Rows kept for a few more scans, whose blocks may be of another size: columns wait here while
 * preparations learn how many features they make. They are in memory as far as the budget goes.
 */
#ifndef KM_TABLE_REPLAY_H
#define KM_TABLE_REPLAY_H

#include "table/scan.h"

typedef struct km_replay km_replay;

km_replay *km_replay_new(km_table source, size_t budget);
void km_replay_free(km_replay *replay);

/* The first scan reads `source`, and must ask for hashes. */
km_table km_replay_table(km_replay *replay);

/* For a last scan, which holds only `budget` bytes of the rows in memory and then lets them go. */
km_table km_replay_last_table(km_replay *replay, size_t budget);

#endif
