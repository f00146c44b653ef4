/*
 * Coordinates in which float32 does well: z[j] = (x[j] - origin[j]) × stretch[j], with the origin
 * among the centers and the centers about 1 away from it. With shared precisions, the squared
 * Euclidean distance in the frame is km_distance times scale².
 */
#ifndef KM_KERNEL_FRAME_H
#define KM_KERNEL_FRAME_H

#include "kernel/distance.h"

/* Every array has zeros beyond its last feature, enough for any vector. */
enum { KM_FRAME_PADDING = 16 };

/* A squared length in the frame that exceeds all that underflow can cost, in either precision. */
#define KM_FRAME_FLOOR 0x1p-60F

typedef struct {
    double *origin, *stretch;
    float *origin32, *stretch32;
    bool exact32;  /* origin32 is the origin, and no stretch32 has overflowed or underflowed */
    bool scaled32; /* and rounding a scaled row to float32 moves it by little more than 2^-20 */
} km_shift;

typedef struct {
    size_t dim;
    double scale; /* a power of two; 0 before the first fit */
    double
        *precisions; /* per feature, at least those of any center. Stretch is scale × their root */
    km_shift rows;   /* for rows and centers */
    km_shift ratios; /* takes a center's precisions to fractions of the frame's */
} km_frame;

void km_frame_init(km_frame *frame, size_t dim);
void km_frame_destroy(km_frame *frame);

/* Keeps the frame as it is, and returns true, unless the centers have left it. */
bool km_frame_fit(km_frame *frame, const km_space *space);

/* Lists up to `most` features along which the centers spread far wider than along the others. */
size_t km_frame_dominant(const km_frame *frame, const km_space *space, uint32_t *features,
                         size_t most);

/*
 * An upper bound on a length in the frame, from its km_distance. It is loose enough that a lower
 * bound above it orders the two km_distances too, roundings and all.
 */
float km_frame_above(const km_frame *frame, double distance);

#endif
