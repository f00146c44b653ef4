/* Orthogonal iteration on two vectors, which never forms the dim × dim covariance matrix. */
#include "report/plot/components.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "kernel/distance.h"

/* The iteration is slow only where the next component is as good as the second. */
enum { MOST_ROUNDS = 60 };
static const double least_gain = 1e-7;

typedef struct {
    const km_points *points;
    double total_weight;
    double *scales;     /* per feature; they bring the total variance to 1, so nothing overflows */
    double *vectors[2]; /* orthonormal, in scaled features */
    km_components result;
} iteration;

void km_components_project(const km_components *components, const double *row, double place[2])
{
    double first = 0, second = 0;
    for (size_t j = 0; j < components->dim; j++) {
        double offset = row[j] - components->mean[j];
        first += offset * components->loadings[0][j];
        second += offset * components->loadings[1][j];
    }
    place[0] = first;
    place[1] = second;
}

static double dot(const double *a, const double *b, size_t dim)
{
    double sum = 0;
    for (size_t j = 0; j < dim; j++)
        sum += a[j] * b[j];
    return sum;
}

/* What is only rounding error, as where the points lie on a line, becomes zero. */
static void normalize(double *vector, size_t dim)
{
    double length = sqrt(dot(vector, vector, dim));
    for (size_t j = 0; j < dim; j++)
        vector[j] = length > 1e-12 ? vector[j] / length : 0;
}

static void orthonormalize(iteration *self)
{
    size_t dim = self->result.dim;
    normalize(self->vectors[0], dim);
    double overlap = dot(self->vectors[0], self->vectors[1], dim);
    for (size_t j = 0; j < dim; j++)
        self->vectors[1][j] -= overlap * self->vectors[0][j];
    normalize(self->vectors[1], dim);
}

/* Sets the mean and the scales. Returns the standard deviation that the scales divide by. */
static double measure(iteration *self, const double *precisions)
{
    const km_points *points = self->points;
    size_t dim = self->result.dim;
    double *mean = self->result.mean, variance = 0;
    for (size_t i = 0; i < points->count; i++)
        self->total_weight += points->weights[i];
    for (size_t i = 0; i < points->count; i++) {
        double share = points->weights[i] / self->total_weight;
        for (size_t j = 0; j < dim; j++)
            mean[j] += share * (points->values[i * dim + j] - points->values[j]);
    }
    for (size_t j = 0; j < dim; j++)
        mean[j] += points->values[j];
    km_space space = {.count = 1, .dim = dim, .centers = mean, .precisions = precisions};
    for (size_t i = 0; i < points->count; i++)
        variance += points->weights[i] / self->total_weight *
                    km_distance(&space, 0, points->values + i * dim);
    double deviation = variance > 0 ? sqrt(variance) : 1;
    for (size_t j = 0; j < dim; j++)
        self->scales[j] = (precisions ? sqrt(precisions[j]) : 1) / deviation;
    return deviation;
}

/*
 * Makes the vectors the result's loadings, then multiplies them by the covariance matrix.
 * `spread` gets the two variances along the loadings, and their covariance.
 */
static void multiply(iteration *self, double spread[3])
{
    size_t dim = self->result.dim;
    double *first = self->vectors[0], *second = self->vectors[1];
    for (size_t j = 0; j < dim; j++) {
        self->result.loadings[0][j] = first[j] * self->scales[j];
        self->result.loadings[1][j] = second[j] * self->scales[j];
        first[j] = second[j] = 0;
    }
    spread[0] = spread[1] = spread[2] = 0;
    for (size_t i = 0; i < self->points->count; i++) {
        const double *row = self->points->values + i * dim;
        double share = self->points->weights[i] / self->total_weight, place[2];
        km_components_project(&self->result, row, place);
        double pull[2] = {share * place[0], share * place[1]};
        for (size_t j = 0; j < dim; j++) {
            double offset = (row[j] - self->result.mean[j]) * self->scales[j];
            first[j] += pull[0] * offset;
            second[j] += pull[1] * offset;
        }
        spread[0] += pull[0] * place[0];
        spread[1] += pull[1] * place[1];
        spread[2] += pull[0] * place[1];
    }
}

/* Turns the loadings within their plane until they are uncorrelated, and restores the units. */
static void align(km_components *result, const double spread[3], double deviation)
{
    double half_gap = (spread[0] - spread[1]) / 2, angle = atan2(spread[2], half_gap) / 2;
    result->shares[0] = (spread[0] + spread[1]) / 2 + hypot(half_gap, spread[2]);
    result->shares[1] = fmax(spread[0] + spread[1] - result->shares[0], 0);
    for (size_t j = 0; j < result->dim; j++) {
        double first = result->loadings[0][j], second = result->loadings[1][j];
        result->loadings[0][j] = deviation * (cos(angle) * first + sin(angle) * second);
        result->loadings[1][j] = deviation * (cos(angle) * second - sin(angle) * first);
    }
}

km_components km_components_of(const km_points *points, size_t dim, const double *precisions)
{
    double *work = km_alloc(3 * dim, sizeof *work), *kept = km_alloc(3 * dim, sizeof *kept);
    iteration self = {points, .scales = work + 2 * dim, .vectors = {work, work + dim},
                      .result = {dim, kept, .loadings = {kept + dim, kept + 2 * dim}}};
    for (size_t j = 0; j < 2 * dim; j++)
        work[j] = km_draw(j % dim, km_salt(0, j / dim));
    double deviation = measure(&self, precisions), spread[3] = {0}, captured = 0;
    for (size_t round = 0; round < MOST_ROUNDS; round++) {
        orthonormalize(&self);
        multiply(&self, spread);
        if (spread[0] + spread[1] - captured <= least_gain * spread[1])
            break;
        captured = spread[0] + spread[1];
    }
    align(&self.result, spread, deviation);
    free(work);
    return self.result;
}
