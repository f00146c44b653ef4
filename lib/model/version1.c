#include "model/version1.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/fields.h"

static size_t count(km_wire *wire, size_t most)
{
    return km_wire_count(wire, 0, most);
}

km_schema *km_version1_schema(km_wire *wire, double **fill)
{
    km_schema *schema = km_schema_wire_names(wire, NULL);
    double *means = count(wire, 1) ? km_wire_finite(wire, NULL, schema->width) : NULL;
    if (fill)
        *fill = means;
    else
        free(means);
    km_wire_bool(wire, &schema->needs_direction);
    km_origin_wire_places(wire, &schema->origin, schema->width);
    return schema;
}

/* A fit had a phase (draw, weigh, Lloyd, EM) and a stage (moving, measuring, finished). */
static void read_fit(km_wire *wire, km_model *model)
{
    size_t k = count(wire, KM_MAX_K), centers = count(wire, KM_MAX_CANDIDATES);
    km_fit *fit = km_model_add_fit(model, k, count(wire, KM_MAX_FITS));
    size_t phase = count(wire, 3), stage = count(wire, 2);
    bool seeding = phase < 2 || (phase == 2 && model->settings.method->start);
    km_wire_require(wire, !seeding || stage == 0);
    km_fit_enter(fit, &model->settings, seeding ? KM_DRAWING + phase : KM_ITERATING + stage);
    fit->round = count(wire, UINT32_MAX);
    km_wire_bool(wire, &fit->wants_far);
    km_wire_bool(wire, &fit->converged);

    km_clusters *clusters = &fit->clusters;
    clusters->count = centers;
    km_wire_f64(wire, &clusters->objective);
    clusters->centers = km_wire_finite(wire, NULL, centers * model->geometry.dim);
    clusters->variances = km_wire_finite(wire, NULL, centers * model->geometry.dim);
    km_precision_layout.wire(wire, clusters);
    km_wire_fit_results(wire, fit);
}

void km_version1_model(km_wire *wire, km_model *model)
{
    km_wire_settings(wire, &model->settings);
    double *fill;
    model->schema = km_version1_schema(wire, &fill);
    if (!km_wire_require(wire, model->schema->width > 0)) {
        free(fill);
        return;
    }
    km_model_prepare(model);
    km_transform *filling = (km_transform *)km_pipeline_find(&model->pipeline, &km_fill);
    if (km_wire_require(wire, !filling == !fill) && filling) {
        filling->parameters = fill;
    } else {
        free(fill);
    }
    km_wire_table(wire, model);
    km_wire_bool(wire, &model->settings.given_start);
    km_wire_bool(wire, &model->settings.keeps_clusters);
    km_wire_u64(wire, &model->passes);
    for (size_t fits = count(wire, KM_MAX_FITS); fits > 0 && !wire->bad; fits--)
        read_fit(wire, model);
    km_wire_choice_of_k(wire, model);
}

static void read_survey(km_wire *wire, km_survey *survey, size_t dim)
{
    static const char *const options[] = {"method", "metric", "columns", "exclude",
                                          "id",     "weight", "missing"};
    survey->schema = km_version1_schema(wire, NULL);
    km_wire_observations(wire, survey, dim);
    /* The list may end early. */
    for (size_t i = 0; i < KM_LENGTH(options) && wire->in.size > 0; i++) {
        char *value = NULL;
        km_wire_string(wire, &value);
        km_choose(&survey->choices, options[i], value);
        free(value);
    }
}

void km_version1_state(km_wire *wire, km_state *state)
{
    km_wire_state_counts(wire, state);
    if (count(wire, 1)) {
        state->survey = km_alloc(1, sizeof *state->survey);
        read_survey(wire, state->survey, state->dim);
    } else {
        km_wire_u64(wire, &state->model_id);
        km_wire_u64(wire, &state->pass);
        state->part_count = count(wire, KM_MAX_FITS);
        state->parts = km_alloc(state->part_count, sizeof *state->parts);
        for (km_part *part = state->parts; part < state->parts + state->part_count; part++) {
            part->statistics = (km_statistics){count(wire, KM_MAX_CANDIDATES), .dim = state->dim};
            km_wire_part_sums(wire, part);
        }
    }
    if (!wire->bad)
        km_state_identify(state);
}
