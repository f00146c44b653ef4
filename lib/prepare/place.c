#include "prepare/place.h"

#include "base/memory.h"

/* The sine of `degrees` plus `quarters` right angles, by a series that every machine rounds alike.
 */
static double sine(double degrees, int quarters)
{
    int turns = 0;
    double x = remquo(degrees, 90, &turns) * (M_PI / 180), sum = 1;
    unsigned quadrant = (unsigned)(turns + quarters) % 4, odd = quadrant % 2;
    for (int n = 17 - (int)odd; n > 1; n -= 2)
        sum = 1 - sum * (x * x / (n * (n - 1)));
    sum = odd ? sum : sum * x;
    return quadrant < 2 ? sum : -sum;
}

static void set_point(double latitude, double longitude, double *row, const size_t at[3])
{
    double radius = KM_EARTH_RADIUS * sine(latitude, 1);
    row[at[0]] = radius * sine(longitude, 1);
    row[at[1]] = radius * sine(longitude, 0);
    row[at[2]] = isnan(longitude) ? NAN : KM_EARTH_RADIUS * sine(latitude, 0);
}

bool km_place_find(const km_feature *features, size_t dim, size_t at[3])
{
    size_t count = 0;
    for (size_t j = 0; j < dim && count < 3; j++)
        if (features[j].marks & KM_MARK_PLACE)
            at[count++] = j;
    return count == 3;
}

/* The columns of latitude and longitude. */
static void find_columns(const km_transform *transform, size_t columns[2])
{
    columns[0] = columns[1] = SIZE_MAX;
    for (size_t j = 0; j < transform->width; j++)
        if (transform->takes[j].marks & KM_MARK_PLACE)
            columns[(transform->takes[j].marks & KM_MARK_LONGITUDE) != 0] = j;
    if (columns[0] == SIZE_MAX || columns[1] == SIZE_MAX)
        km_fail("--geo needs both of its columns among the features");
}

static void describe(const km_transform *transform, km_buffer *features)
{
    size_t columns[2], placed = 0;
    find_columns(transform, columns);
    const km_feature *takes = transform->takes;
    for (size_t j = 0; j < transform->width; j++) {
        const km_feature *source =
            &takes[j == columns[0] || j == columns[1] ? columns[placed++] : j];
        km_feature_add(features, source, km_copy_string(source->name));
    }
    km_feature_add(features, &takes[columns[0]], km_copy_string(takes[columns[0]].name));
}

static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    size_t columns[2], width = transform->width;
    find_columns(transform, columns);
    size_t at[3] = {KM_MIN(columns[0], columns[1]), KM_MAX(columns[0], columns[1]), width};
    const double *row;
    double *out = km_block_reshape(block, batch, width + 1, &row);
    for (size_t i = 0; i < block->rows.count; i++, row += width, out += width + 1) {
        for (size_t axis = 0; axis < 2; axis++)
            if (fabs(row[columns[axis]]) > (axis ? 360 : 90))
                km_fail("--geo: column \"%s\" has %g, which is no %s in degrees",
                        transform->takes[columns[axis]].name, row[columns[axis]],
                        axis ? "longitude" : "latitude");
        memcpy(out, row, width * sizeof *out);
        set_point(row[columns[0]], row[columns[1]], out, at);
    }
}

static void restore(const km_transform *transform, const km_feature *features, size_t dim,
                    double *center)
{
    (void)transform;
    size_t at[3];
    if (!km_place_find(features, dim, at))
        return;
    double x = center[at[0]], y = center[at[1]];
    center[at[0]] = atan2(center[at[2]], hypot(x, y)) * (180 / M_PI);
    center[at[1]] = atan2(y, x) * (180 / M_PI);
}

static void convert(const km_transform *transform, const km_feature *features, size_t dim,
                    double *center)
{
    (void)transform;
    size_t at[3];
    if (km_place_find(features, dim, at))
        set_point(center[at[0]], center[at[1]], center, at);
}

void km_place_project(const km_feature *features, size_t dim, double *center)
{
    size_t at[3];
    if (!(features[dim - 1].marks & KM_MARK_PLACE) || !km_place_find(features, dim, at))
        return;
    double squares = 0;
    for (size_t i = 0; i < 3; i++)
        squares += center[at[i]] * center[at[i]];
    for (size_t i = 0; i < 3 && squares > 0; i++)
        center[at[i]] *= KM_EARTH_RADIUS / sqrt(squares);
}

double km_place_kilometers(double squared)
{
    return 2 * KM_EARTH_RADIUS * asin(fmin(sqrt(squared) / (2 * KM_EARTH_RADIUS), 1));
}

const km_preparation km_place = {
    "geo",          "LAT,LON",          "two columns of degrees, as a place on the Earth",
    KM_MARK_PLACE,  .observed = true,   .describe = describe,
    .apply = apply, .restore = restore, .convert = convert};
