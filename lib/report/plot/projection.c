#include "report/plot/projection.h"

#include <stdlib.h>

#include "base/memory.h"
#include "prepare/log.h"
#include "report/contrast.h"
#include "report/format.h"
#include "report/plot/components.h"

enum { MOST_LEVELS = 16, LOADINGS = 3, LOADING_WIDTH = 21 };

void km_default_columns(const km_model *model, size_t columns[2])
{
    const km_pipeline *pipeline = &model->pipeline;
    columns[0] = columns[1] = KM_NO_COLUMN;
    for (size_t j = 0; j < pipeline->shown; j++) {
        const km_feature *feature = &pipeline->features[j];
        if (feature->marks & KM_MARK_PLACE)
            columns[!(feature->marks & KM_MARK_LONGITUDE)] = feature->column;
        else if (pipeline->dim <= 2 && km_is_amount(pipeline->features) &&
                 km_is_amount(&pipeline->features[pipeline->dim - 1]))
            columns[j] = feature->column;
    }
}

/* Text gets a band for each level. */
static void place_on_levels(km_projection *self, const km_plotted_rows *plotted, size_t axis)
{
    km_levels *levels = &self->axes[axis].levels;
    *levels = (km_levels){.most = MOST_LEVELS};
    for (size_t i = 0; i < plotted->points.count; i++)
        km_levels_take(levels, plotted->cells[2 * i + axis]);
    km_levels_name(levels, plotted->dictionary);
    if (levels->overflowed)
        km_fail("column \"%s\" has more levels than the %d that an axis can show",
                self->axes[axis].label, MOST_LEVELS);
    for (size_t i = 0; i < plotted->points.count; i++)
        self->spots[i][axis] = (double)km_levels_find(levels, plotted->cells[2 * i + axis]) +
                               0.7 * (km_draw(i, axis + 2) - 0.5);
}

/* For a column in which the model has no centers. */
static void place_on_means(km_projection *self, const km_plotted_rows *plotted, size_t axis,
                           size_t centers)
{
    size_t count = plotted->points.count;
    double *weights = km_alloc(centers, sizeof *weights);
    for (size_t i = 0; i < count; i++) {
        size_t number = plotted->fit->numbers[plotted->labels[i]];
        if (number < centers && !isnan(self->spots[i][axis])) {
            weights[number] += plotted->points.weights[i];
            self->spots[count + number][axis] += plotted->points.weights[i] * self->spots[i][axis];
        }
    }
    for (size_t number = 0; number < centers; number++)
        self->spots[count + number][axis] /= weights[number];
    free(weights);
}

/* A mean of more than two levels would fall on some third one. */
static void place_on_commonest(km_projection *self, const km_plotted_rows *plotted, size_t axis,
                               size_t centers)
{
    size_t count = plotted->points.count;
    double(*weights)[MOST_LEVELS + 1] = km_alloc(centers, sizeof *weights);
    for (size_t i = 0; i < count; i++) {
        size_t number = plotted->fit->numbers[plotted->labels[i]];
        if (number < centers)
            weights[number][lround(self->spots[i][axis])] += plotted->points.weights[i];
    }
    for (size_t number = 0, level; number < centers; number++) {
        km_largest(weights[number], MOST_LEVELS + 1, 1, &level);
        self->spots[count + number][axis] = level ? (double)level : NAN;
    }
    free(weights);
}

/* Returns the amount among the features that the column is, or SIZE_MAX. */
static size_t place_on_column(km_projection *self, const km_plotted_rows *plotted,
                              const km_contrast *contrast, size_t axis, size_t centers)
{
    const km_pipeline *pipeline = &plotted->model->pipeline;
    size_t column = plotted->columns[axis], count = plotted->points.count, feature = SIZE_MAX,
           texts = 0;
    unsigned marks = km_schema_marks(plotted->schema, column);
    for (size_t j = 0; j < pipeline->shown && !(marks & KM_MARK_CATEGORY); j++)
        feature = pipeline->features[j].column == column ? j : feature;
    self->axes[axis].label = km_short_name(plotted->schema->names[column], KM_SVG_NAME_WIDTH);
    self->axes[axis].logarithmic = marks & KM_MARK_LOG;
    bool as_feature = feature != SIZE_MAX &&
                      (km_pipeline_is_plain(pipeline) || plotted->schema->needs_direction) &&
                      !(marks & KM_MARK_PLACE);
    for (size_t i = 0; i < count; i++) {
        double cell = plotted->cells[2 * i + axis];
        texts += km_is_code(cell);
        self->spots[i][axis] = as_feature ? plotted->points.values[i * pipeline->dim + feature]
                               : km_is_code(cell)    ? NAN
                               : marks & KM_MARK_LOG ? km_signed_log(cell)
                                                     : cell;
    }
    if ((marks & KM_MARK_CATEGORY) || 10 * texts > count)
        place_on_levels(self, plotted, axis);
    if (feature == SIZE_MAX && self->axes[axis].levels.count > 2)
        place_on_commonest(self, plotted, axis, centers);
    else if (feature == SIZE_MAX)
        place_on_means(self, plotted, axis, centers);
    for (size_t number = 0; feature != SIZE_MAX && number < centers; number++) {
        double center = contrast->centers[number * contrast->dim + feature];
        self->spots[count + number][axis] = marks & KM_MARK_LOG ? km_signed_log(center) : center;
    }
    return marks & KM_MARK_PLACE ? SIZE_MAX : feature;
}

/* Rows on both sides of the date line stay together, and a degree east is as long as it is there.
 */
static void make_map(km_projection *self, size_t count)
{
    km_axis as_given = {0}, eastward = {0}, north = {0};
    for (size_t i = 0; i < count; i++) {
        km_axis_include(&as_given, remainder(self->spots[i][0], 360));
        km_axis_include(&eastward, remainder(self->spots[i][0] - 180, 360));
        km_axis_include(&north, self->spots[i][1]);
    }
    double middle = eastward.high - eastward.low < (as_given.high - as_given.low) * 0.6 ? 180 : 0;
    for (size_t i = 0; i < count; i++)
        self->spots[i][0] = middle + remainder(self->spots[i][0] - middle, 360);
    self->axes[0].aspect = fmax(cos((north.low + north.high) / 2 * M_PI / 180), 0.05);
}

/* The columns that weigh most in a component, each with its direction. */
static char *name_loadings(const km_model *model, const double *loadings, const km_space *space)
{
    double *weights = km_alloc(space->dim, sizeof *weights);
    for (size_t j = 0; j < space->dim; j++)
        weights[j] =
            loadings[j] ? km_coarse(loadings[j] / sqrt(km_space_precision(space, 0, j)), 1) : 0;
    size_t top[LOADINGS], count = km_largest(weights, space->dim, LOADINGS, top);
    km_buffer text = {0};
    for (size_t i = 0; i < count && fabs(weights[top[i]]) > 0.3 * fabs(weights[top[0]]); i++) {
        km_buffer_printf(&text, "%s%s", i ? ", " : "", weights[top[i]] > 0 ? "+" : "\u2212");
        km_append_name(&text, model->pipeline.features[top[i]].name, LOADING_WIDTH);
    }
    free(weights);
    return km_buffer_string(&text);
}

static void place_on_components(km_projection *self, const km_plotted_rows *plotted,
                                const uint32_t *order, size_t centers)
{
    km_space space = km_clusters_common_space(&plotted->fit->clusters);
    km_components components = km_components_of(&plotted->points, space.dim, space.precisions);
    size_t count = plotted->points.count;
    for (size_t i = 0; i < count + centers; i++)
        km_components_project(&components,
                              i < count ? plotted->points.values + i * space.dim
                                        : space.centers + order[i - count] * space.dim,
                              self->spots[i]);
    self->loadings = km_copy(components.loadings[0], 2 * space.dim, sizeof(double));
    for (size_t axis = 0; axis < 2; axis++) {
        self->axes[axis].label = km_format("principal component %zu (%s of the variance)", axis + 1,
                                           km_figure_share(components.shares[axis]).text);
        self->axes[axis].detail = name_loadings(plotted->model, components.loadings[axis], &space);
    }
    free(components.mean);
}

km_projection km_projection_of(const km_plotted_rows *plotted, size_t centers)
{
    size_t count = plotted->points.count, dim = plotted->model->geometry.dim,
           features[2] = {SIZE_MAX, SIZE_MAX};
    km_projection self = {.spots = km_alloc(count + centers, sizeof(km_spot))};
    km_contrast contrast = km_contrast_of(plotted->model, plotted->fit);
    unsigned marks[2] = {0};
    for (size_t axis = 0; axis < 2 && plotted->columns[axis] != KM_NO_COLUMN; axis++) {
        features[axis] = place_on_column(&self, plotted, &contrast, axis, centers);
        marks[axis] = km_schema_marks(plotted->schema, plotted->columns[axis]);
    }
    if (plotted->columns[0] == KM_NO_COLUMN)
        place_on_components(&self, plotted, contrast.order, centers);
    else if (plotted->columns[1] ==
             KM_NO_COLUMN) /* strewn across a band, so as not to hide each other */
        for (size_t i = 0; i < count + centers; i++)
            self.spots[i][1] = i < count ? km_draw(i, 1) : 0.5;
    if ((marks[0] & KM_MARK_LONGITUDE) && marks[1] == KM_MARK_PLACE)
        make_map(&self, count + centers);
    if (features[0] != SIZE_MAX && features[1] != SIZE_MAX) {
        self.loadings = km_alloc(2 * dim, sizeof(double));
        self.loadings[features[0]] = self.loadings[dim + features[1]] = 1;
    }
    km_contrast_release(&contrast);
    return self;
}

void km_projection_release(km_projection *projection)
{
    for (size_t axis = 0; axis < 2; axis++) {
        free((void *)projection->axes[axis].label);
        free((void *)projection->axes[axis].detail);
        km_levels_clear(&projection->axes[axis].levels);
    }
    free(projection->loadings);
    free(projection->spots);
}
