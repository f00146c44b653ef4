#include "report/plot/ellipse.h"

#include <math.h>

#include "method/covariance.h"

#define DEVIATIONS 2

static double covariance_along(const km_clusters *clusters, size_t component, const double *first,
                               const double *second)
{
    size_t dim = clusters->geometry->dim;
    const double *matrix = km_covariance_of(clusters, component);
    double sum = 0;
    for (size_t i = 0; i < dim; i++) {
        sum += first[i] * clusters->variances[component * dim + i] * second[i];
        for (size_t j = 0; matrix && j < dim; j++)
            sum += i != j ? first[i] * matrix[i * dim + j] * second[j] : 0;
    }
    return sum;
}

km_ellipse km_ellipse_of(const km_clusters *clusters, size_t component, const double *loadings)
{
    const double *x = loadings, *y = loadings + clusters->geometry->dim;
    double across = sqrt(fmax(covariance_along(clusters, component, x, x), 0));
    double up = sqrt(fmax(covariance_along(clusters, component, y, y), 0));
    double correlation =
        across > 0 && up > 0 ? covariance_along(clusters, component, x, y) / across / up : 0;
    return (km_ellipse){{DEVIATIONS * across, DEVIATIONS * up}, correlation};
}

void km_ellipse_draw(km_buffer *out, const km_axes *axes, km_ellipse ellipse,
                     const double center[2], const char *color)
{
    double x = ellipse.reach[0] / (axes->x.high - axes->x.low) * axes->area.width;
    double y = ellipse.reach[1] / (axes->y.high - axes->y.low) * axes->area.height;
    /* The eigenvalues and the first eigenvector, on a page whose y runs down. */
    double tilt = -ellipse.correlation * x * y, excess = (x * x - y * y) / 2;
    double mean = (x * x + y * y) / 2, gap = hypot(excess, tilt);
    km_buffer_printf(
        out,
        "<ellipse cx=\"%.1f\" cy=\"%.1f\" rx=\"%.1f\" ry=\"%.1f\" "
        "transform=\"rotate(%.1f %.1f %.1f)\" fill=\"none\" stroke=\"%s\" stroke-width=\"1.5\"/>\n",
        center[0], center[1], sqrt(mean + gap), sqrt(fmax(mean - gap, 0.25)),
        atan2(tilt, excess) * 90 / M_PI, center[0], center[1], color);
}
