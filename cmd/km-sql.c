#include <string.h>

#include "base/memory.h"
#include "cli/models.h"
#include "cli/plan.h"
#include "cli/result.h"
#include "sql/queries.h"

static const km_option options[] = {
    {"dialect", 0, "sqlite|postgres|duckdb|spark|datafusion",
     "sqlite, postgres, duckdb, spark, datafusion"},
    {"model", 'c', "MODEL", "step, assign, store: the model, or a file of centers"},
    {"table", 0, "NAME", "the table or view to read, as TABLE or SCHEMA.TABLE"},
    {"query", 0, "SQL", "a SELECT to read instead"},
    {"columns", 0, "LIST", "the features, by name (default: the model's)"},
    {"array", 0, "COLUMN", "the array column that holds the features"},
    {"dim", 0, "D", "the length of the arrays"},
    {"id", 0, "COLUMN", "what names a row; assign takes a list"},
    {"weight", 0, "COLUMN", "survey: the column of row weights"},
    {"missing", 0, "skip|error|mean", "survey: skip (default), error or mean"},
    {"na", 0, "LIST", "more words or numbers that mean missing"},
    {"clusters", 'k', "K", "survey: as for km-init. assign: which fit"},
    {"from", 0, "FILE", "survey: as for km-init"},
    {"method", 0, "kmeans|gmm", "survey: the model's method"},
    {"metric", 0, "euclidean|cosine|standardized|mahalanobis",
     "for survey, or for a file of centers"},
    {"seed", 0, "N", "survey: chooses the sample (default 0)"},
    {"name", 0, "NAME", "store, load: the model's name in the database"},
    {"covariance", 0, "diag|full|tied|spherical|auto", "survey: that of a mixture"},
    {"bare", 0, NULL, "plain SQL for a driver: no settings for psql or its like"},
    {0},
};

static const km_tool tool = {
    "km-sql",
    "survey|step|assign|store|load --dialect ENGINE [options]",
    "Prints SQL that surveys, steps or labels a table, or stores or loads a model.",
    "km-sql step --dialect postgres --table customers -c model.km | psql -X --csv",
    options,
    0,
};

#define SOURCE_OPTIONS "table query columns array dim id na "
#define SURVEY_OPTIONS "weight missing from method covariance seed "

static km_sql_relation source_of(km_args *args)
{
    km_args_exclude(args, "columns", "array dim");
    return (km_sql_relation){km_arg(args, "table"),
                             km_arg(args, "query"),
                             km_arg(args, "columns"),
                             km_arg(args, "array"),
                             km_arg(args, "id"),
                             km_arg(args, "weight"),
                             km_arg(args, "missing"),
                             km_arg(args, "na"),
                             km_arg_integer(args, "dim", 0, 1, KM_MAX_FEATURES)};
}

static km_model *expressible(km_model *model)
{
    if (model && model->schema->sparse)
        km_fail("the model is of sparse rows, which km-sql cannot express");
    return model;
}

static km_model *open_finished(km_args *args)
{
    km_model *model = expressible(km_open_model(args));
    if (!km_model_finished(model) && !km_model_is_centers(model))
        km_fail("the model is still being fitted; finish it with km-fit -c");
    return model;
}

static void survey(km_sql *sql, km_args *args)
{
    km_sql_relation source = source_of(args);
    km_planning planning = km_planning_parse(args);
    expressible(planning.from);
    km_sql_survey(sql, &source, &planning.plan, km_arg(args, "method"), km_arg(args, "metric"));
    km_planning_release(&planning);
}

static void step(km_sql *sql, km_args *args)
{
    km_sql_relation source = source_of(args);
    km_model *model = expressible(km_open_model(args));
    for (size_t i = 0; i < model->fit_count; i++)
        if (model->fits[i].stage <= KM_PROBING)
            km_fail(
                "SQL cannot run the first passes of --fast or of a large k; start the model from "
                "km-sql survey, or with --init kmeans++");
    km_sql_step(sql, &source, model);
    km_model_free(model);
}

static void assign(km_sql *sql, km_args *args)
{
    km_sql_relation source = source_of(args);
    km_model *model = open_finished(args);
    km_sql_assign(sql, &source, model, km_pick_fit(args, model));
    km_model_free(model);
}

static void store(km_sql *sql, km_args *args)
{
    km_model *model = open_finished(args);
    km_sql_store(sql, km_arg(args, "name"), model);
    km_model_free(model);
}

static void load(km_sql *sql, km_args *args)
{
    km_sql_load(sql, km_arg(args, "name"));
}

typedef struct {
    const char *name;
    void (*write)(km_sql *sql, km_args *args);
    const char *refused; /* options that it has no use for */
} action;

static const action actions[] = {
    {"survey", survey, "model name"},
    {"step", step, SURVEY_OPTIONS "id clusters name"},
    {"assign", assign, SURVEY_OPTIONS "name"},
    {"store", store, SOURCE_OPTIONS SURVEY_OPTIONS "clusters"},
    {"load", load, SOURCE_OPTIONS SURVEY_OPTIONS "clusters model metric"},
};

static const action *action_of(km_args *args)
{
    for (size_t i = 0; args->inputs.count == 1 && i < KM_LENGTH(actions); i++)
        if (strcmp(args->inputs.paths[0], actions[i].name) == 0)
            return &actions[i];
    km_fail("give one action: survey, step, assign, store or load; see km-sql --help");
}

/* These are no options of km-sql, but those who know km-init will try them. */
static void refuse_preparations(char **words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        for (size_t i = 0; km_preparation_at(i) && strncmp(*words, "--", 2) == 0; i++) {
            const km_preparation *each = km_preparation_at(i);
            km_text name = {*words + 2, strcspn(*words + 2, "=")};
            if (each->help && km_text_equal(name, km_text_of(each->name)))
                km_sql_refuse_preparation(each->name);
        }
}

int main(int argc, char **argv)
{
    refuse_preparations(argv);
    km_args *args = km_args_parse(&tool, argc, argv);
    const action *chosen = action_of(args);
    km_args_refuse(args, chosen->name, chosen->refused);
    km_sql sql = {km_sql_dialect_find(km_arg(args, "dialect")), .bare = km_arg_given(args, "bare")};
    chosen->write(&sql, args);

    km_output *output = km_open_result(args, "sql", 0);
    km_output_drain(output, &sql.text);
    km_output_commit(output);
    km_sql_release(&sql);
    km_args_free(args);
    return 0;
}
