/*
 * Scores: lower bounds on D, the squared length in the frame from a row z to a center b.
 *
 * Let r be the center's precisions as fractions of the frame's (all 1 if they are shared), and
 * Z = Σ r·z², B = Σ r·b². Then D = Z + B - 2 Σ r·b·z, a product of `depth` features and weights:
 * z and -2r·b, and then, unless r is 1 and Z is the same for all centers, z² and r.
 *
 * Floats. Let u = 2^-24, and note that 2 Σ |r·b·z| ≤ Z + B. In units of u·(Z + B), taking z, b and
 * r to float32 and forming features and weights costs under 24; adding up Z and B, in four chains,
 * depth / 4 + 2; and each of the product's additions 2, as no partial sum exceeds 2(Z + B). With a
 * tenth more for the terms in u², and for km_distance's own roundings, the error is below
 * gamma·(Z + B), with gamma = (2.5·depth + 40)·u. A scaled row that is rounded before the origin o
 * is taken off moves by up to 2u·|o| more. That is 2^-20 at most, which changes D by less than
 * 2^-19·√D + 2^-40 ≤ 2^-20·(D + 2). Underflow costs less than KM_FRAME_FLOOR. Call these last
 * errors the floor. The score is computed with Z and B shrunk by gamma, less the floor, so
 *
 *     score ≤ D ≤ score + 2·gamma·(Z + B) + 2·floor.
 *
 * A far center thus pays for its own error. As B ≤ 2Z + 2D, the right side needs only the row:
 *
 *     D ≤ (score + 6·gamma·Z + 2·floor) / (1 - 4·gamma), which is within (1 + 5·gamma) times that.
 *
 * Integers. Features f and weights w are rounded to f' and w', whose product is exact in integers.
 * By Cauchy-Schwarz, |f·w - f'·w'| ≤ |f'|·|w - w'| + |f - f'|·|w|. That is taken off the score, and
 * twice that is added for the upper bound. Dominant features count as 0 in all this, and their
 * products are added in floats. That makes 16 float operations at most in place of the product's
 * additions, so with shared precisions gamma need only be (0.3·depth + 64)·u.
 *
 * The lowest score has the nearest center if the second lowest exceeds its upper bound. Otherwise
 * the row is a close call: its candidates are the centers that score no more than the true
 * distance.
 */
#ifndef KM_KERNEL_SIMD_SCORE_ERROR_H
#define KM_KERNEL_SIMD_SCORE_ERROR_H

#include "kernel/simd/tile.h"

/*
 * Squared lengths beyond these could overflow. Such a row is a close call with every center. Such
 * a center is further than 2^41 from every other row, and scores FAR_SCORE + Z at most.
 */
#define ROW_LIMIT 0x1p80F
#define CENTER_LIMIT 0x1p84F
#define FAR_SCORE 0x1p80F
#define NO_SCORE 0x1p100F

/* km_screen_kernels.prepare */
void KM_ISA_SYMBOL(km_screen_prepare)(km_screen *screen, km_screen_work *work, size_t first);

#endif
