/* Each row's cluster, in SQL. */
#ifndef KM_SQL_LABELS_H
#define KM_SQL_LABELS_H

#include "model/model.h"
#include "sql/builder.h"

/*
 * Extends a stage of scaled rows, for the fits whose indexes are listed. Fit f adds:
 *
 *     label_f   the stored index of the row's center, or -1 if the row is skipped
 *     least_f   its distance; for a mixture, minus the logarithm of its prior times its density
 *
 * and for a mixture what the two functions below need.
 */
void km_sql_labels(km_sql *sql, const km_model *model, const size_t *fits, size_t count);

/*
 * Extends the stage of km_sql_labels, for fits with no likelihood. Fit f adds `gap_f`, by which the
 * second least cost exceeds the least, and its `remoteness_f` as in fit/sizes/borders.h.
 */
void km_sql_gaps(km_sql *sql, const km_model *model, const size_t *fits, size_t count);

/* Fails, showing the other route, if the engine cannot measure rows from that many centers, of
 * which `matrices` have one. */
void km_sql_check_size(const km_sql *sql, size_t centers, size_t matrices, size_t dim);

const char *km_sql_membership(km_sql *sql, size_t fit, size_t component);
const char *km_sql_log_density(km_sql *sql, size_t fit);

#endif
