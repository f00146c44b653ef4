/* Latitude and longitude as a point on the Earth: three features, in kilometers. */
#ifndef KM_PREPARE_PLACE_H
#define KM_PREPARE_PLACE_H

#include "prepare/preparation.h"

#define KM_EARTH_RADIUS 6371.0088 /* the mean */

/*
 * Finds the three among `dim` features: x and y where the two columns stood, and z last. In the
 * input's units, latitude and longitude take the first two. Returns false if there are none.
 */
bool km_place_find(const km_feature *features, size_t dim, size_t at[3]);

/* Moves a mean of points out to the sphere, where nearest is nearest along the surface. */
void km_place_project(const km_feature *features, size_t dim, double *center);

/* The way along the surface between points whose straight distance has this square. */
double km_place_kilometers(double squared);

#endif
