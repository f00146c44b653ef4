/* States that a database computed: the results of km-sql's survey and step queries. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "method/covariance.h"
#include "model/version1.h"
#include "sql/queries.h"

/* Far above what any engine can be asked for; it bounds what a forged result can allocate. */
enum { MOST_VALUES = 1 << 26 };

static km_buffer seal(km_buffer about)
{
    uint64_t checksum = km_checksum(about.bytes, about.size);
    km_buffer_append(&about, &checksum, sizeof checksum);
    return about;
}

static km_wire unseal(const km_buffer *about)
{
    uint64_t checksum;
    if (about->size < sizeof checksum)
        return (km_wire){.bad = true};
    km_text body = {about->bytes, about->size - sizeof checksum};
    memcpy(&checksum, body.bytes + body.size, sizeof checksum);
    return (km_wire){.in = body, .bad = checksum != km_checksum(body.bytes, body.size)};
}

km_buffer km_sql_survey_about(km_survey *survey, size_t sample_rows)
{
    km_buffer about = {0};
    km_wire wire = {.out = &about};
    km_schema_wire(&wire, survey->schema);
    km_wire_u64(&wire, &survey->seed);
    km_wire_count(&wire, sample_rows, SIZE_MAX);
    km_choices_wire(&wire, &survey->choices);
    return seal(about);
}

static km_state *open_survey(km_wire *wire)
{
    uint64_t seed = 0;
    km_schema *schema =
        wire->version1 ? km_version1_schema(wire, NULL) : km_schema_wire(wire, NULL);
    km_wire_u64(wire, &seed);
    size_t sample_rows = km_wire_count(wire, 0, MOST_VALUES);
    if (!km_wire_require(wire, !wire->bad && schema->width > 0)) {
        km_schema_free(schema);
        return NULL;
    }
    km_state *state = km_survey_new(schema, seed, sample_rows);
    if (!wire->version1)
        km_choices_wire(wire, &state->survey->choices);
    return state;
}

km_buffer km_sql_pass_about(const km_model *model)
{
    km_buffer about = {0};
    km_wire wire = {.out = &about};
    km_wire_count(&wire, model->geometry.dim, SIZE_MAX);
    km_wire_count(&wire, model->fit_count, SIZE_MAX);
    km_wire_u64(&wire, &(uint64_t){km_model_id(model)});
    km_wire_u64(&wire, &(uint64_t){model->passes});
    for (size_t i = 0; i < model->fit_count; i++) {
        const km_fit *fit = &model->fits[i];
        km_wire_count(&wire, km_model_wants(model, fit) ? fit->clusters.count : 0, SIZE_MAX);
        km_wire_bool(&wire, &(bool){fit->wants_far});
        km_wire_bool(&wire, &(bool){km_fit_wants_borders(fit)});
        km_wire_count(&wire, km_own_sums(&fit->clusters), SIZE_MAX);
    }
    return seal(about);
}

static km_state *open_pass(km_wire *wire)
{
    size_t dim = km_wire_count(wire, 0, KM_MAX_FEATURES);
    size_t part_count = km_wire_count(wire, 0, KM_MAX_FITS);
    if (!km_wire_require(wire, dim > 0))
        return NULL;
    km_state *state = km_state_new(dim, part_count);
    km_wire_u64(wire, &state->model_id);
    km_wire_u64(wire, &state->pass);
    size_t room = MOST_VALUES / km_sums_stride(dim), products = MOST_VALUES;
    for (size_t i = 0; i < part_count; i++) {
        bool wants_far = false, borders = false;
        size_t count = km_wire_count(wire, 0, room);
        km_wire_bool(wire, &wants_far);
        if (!wire->version1)
            km_wire_bool(wire, &borders);
        size_t own = wire->version1 ? 0 : km_wire_count(wire, 0, products);
        room -= count;
        products -= own;
        if (count > 0 && km_wire_require(wire, own == 0 || own == km_pair_count(dim) ||
                                                   own == count * km_pair_count(dim)))
            km_part_init(&state->parts[i], km_statistics_make(count, dim, own),
                         borders     ? km_survey_sample_rows(dim, count)
                         : wants_far ? km_far_rows(count)
                                     : 0,
                         0);
    }
    return state;
}

static bool is_count(double value)
{
    return value >= 0 && value <= 0x1p53 && value == floor(value);
}

/* SQL's sum of no values is NULL. */
static double sum_at(const km_sql_line *line, size_t index)
{
    double value = km_sql_value(line, index);
    return isnan(value) ? 0 : value;
}

static bool add_totals(km_state *state, const km_sql_line *line)
{
    double rows = sum_at(line, KM_SQL_ROWS), skipped = sum_at(line, KM_SQL_EXTRA);
    double weight = sum_at(line, KM_SQL_WEIGHT);
    if (!is_count(rows) || !is_count(skipped) || line->item < 0 || weight < 0)
        return false;
    state->counts.weightless += (uint64_t)line->item;
    state->counts.rows += (uint64_t)rows;
    state->counts.skipped += (uint64_t)skipped;
    km_moment_sums_add_weight(&state->survey->observed.columns, weight);
    bool gaps = state->survey->schema->missing == KM_MISSING_MEAN;
    for (size_t j = 0; j < state->dim; j++) {
        size_t at = KM_SQL_FEATURES + j;
        km_moment_sums_add(&state->survey->observed.columns, j,
                           gaps ? sum_at(line, at + 2 * state->dim) : weight, sum_at(line, at), 0,
                           fmax(sum_at(line, at + state->dim), 0));
    }
    return true;
}

static km_part *part_of(const km_state *state, const km_sql_line *line)
{
    bool known = line->part >= 0 && (uint64_t)line->part < state->part_count;
    return known && state->parts[line->part].statistics.count > 0 ? &state->parts[line->part]
                                                                  : NULL;
}

/* Every fit sees every row, so the first gives the row counts. */
static bool is_first_part(const km_state *state, const km_part *part)
{
    const km_part *first = state->parts;
    while (first->statistics.count == 0)
        first++;
    return part == first;
}

static bool add_sums(km_state *state, const km_sql_line *line)
{
    km_part *part = part_of(state, line);
    double rows = km_sql_value(line, KM_SQL_ROWS), weight = sum_at(line, KM_SQL_WEIGHT);
    if (!part || line->item >= (int64_t)part->statistics.count || !is_count(rows) || weight < 0)
        return false;
    if (is_first_part(state, part))
        *(line->item < 0 ? &state->counts.skipped : &state->counts.rows) += (uint64_t)rows;
    if (line->item < 0)
        return true;

    size_t dim = state->dim;
    double *offsets = part->statistics.sums + (size_t)line->item * km_sums_stride(dim);
    double *squares = offsets + km_sums_half(dim);
    for (size_t j = 0; j < dim; j++) {
        offsets[j] += km_sql_value(line, KM_SQL_FEATURES + j);
        squares[j] += km_sql_value(line, KM_SQL_FEATURES + dim + j);
        if (isnan(offsets[j]) || !(squares[j] >= 0))
            return false;
    }
    for (size_t pair = 0; part->statistics.own && pair < km_pair_count(dim); pair++) {
        double product = km_sql_value(line, KM_SQL_FEATURES + 2 * dim + pair);
        km_products_of(&part->statistics, (size_t)line->item)[pair] += product;
        if (isnan(product))
            return false;
    }
    offsets[dim] += weight;
    squares[dim] += rows;
    *km_statistics_likelihood(&part->statistics) += sum_at(line, KM_SQL_EXTRA);
    return true;
}

/* `values` has room for one row. */
static bool add_row(km_state *state, const km_sql_line *line, double *values)
{
    double copies = km_sql_value(line, KM_SQL_ROWS), weight = km_sql_value(line, KM_SQL_WEIGHT);
    if (!is_count(copies) || copies < 1 || !(weight > 0 && weight <= KM_MAX_WEIGHT))
        return false;
    bool gaps = state->survey && state->survey->schema->missing == KM_MISSING_MEAN;
    for (size_t j = 0; j < state->dim; j++) {
        values[j] = km_sql_value(line, KM_SQL_FEATURES + j);
        if (isnan(values[j]) ? !gaps : fabs(values[j]) > KM_MAX_MAGNITUDE)
            return false;
    }

    km_sample_entry entry = {.weight = weight, .copies = (uint64_t)copies};
    km_rows row = {.values = values, .count = 1, .dim = state->dim, .weights = &weight};
    km_rows_inspect(&row, &entry.hash);
    if (state->survey) {
        /* The engine's own draw has the law of km_survey_key, so surveys still merge fairly. */
        entry.key = km_sql_value(line, KM_SQL_EXTRA) * fmax(KM_SQL_LEAST_DIVISOR / weight, 1);
        if (!(entry.key > 0))
            return false;
        km_sample_offer(state->survey->sample, entry, values);
        return true;
    }
    km_part *part = part_of(state, line);
    entry.key = -sum_at(line, KM_SQL_EXTRA);
    if (part)
        km_sample_offer(part->far, entry, values);
    return part != NULL;
}

static bool add_lines(km_state *state, const km_sql_result *result)
{
    double *values = km_alloc(state->dim, sizeof *values);
    bool sound = true;
    for (size_t i = 1; sound && i < result->count; i++) {
        const km_sql_line *line = &result->lines[i];
        if (line->kind == KM_SQL_ROW)
            sound = add_row(state, line, values);
        else if (state->survey)
            sound = line->kind == KM_SQL_TOTALS && add_totals(state, line);
        else
            sound = line->kind == KM_SQL_SUMS && add_sums(state, line);
    }
    free(values);
    return sound;
}

km_state *km_sql_state_read(km_stream *stream)
{
    km_sql_result result = km_sql_result_read(stream, KM_SQL_STATE_TAG);
    const km_sql_line *first = &result.lines[0];
    km_wire wire = unseal(&first->bytes);
    wire.version1 = first->part == 0;
    km_wire_require(&wire, wire.version1 || first->part == KM_SQL_ABOUT_VERSION);
    km_state *state = first->kind == KM_SQL_SURVEY ? open_survey(&wire)
                      : first->kind == KM_SQL_PASS ? open_pass(&wire)
                                                   : NULL;
    if (!state || wire.bad || !add_lines(state, &result)) {
        km_state_free(state);
        km_sql_result_reject(&result, "is damaged");
    }
    km_sql_result_release(&result);
    state->fingerprinted = false;
    km_state_identify(state);
    return state;
}
