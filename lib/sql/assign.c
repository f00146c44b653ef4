#include <stdlib.h>

#include "sql/labels.h"
#include "sql/queries.h"

static void add_memberships(km_sql *sql, const km_fit *fit, size_t index)
{
    uint32_t *order = km_fit_order(fit);
    for (size_t number = 0; number < fit->clusters.count; number++)
        km_sql_column(sql, "%s AS p_%zu", km_sql_membership(sql, index, order[number]), number);
    km_sql_column(sql, "%s AS log_density", km_sql_log_density(sql, index));
    free(order);
}

void km_sql_assign(km_sql *sql, const km_sql_source *source, const km_model *model,
                   const km_fit *fit)
{
    size_t index = (size_t)(fit - model->fits);
    km_sql_names ids = km_sql_source_ids(sql, source, model->schema);
    km_sql_setup(sql, sql->dialect->query_setup);
    km_sql_scaled_rows(sql, source, model, &ids);
    km_sql_labels(sql, model, &index, 1);

    km_sql_put(sql, "\n");
    km_sql_select(sql);
    for (size_t i = 0; i < ids.count; i++)
        km_sql_column(sql, "id%zu AS %s", i + 1, km_sql_name(sql, ids.names[i]));
    km_sql_column(sql, "CASE label_%zu", index);
    for (size_t c = 0; c < fit->clusters.count; c++)
        km_sql_put(sql, " WHEN %zu THEN %u", c, (unsigned)fit->numbers[c]);
    km_sql_put(sql, " END AS %s", km_sql_name(sql, "cluster"));
    if (km_fit_is_mixture(fit))
        add_memberships(sql, fit, index);
    km_sql_put(sql, "\nFROM %s", sql->stage);
    km_sql_finish(sql);
}
