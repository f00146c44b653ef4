/* The cluster of each row under one fit, whatever its method. */
#ifndef KM_METHOD_LABEL_H
#define KM_METHOD_LABEL_H

#include "base/threads.h"
#include "model/model.h"

typedef struct km_labeler km_labeler;

/* `pool` shares the set-up and gives the number of workers. */
km_labeler *km_labeler_new(const km_model *model, const km_fit *fit, km_pool *pool);
void km_labeler_free(km_labeler *labeler);

/*
 * Labels are stored indexes: users see fit->numbers[label]. Workers may call this at once. Rows
 * that come from the model's witnesses or from a reader of its schema are ready as they are.
 */
void km_labeler_label(km_labeler *labeler, size_t worker, const km_rows *rows, uint32_t *labels);

/* For a fit in KM_EXPECT only: as km_mixture_label. */
void km_labeler_weigh(km_labeler *labeler, size_t worker, const km_rows *rows, uint32_t *labels,
                      double *log_densities, double *memberships);

#endif
