/* Making km_observations, which are all that preparations need of a table beside a sample. */
#ifndef KM_PREPARE_OBSERVE_H
#define KM_PREPARE_OBSERVE_H

#include "prepare/pipeline.h"

/* Of no rows. */
km_observations km_observations_make(const km_schema *schema);
void km_observations_release(km_observations *observed);

/* Adds a block of columns, for a pipeline that has not learned. `batch` is for its own use. */
void km_observe(km_observations *observed, const km_pipeline *pipeline, const km_block *block,
                km_batch *batch);

/* After the last block of a shard, and before it is written or merged with another. */
void km_observations_name(km_observations *observed, km_dictionary *dictionary);

void km_observations_merge(km_observations *into, const km_observations *from);

/* All but `columns`, which every format version has. */
void km_observations_wire(km_wire *wire, km_observations *observed, const km_schema *schema);

#endif
