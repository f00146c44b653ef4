/* sign(x)·ln(1 + |x|), and its inverse. */
#ifndef KM_PREPARE_LOG_H
#define KM_PREPARE_LOG_H

#include "kernel/features.h"

double km_signed_exp(double value);

#endif
