/* The passes of a fit that starts from a tree: KM_SAMPLING, and then KM_PROBING. */
#ifndef KM_FIT_TREE_STAGES_H
#define KM_FIT_TREE_STAGES_H

#include "base/stages.h"
#include "model/state.h"

/* The rows of a survey's sample that a tree needs. */
enum { KM_FRAME_ROWS = 32 };

bool km_tree_pays(size_t k, size_t dim, bool fast);

/* `rows` are the survey's sample, in random order; `precisions` are shared, or NULL. */
void km_tree_begin(const km_model *model, km_fit *fit, const km_rows *rows,
                   const double *precisions);

/* After a pass of either stage. It may finish the fit. */
void km_tree_advance(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool,
                     km_stages stages);

/* Has rows labeled through groups from now on, if the clusters allow that and it saves time. */
void km_tree_label_quickly(km_clusters *clusters, km_pool *pool);

#endif
