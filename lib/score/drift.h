/* Whether new rows plainly differ from those that a model was fitted to. */
#ifndef KM_SCORE_DRIFT_H
#define KM_SCORE_DRIFT_H

#include "model/model.h"

typedef struct km_drift km_drift;

/* Makes `scan`, which is over the model's features, look at some of its rows too. */
km_drift *km_drift_watch(const km_model *model, km_scan *scan);

/* After the scan of so many `rows`: notes what differs, unless `quiet`, and frees. */
void km_drift_finish(km_drift *drift, uint64_t rows, km_dictionary *dictionary, bool quiet);

/* Notes the unseen levels of a batch of `rows`, which its features' moments tell. */
void km_drift_note_batch(const km_model *model, const km_moments *batch, uint64_t rows);

#endif
