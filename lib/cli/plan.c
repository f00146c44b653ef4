#include "cli/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/models.h"
#include "cli/preparing.h"
#include "cli/reading.h"
#include "cli/whole.h"
#include "fit/check.h"
#include "fit/first_read.h"
#include "fit/seed/genetic.h"
#include "fit/seed/seeding.h"
#include "fit/seed/sparse_seeding.h"
#include "method/balanced.h"
#include "method/kmeans.h"
#include "model/sparse.h"
#include "table/source.h"
#include "table/sparse/vocabulary.h"

/* What a survey notes, beside the preparations. */
static const char *const column_options[] = {"columns", "exclude", "id", "weight"};
static const char *const other_options[] = {"method", "covariance", "metric", "missing"};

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

/* What the options leave open is as it was before: in a model or a survey. */
static void choose_method(const km_args *args, km_settings *settings, const km_method *old,
                          const char *old_metric)
{
    const char *method = km_arg(args, "method"), *metric = km_arg(args, "metric");
    settings->method = method && strcmp(method, old->name) != 0 ? km_method_named(method) : old;
    settings->method = km_method_with(settings->method, km_arg(args, "covariance"));
    if (km_args_any(args, "balanced min-size max-size")) {
        if (settings->method->metrics != km_balanced.metrics)
            km_fail("bounds on sizes do not combine with --method %s", settings->method->name);
        settings->method = &km_balanced;
    }
    if (!metric && settings->method->metrics == old->metrics)
        metric = old_metric;
    settings->metric = km_metric_named(settings->method, metric);
}

static double parse_size(const km_args *args, const char *name, double fallback)
{
    double size = km_arg_number(args, name, fallback, 0, 1e100);
    if (size == 0 && km_arg_given(args, name))
        km_arg_reject(args, name, "a number above 0");
    return size;
}

static km_settings parse_settings(const km_args *args, const km_model *from)
{
    km_settings settings = km_default_settings();
    choose_method(args, &settings, from ? from->settings.method : settings.method,
                  from ? from->settings.metric->name : NULL);
    const char *missing = km_arg(args, "missing");
    if (settings.metric->unit_length && missing && km_missing_fills(km_missing_parse(missing)))
        km_fail("--missing %s does not combine with --metric %s", missing, settings.metric->name);
    if (from)
        km_choose_preparations(&settings.preparations, &from->settings.preparations);
    km_parse_preparations(args, &settings.preparations);
    settings.init = from ? NULL : (char *)km_seeding_find(km_arg(args, "init"));
    settings.effort = km_arg_given(args, "fast")   ? KM_FAST
                      : km_arg_given(args, "best") ? KM_BEST
                                                   : KM_USUAL;
    if (from && settings.method == from->settings.method &&
        !km_args_any(args, "balanced min-size max-size")) {
        settings.min_size = from->settings.min_size;
        settings.max_size = from->settings.max_size;
    }
    settings.min_size = parse_size(args, "min-size", settings.min_size);
    settings.max_size = parse_size(args, "max-size", settings.max_size);
    settings.seed = km_arg_integer(args, "seed", settings.seed, 0, UINT64_MAX);
    settings.max_iterations = km_arg_integer(args, "max-iter", settings.max_iterations, 0, 1000000);
    settings.tolerance = km_arg_number(args, "tol", settings.tolerance, 0, 1e9);
    return settings;
}

static km_schema *carried_schema(const km_args *args, const km_recipe *plan)
{
    if (!plan->from || km_model_is_centers(plan->from))
        return NULL;
    km_schema *schema = km_schema_copy(plan->from->schema);

    schema->needs_direction = plan->settings.metric->unit_length;
    if (km_arg_given(args, "missing"))
        schema->missing = km_missing_parse(km_arg(args, "missing"));
    const char *na = km_arg(args, "na");
    char *old_na = schema->origin.na;
    if (na && !km_list_covers(old_na, na)) {
        schema->origin.na = old_na ? km_format("%s,%s", old_na, na) : km_copy_string(na);
        free(old_na);
    }
    if (schema->needs_direction && km_missing_fills(schema->missing))
        km_fail("the model's --missing %s does not combine with --metric %s",
                km_missing_name(schema->missing), plan->settings.metric->name);
    return schema;
}

/* The features as --columns takes them. NULL if a name would be read as something else. */
static char *spell_features(const km_schema *schema)
{
    km_buffer list = {0};
    for (size_t j = 0; j < schema->width; j++) {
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
    if (!options->columns && !km_indexing_is_used(&old->indexing) &&
        (old->named || old->origin.columns > old->width))
        options->columns = planning->features = spell_features(old);
    if (!options->id && old->named)
        options->id = old->id_name;
    if (!options->weight)
        options->weight = old->weight_name;
    if (!options->na)
        options->na = old->origin.na;
    options->missing = km_missing_name(old->missing);
}

/* The first option that sparse rows cannot serve as they are, or NULL. */
static const char *dense_need(const km_args *args, const km_settings *settings)
{
    const char *missing = km_arg(args, "missing");
    if (settings->method != &km_kmeans)
        return settings->method == &km_balanced ? "a bound on sizes" : "--method gmm";
    if (settings->metric->standardizes)
        return settings->metric->own_variances ? "--metric mahalanobis" : "--metric standardized";
    if (missing && km_missing_fills(km_missing_parse(missing)))
        return "filling missing values";
    if (settings->preparations.count > (km_chosen(&settings->preparations, km_auto.name) != NULL))
        return "preparing columns";
    return km_args_any(args, "columns exclude") ? "choosing columns" : NULL;
}

/* Sparse centers for dense rows, of which there are that many features if that is known. */
static void make_start_dense(km_planning *planning, const char *need, size_t width)
{
    km_indexing *indexing = &planning->from->schema->indexing;
    if (planning->from->schema->sparse && !indexing->stated)
        indexing->stated = KM_MAX(width, km_indexing_width(indexing));
    planning->plan.from = planning->from = km_model_make_dense(planning->from, need);
}

km_planning km_planning_parse(km_args *args)
{
    km_args_exclude(args, "from", "init restarts fast");
    km_args_exclude(args, "fast", "init");
    km_args_exclude(args, "balanced", "min-size max-size");
    km_args_exclude(args, "best", "from init restarts fast");
    km_expect_rows(args, NULL);
    km_planning planning = {0};
    km_recipe *plan = &planning.plan;
    plan->restarts = km_arg_integer(
        args, "restarts", km_arg_given(args, "best") ? KM_BEST_RESTARTS : 1, 1, KM_MAX_FITS);
    parse_ks(args, plan);
    if (km_arg_given(args, "from"))
        plan->from = planning.from = km_open_start(args, &plan->from_file);
    if (plan->from && !km_arg_given(args, "clusters"))
        for (size_t i = 0; i < plan->from->fit_count; i++)
            add_k(plan, plan->from->fits[i].k);
    plan->ks_given = plan->k_count > 0;
    for (size_t k = 2; !plan->ks_given && km_arg_given(args, "auto") && k <= 10; k++)
        add_k(plan, k);
    if (plan->k_count == 0 && !km_arg_given(args, "survey"))
        km_fail("-k K or --from FILE is required; see %s --help", args->tool->name);
    plan->tolerance_given = km_arg_given(args, "tol");
    plan->survey_only = km_arg_given(args, "survey");
    plan->settings = parse_settings(args, plan->from);
    planning.metric_given = km_arg_given(args, "metric");
    const char *need = dense_need(args, &plan->settings);
    if (need && plan->from && !km_model_is_centers(plan->from))
        make_start_dense(&planning, need, 0);
    if (km_arg_given(args, "names"))
        planning.vocabulary = km_vocabulary_read(km_arg(args, "names"));
    planning.known = carried_schema(args, plan);
    return planning;
}

void km_planning_release(km_planning *planning)
{
    free(planning->plan.ks);
    km_choices_release(&planning->plan.settings.preparations);
    km_schema_free(planning->plan.from_file);
    km_model_free(planning->from);
    km_schema_free(planning->known);
    free(planning->features);
    free(planning->vocabulary);
}

km_reader *km_planning_open_rows(km_args *args, km_planning *planning)
{
    km_read_options options = km_open_read_options(args, KM_WANT_WEIGHTS | KM_WANT_SPARSE);
    options.dense_need = dense_need(args, &planning->plan.settings);
    options.needs_direction = planning->plan.settings.metric->unit_length;
    options.surveys = true;
    km_require_input(args);
    const km_settings *settings = &planning->plan.settings;
    const km_schema *known = planning->known;
    if (known && (km_args_any(args, "columns exclude id weight") || km_args_mark_columns(args))) {
        static const char *const bases[] = {"0", "1"};
        if (known->indexing.as_written && !options.index_base)
            options.index_base = bases[km_indexing_base(&known->indexing)];
        repeat_choices(planning, &options);
        known = NULL;
    }
    km_mark_columns(&options, &settings->preparations);
    options.vector_direction =
        !planning->metric_given && settings->method->metrics[1].name &&
        !(options.missing && km_missing_fills(km_missing_parse(options.missing)));
    km_reader *reader = km_reader_open(&args->inputs, &options, known);
    planning->reader = reader;
    return reader;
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
    const km_choices *noted = &state->survey->choices;
    const km_schema *schema = state->survey->schema;
    for (size_t i = 0; i < KM_LENGTH(column_options); i++)
        require_as_surveyed(args, column_options[i], km_chosen(noted, column_options[i]));
    for (size_t i = 0; km_preparation_at(i); i++)
        require_as_surveyed(args, km_preparation_at(i)->name,
                            km_chosen(noted, km_preparation_at(i)->name));
    km_choose_preparations(&planning->plan.settings.preparations, noted);
    require_as_surveyed(args, "missing", km_missing_name(schema->missing));
    require_as_surveyed(args, "na", schema->origin.na);
    km_state_name_skips(state, schema);
    const char *method = km_chosen(noted, "method"), *metric = km_chosen(noted, "metric");
    if (km_chosen(noted, "fast") && !km_args_any(args, "from init best"))
        planning->plan.settings.effort = KM_FAST;
    planning->metric_given |= metric != NULL;
    const char *covariance = km_chosen(noted, "covariance");
    if (method || metric || covariance)
        choose_method(args, &planning->plan.settings,
                      km_method_with(km_method_named(covariance ? "gmm" : method), covariance),
                      metric);
    return state;
}

km_state *km_planning_survey(const km_args *args, const km_planning *planning,
                             const km_pipeline *pipeline, const km_table *features)
{
    const km_schema *schema = km_reader_schema(planning->reader);
    const km_recipe *plan = &planning->plan;
    /* Two sparse rows show that a shard is not all alike. */
    size_t rows = schema->sparse ? 2 : km_recipe_sample_rows(plan, schema->width);
    /* Preparations learn from the sample too, wherever the centers come from. */
    if (!km_pipeline_is_plain(pipeline) || schema->missing == KM_MISSING_MEDIAN || schema->marks)
        rows = KM_MAX(rows, km_survey_sample_rows(schema->width, 1));
    km_state *state = km_survey_new(km_schema_copy(schema), plan->settings.seed, rows);
    if (schema->sparse && !plan->from)
        state->survey->rows = km_sparse_seeding_sample(0);
    km_survey_rows(state, pipeline, features, km_reader_dictionary(planning->reader), args->pool);
    km_choices *noted = &state->survey->choices;
    for (size_t i = 0; i < KM_LENGTH(column_options); i++)
        km_choose(noted, column_options[i], km_arg(args, column_options[i]));
    for (size_t i = 0; i < KM_LENGTH(other_options); i++)
        km_choose(noted, other_options[i], km_arg(args, other_options[i]));
    km_choose(noted, "fast", plan->settings.effort == KM_FAST ? "yes" : NULL);
    km_choose_preparations(noted, &plan->settings.preparations);
    /* The reader learns these only at the table's end. */
    if (schema->sparse)
        state->survey->schema->indexing = km_reader_indexing(planning->reader);
    state->survey->schema->origin.footer_checksum = schema->origin.footer_checksum;
    state->survey->schema->origin.footer_is_row = schema->origin.footer_is_row;
    return state;
}

static void settle_sparse(const km_args *args, km_planning *planning, km_schema *schema)
{
    km_settings *settings = &planning->plan.settings;
    km_indexing *indexing = &schema->indexing;
    const char *need = dense_need(args, settings), *base = km_arg(args, "index-base");
    if (need)
        km_fail("%s needs dense rows, but the surveys are of sparse ones; give it to every survey",
                need);
    if (base && indexing->base == KM_OPEN_BASE)
        indexing->base = km_arg_integer(args, "index-base", 0, 0, !indexing->has_zero);
    if (km_chosen(&settings->preparations, km_auto.name) && schema->needs_direction)
        settings->metric = km_metric_named(settings->method, "cosine");
    km_choose(&settings->preparations, km_auto.name, NULL);
    km_indexing_settle(indexing);
    if (args->verbosity >= 0)
        km_note("%zu sparse features%s, with %" PRIu64 " values; metric %s",
                km_indexing_width(indexing),
                !indexing->as_written ? ""
                : indexing->base      ? " from index 1"
                                      : " from index 0",
                indexing->values, settings->metric->name);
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
    if (!km_chosen(&survey->survey->choices, "missing") && !(from && km_most_skipped(from->counts)))
        km_require_most_rows(args, survey->counts);
    km_note_skipped(args, survey->counts);
    km_schema *schema = survey->survey->schema;
    if (schema->sparse)
        settle_sparse(args, planning, schema);
    else if (from)
        make_start_dense(planning, "an input that is not sparse", schema->width);
    if (planning->vocabulary)
        km_vocabulary_give(schema, planning->vocabulary);
    km_resolve_auto(args, settings, !planning->metric_given, survey);
    km_progress_stage(progress, "choosing first centers");
    return km_start(&planning->plan, survey, args->pool);
}
