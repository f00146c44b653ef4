#include "prepare/pipeline.h"

#include <stdlib.h>

#include "base/memory.h"
#include "prepare/place.h"

static const km_preparation *const preparations[] = {&km_auto,       &km_fill,       &km_logarithm,
                                                     &km_clip,       &km_place,      &km_ignore,
                                                     &km_categories, &km_unit_length};

_Static_assert(KM_LENGTH(preparations) <= KM_MOST_PREPARATIONS, "a survey has a place for each");

const km_preparation *km_preparation_at(size_t index)
{
    return index < KM_LENGTH(preparations) ? preparations[index] : NULL;
}

void km_feature_add(km_buffer *features, const km_feature *source, char *name)
{
    km_feature added = *source;
    added.name = name;
    km_buffer_append(features, &added, sizeof added);
}

bool km_schema_asks_for(const km_schema *schema, const km_preparation *preparation)
{
    return km_schema_has_mark(schema, preparation->marks & ~KM_MARK_TEXT) ||
           (preparation->implied && preparation->implied(schema));
}

km_pipeline km_pipeline_make(const km_schema *schema, const km_choices *choices)
{
    size_t width = schema->width;
    km_feature *columns = km_alloc(width, sizeof *columns);
    for (size_t j = 0; j < width; j++)
        columns[j] = (km_feature){schema->names[j], j, .marks = km_schema_marks(schema, j)};
    km_pipeline pipeline = {0,
                            km_alloc(KM_LENGTH(preparations), sizeof(km_transform)),
                            columns,
                            width,
                            .dim = width,
                            .features = columns,
                            .shown = width};
    for (size_t i = 0; i < KM_LENGTH(preparations); i++) {
        const km_preparation *preparation = preparations[i];
        const char *argument = km_chosen(choices, preparation->name);
        if (preparation->apply &&
            ((argument && !preparation->marks) || km_schema_asks_for(schema, preparation)))
            pipeline.transforms[pipeline.count++] = (km_transform){
                preparation, km_copy_string(argument), width, width, .takes = columns};
    }
    return pipeline;
}

void km_pipeline_release(km_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->count; i++) {
        km_transform *each = &pipeline->transforms[i];
        for (size_t j = 0; each->gives && j < each->dim; j++)
            free(each->gives[j].name);
        free(each->gives);
        free(each->argument);
        free(each->parameters);
        km_levels_free(each->levels, each->width);
    }
    free(pipeline->transforms);
    free(pipeline->columns);
}

const km_transform *km_pipeline_find(const km_pipeline *pipeline, const km_preparation *preparation)
{
    for (size_t i = 0; i < pipeline->count; i++)
        if (pipeline->transforms[i].preparation == preparation)
            return &pipeline->transforms[i];
    return NULL;
}

size_t km_pipeline_find_feature(const km_pipeline *pipeline, const char *name, size_t likely)
{
    if (likely < pipeline->shown && strcmp(pipeline->features[likely].name, name) == 0)
        return likely;
    size_t alike = SIZE_MAX;
    for (size_t j = pipeline->shown; j-- > 0;) {
        const km_feature *each = &pipeline->features[j];
        if (strcmp(each->name, name) == 0)
            return j;
        if (!(each->marks & KM_MARK_CATEGORY) && km_name_compare(each->name, name) == 0)
            alike = j;
    }
    return alike;
}

static bool learns(const km_transform *transform)
{
    return transform->preparation->learn || transform->preparation->observed;
}

bool km_pipeline_ready(const km_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->count; i++)
        if (learns(&pipeline->transforms[i]) && !pipeline->transforms[i].parameters)
            return false;
    return true;
}

bool km_pipeline_is_plain(const km_pipeline *pipeline)
{
    return pipeline->count == 0 || (pipeline->count == 1 && (km_pipeline_find(pipeline, &km_fill) ||
                                                             !learns(pipeline->transforms)));
}

/* Transforms join one by one, since what each takes depends on what the others have learned. */
static void take_features(const km_pipeline *pipeline, km_transform *transform)
{
    transform->width = transform->dim = pipeline->dim;
    transform->takes = pipeline->features;
}

static void give_features(km_pipeline *pipeline, km_transform *transform)
{
    if (!transform->preparation->describe)
        return;
    km_buffer features = {0};
    transform->preparation->describe(transform, &features);
    pipeline->features = transform->gives = (km_feature *)features.bytes;
    pipeline->dim = transform->dim = features.size / sizeof(km_feature);
    if (pipeline->dim == 0 || pipeline->dim > KM_MAX_FEATURES)
        km_fail("--%s leaves %zu features; there must be from 1 to %d",
                transform->preparation->name, pipeline->dim, KM_MAX_FEATURES);
    pipeline->shown =
        pipeline->dim - km_place_find(pipeline->features, pipeline->dim, (size_t[3]){0});
}

/* The moments of the values that a transform marks. A gap counts as what a row of gaps becomes. */
static void take_observed(const km_pipeline *so_far, const km_transform *transform,
                          km_lesson *lesson)
{
    size_t index = 0;
    while (preparations[index] != transform->preparation)
        index++;
    const km_moment_sums *sums = &lesson->observed->given[index];
    km_moments moments = km_moments_of(sums);
    double *filled = km_pipeline_apply_to_gaps(so_far);
    for (size_t j = 0; j < so_far->dim; j++) {
        if (!(so_far->features[j].marks & transform->preparation->marks)) {
            moments.means[j] = lesson->moments.means[j];
            moments.variances[j] = lesson->moments.variances[j];
        } else if (!isnan(filled[j])) {
            km_moments_fill(&moments, j, km_moment_sums_weight(sums, j), filled[j]);
        }
    }
    free(filled);
    km_moments_release(&lesson->moments);
    lesson->moments = moments;
}

/* A transform that learns nothing says nothing of the moments, so the sample must. */
static void take_sampled(const km_pipeline *so_far, km_rows sample, km_lesson *lesson)
{
    sample.count = KM_MIN(sample.count, km_block_rows(so_far->dim));
    sample.values = km_pipeline_apply(so_far, &sample, NULL);
    sample.dim = so_far->dim;
    km_moment_sums sums = km_moment_sums_make(so_far->dim);
    km_moment_sums_add_rows(&sums, &sample, true);
    double weight = lesson->moments.weight;
    km_moments_release(&lesson->moments);
    lesson->moments = km_moments_of(&sums);
    lesson->moments.weight = weight;
    free(sums.sums);
    free((void *)sample.values);
}

km_moments km_pipeline_learn(km_pipeline *pipeline, const km_schema *schema,
                             const km_observations *observed, const km_rows *sample)
{
    km_lesson lesson = {schema, observed, .moments = km_moments_of(&observed->columns)};
    km_moments_drop_float32_noise(&lesson.moments, sample);
    if (km_pipeline_ready(pipeline))
        return lesson.moments;
    size_t count = pipeline->count;
    for (pipeline->count = 0; pipeline->count < count;) {
        km_transform *next = &pipeline->transforms[pipeline->count];
        const km_preparation *preparation = next->preparation;
        take_features(pipeline, next);
        next->parameters = km_alloc(preparation->per_value * next->width + 1, sizeof(double));
        next->levels = preparation->keeps_levels ? km_alloc(next->width, sizeof(km_levels)) : NULL;
        double *values = preparation->samples && pipeline->count
                             ? km_pipeline_apply(pipeline, sample, NULL)
                             : NULL;
        lesson.sample = *sample;
        lesson.sample.values = values ? values : sample->values;
        lesson.sample.dim = next->width;
        if (preparation->learn)
            preparation->learn(next, &lesson);
        free(values);
        give_features(pipeline, next);
        pipeline->count++;
        if (preparation->observed)
            take_observed(pipeline, next, &lesson);
        else if (!preparation->learn)
            take_sampled(pipeline, *sample, &lesson);
    }
    return lesson.moments;
}

/* Levels keep their 0 and 1. A place keeps its shape, and has the say of two columns. */
double *km_pipeline_standardize(const km_pipeline *pipeline, const km_moments *moments)
{
    double *precisions = km_alloc(pipeline->dim, sizeof *precisions), spread = 0;
    for (size_t j = 0; j < pipeline->dim; j++) {
        if (pipeline->features[j].marks & KM_MARK_CATEGORY)
            precisions[j] = 1;
        else if (km_moments_vary(moments, j))
            precisions[j] = 1 / moments->variances[j];
        if ((pipeline->features[j].marks & KM_MARK_PLACE) && precisions[j] > 0)
            spread += moments->variances[j];
    }
    for (size_t j = 0; j < pipeline->dim; j++)
        if (pipeline->features[j].marks & KM_MARK_PLACE)
            precisions[j] = spread > 0 ? 2 / spread : 0;
    return precisions;
}

double *km_pipeline_restore(const km_pipeline *pipeline, const double *centers, size_t count)
{
    double *restored = km_alloc(count * pipeline->shown + pipeline->dim, sizeof *restored);
    for (size_t c = 0; c < count; c++) {
        double *center = restored + c * pipeline->shown;
        memcpy(center, centers + c * pipeline->dim, pipeline->dim * sizeof *center);
        for (size_t i = pipeline->count; i-- > 0;)
            if (pipeline->transforms[i].preparation->restore)
                pipeline->transforms[i].preparation->restore(
                    &pipeline->transforms[i], pipeline->features, pipeline->dim, center);
    }
    return restored;
}

km_schema *km_pipeline_shown_schema(const km_pipeline *pipeline, const km_schema *schema)
{
    bool same = pipeline->dim == pipeline->width;
    for (size_t j = 0; same && j < pipeline->dim; j++)
        same = strcmp(pipeline->features[j].name, pipeline->columns[j].name) == 0;
    if (same)
        return km_schema_copy(schema);
    const char **names = km_alloc(pipeline->shown, sizeof *names);
    for (size_t j = 0; j < pipeline->shown; j++)
        names[j] = pipeline->features[j].name;
    km_schema *shown = km_schema_new(pipeline->shown, names);
    shown->id_name = km_copy_string(schema->id_name);
    shown->weight_name = km_copy_string(schema->weight_name);
    free(names);
    return shown;
}

void km_pipeline_convert(const km_pipeline *pipeline, double *center)
{
    for (size_t i = 0; i < pipeline->count; i++)
        if (pipeline->transforms[i].preparation->convert)
            pipeline->transforms[i].preparation->convert(&pipeline->transforms[i],
                                                         pipeline->features, pipeline->dim, center);
}

void km_pipeline_wire(km_wire *wire, km_pipeline *pipeline)
{
    bool reading = km_wire_reading(wire);
    for (size_t i = 0; i < pipeline->count && !wire->bad; i++) {
        km_transform *each = &pipeline->transforms[i];
        if (reading)
            take_features(pipeline, each);
        size_t count = each->preparation->per_value * each->width;
        if (count > 0)
            each->parameters = km_wire_finite(wire, each->parameters, count);
        else if (reading)
            each->parameters = km_alloc(1, sizeof(double));
        if (each->preparation->keeps_levels)
            each->levels = km_levels_wire(wire, each->levels, each->width);
        if (reading && !wire->bad)
            give_features(pipeline, each);
    }
}

void km_choose_preparations(km_choices *into, const km_choices *from)
{
    for (size_t i = 0; i < KM_LENGTH(preparations); i++)
        km_choose(into, preparations[i]->name, km_chosen(from, preparations[i]->name));
}
