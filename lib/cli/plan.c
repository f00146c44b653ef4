#include "cli/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/models.h"
#include "cli/reading.h"
#include "cli/whole.h"
#include "fit/check.h"
#include "fit/first_read.h"
#include "fit/seed/seeding.h"
#include "method/method.h"
#include "table/input.h"

/* What a survey notes, in the order of its file. */
enum { METHOD, METRIC, COLUMNS, EXCLUDE, ID, WEIGHT, MISSING };
static const char *const survey_options[KM_SURVEY_OPTIONS] = {
    "method", "metric", "columns", "exclude", "id", "weight", "missing"};

static void add_k(km_recipe *plan, size_t k)
{
    size_t at = plan->k_count;
    while (at > 0 && plan->ks[at - 1] > k)
        at--;
    if (at > 0 && plan->ks[at - 1] == k)
        return;
    if ((plan->k_count + 1) * plan->restarts > KM_MAX_FITS)
        km_fail("-k and --restarts ask for more fits than the limit of %d", KM_MAX_FITS);
    plan->ks = km_resize(plan->ks, plan->k_count + 1, sizeof k);
    memmove(plan->ks + at + 1, plan->ks + at, (plan->k_count++ - at) * sizeof k);
    plan->ks[at] = k;
}

static void parse_ks(const km_args *args, km_recipe *plan)
{
    for (const char *at = km_arg(args, "clusters"); at; at = *at ? at + 1 : NULL) {
        uint64_t first, last;
        at = km_scan_integer(at, &first);
        last = first;
        if (at && *at == '-')
            at = km_scan_integer(at + 1, &last);
        if (!at || (*at && *at != ',') || first < 1 || last < first)
            km_arg_reject(args, "clusters", "a number of clusters such as 8, 4,8,16 or 2-20");
        if (last > KM_MAX_K)
            km_arg_reject(args, "clusters", km_format("within the limit of %d clusters", KM_MAX_K));
        for (uint64_t k = first; k <= last; k++)
            add_k(plan, k);
    }
}

/* What the options leave open is as it was before: in a model or a survey. Either may be NULL. */
static const km_method *choose_method(const km_args *args, const char *old_method,
                                      const char *old_metric)
{
    const char *method = km_arg(args, "method"), *metric = km_arg(args, "metric");
    if (!metric && (!method || strcmp(method, km_method_find(old_method, NULL)->method) == 0))
        metric = old_metric;
    return km_method_find(method ? method : old_method, metric);
}

static km_settings parse_settings(const km_args *args, const km_model *from)
{
    const km_method *entry = from
                                 ? choose_method(args, from->settings.method, from->settings.metric)
                                 : choose_method(args, NULL, NULL);
    const char *missing = km_arg(args, "missing");
    if (entry->needs_direction && missing && strcmp(missing, "mean") == 0)
        km_fail("--missing mean does not combine with --metric %s", entry->metric);

    km_settings settings = km_default_settings();
    settings.method = (char *)entry->method;
    settings.metric = (char *)entry->metric;
    settings.init = from ? NULL : (char *)km_seeding_find(km_arg(args, "init"));
    settings.seed = km_arg_integer(args, "seed", settings.seed, 0, UINT64_MAX);
    settings.max_iterations = km_arg_integer(args, "max-iter", settings.max_iterations, 0, 1000000);
    settings.tolerance = km_arg_number(args, "tol", settings.tolerance, 0, 1e9);
    return settings;
}

static bool wants_unit_rows(const km_recipe *plan)
{
    return km_method_find(plan->settings.method, plan->settings.metric)->needs_direction;
}

static km_schema *carried_schema(const km_args *args, const km_recipe *plan)
{
    if (!plan->from || km_model_is_centers(plan->from))
        return NULL;
    km_schema *schema = km_schema_copy(plan->from->schema);
    free(schema->fill);
    schema->fill = NULL;
    schema->needs_direction = wants_unit_rows(plan);
    if (km_arg_given(args, "missing"))
        schema->missing = km_missing_parse(km_arg(args, "missing"));
    const char *na = km_arg(args, "na");
    char *old_na = schema->origin.na;
    if (na && !km_list_covers(old_na, na)) {
        schema->origin.na = old_na ? km_format("%s,%s", old_na, na) : km_copy_string(na);
        free(old_na);
    }
    if (schema->needs_direction && schema->missing == KM_MISSING_MEAN)
        km_fail("the model's --missing mean does not combine with --metric %s",
                plan->settings.metric);
    return schema;
}

/* The features as --columns takes them. NULL if a name would be read as something else. */
static char *spell_features(const km_schema *schema)
{
    km_buffer list = {0};
    for (size_t j = 0; j < schema->dim; j++) {
        const char *name = schema->names[j];
        if (strchr(name, ',') || !name[strspn(name, "0123456789")]) {
            free(list.bytes);
            return NULL;
        }
        km_buffer_printf(&list, "%s%s", j ? "," : "", name);
    }
    km_buffer_string(&list);
    return list.bytes;
}

/* The columns are chosen anew, so each choice that the user left open is spelled as an option. */
static void repeat_choices(km_planning *planning, km_read_options *options)
{
    const km_schema *old = planning->known;
    if (!options->columns && (old->named || old->origin.columns > old->dim))
        options->columns = planning->features = spell_features(old);
    if (!options->id && old->named)
        options->id = old->id_name;
    if (!options->weight)
        options->weight = old->weight_name;
    if (!options->na)
        options->na = old->origin.na;
    options->missing = km_missing_name(old->missing);
}

km_planning km_planning_parse(km_args *args)
{
    km_args_exclude(args, "from", "init restarts");
    km_expect_rows(args, NULL);
    km_planning planning = {0};
    km_recipe *plan = &planning.plan;
    plan->restarts = km_arg_integer(args, "restarts", 1, 1, KM_MAX_FITS);
    parse_ks(args, plan);
    if (km_arg_given(args, "from"))
        plan->from = planning.from = km_open_start(args, &plan->from_file);
    if (plan->from && !km_arg_given(args, "clusters"))
        for (size_t i = 0; i < plan->from->fit_count; i++)
            add_k(plan, plan->from->fits[i].k);
    if (plan->k_count == 0 && !km_arg_given(args, "survey"))
        km_fail("-k K or --from FILE is required; see %s --help", args->tool->name);
    plan->settings = parse_settings(args, plan->from);
    planning.known = carried_schema(args, plan);
    return planning;
}

void km_planning_release(km_planning *planning)
{
    free(planning->plan.ks);
    km_schema_free(planning->plan.from_file);
    km_model_free(planning->from);
    km_schema_free(planning->known);
    free(planning->features);
}

km_reader *km_planning_open_rows(km_args *args, km_planning *planning)
{
    km_read_options options = km_open_read_options(args, KM_WANT_WEIGHTS);
    options.needs_direction = wants_unit_rows(&planning->plan);
    km_require_input(args);
    if (!planning->known || !km_args_any(args, "columns exclude id weight"))
        return km_reader_open(&args->inputs, &options, planning->known);
    repeat_choices(planning, &options);
    return km_reader_open(&args->inputs, &options, NULL);
}

static void require_as_surveyed(const km_args *args, const char *option, const char *surveyed)
{
    const char *given = km_arg(args, option);
    if (given && (!surveyed || strcmp(given, surveyed) != 0))
        km_fail("--%s comes too late: the surveys were not made with the same; "
                "give it to every survey",
                option);
}

km_state *km_planning_open_surveys(km_args *args, km_planning *planning)
{
    km_state *state = km_open_states(args);
    if (!state->survey)
        km_fail("these are states of a pass, which are for km-update");
    char *const *noted = state->survey->options;
    const km_schema *schema = state->survey->schema;
    for (size_t i = COLUMNS; i < MISSING; i++)
        require_as_surveyed(args, survey_options[i], noted[i]);
    require_as_surveyed(args, "missing", km_missing_name(schema->missing));
    require_as_surveyed(args, "na", schema->origin.na);
    km_state_name_skips(state, schema);
    if (noted[METHOD] || noted[METRIC]) {
        const km_method *entry = choose_method(args, noted[METHOD], noted[METRIC]);
        planning->plan.settings.method = (char *)entry->method;
        planning->plan.settings.metric = (char *)entry->metric;
    }
    return state;
}

km_state *km_planning_survey(const km_args *args, const km_planning *planning, km_reader *reader,
                             km_cache *table, km_progress *progress)
{
    const km_schema *schema = km_reader_schema(reader);
    km_scan scan;
    km_surveyor *surveyor = km_survey_begin(schema, planning->plan.settings.seed,
                                            km_recipe_sample_rows(&planning->plan, schema->dim),
                                            km_pool_size(args->pool), &scan);
    km_progress_watch(progress, &scan);
    km_state *state = km_survey_end(surveyor, table ? km_cache_scan(table, args->pool, &scan)
                                                    : km_reader_scan(reader, args->pool, &scan));
    for (size_t i = 0; i < KM_SURVEY_OPTIONS; i++)
        state->survey->options[i] = km_copy_string(km_arg(args, survey_options[i]));
    return state;
}

km_model *km_planning_start(const km_args *args, km_planning *planning, km_state *survey,
                            km_progress *progress)
{
    km_settings *settings = &planning->plan.settings;
    /* The seed chose the sample, unless an SQL engine did. */
    if (survey->fingerprinted && km_arg_given(args, "seed") &&
        settings->seed != survey->survey->seed)
        km_fail("the survey was made with another --seed; give both steps the same");
    if (!km_arg_given(args, "seed"))
        settings->seed = survey->survey->seed;
    km_require_whole(args, survey->counts, &survey->findings);
    km_require_rows(survey->counts);
    const km_model *from = planning->from;
    if (from)
        km_require_uncut(args, survey->counts, &survey->findings, from);
    /* A model that skipped most of its own rows was told to, and its choices carry over. */
    if (!survey->survey->options[MISSING] && !(from && km_most_skipped(from->census.counts)))
        km_require_most_rows(args, survey->counts);
    km_note_skipped(args, survey->counts);
    km_progress_stage(progress, "choosing first centers");
    return km_start(&planning->plan, survey, args->pool);
}
