/* sign(x)·ln(1 + |x|), rounded alike on every machine. */
#ifndef KM_KERNEL_LOGS_H
#define KM_KERNEL_LOGS_H

#include <stddef.h>

#include "kernel/isa.h"

double km_signed_log(double value);

/* In place. */
void km_signed_logs(double *values, size_t count);

/* What each instruction set provides. */
typedef struct {
    void (*take)(double *values, size_t count);
} km_log_kernels;

KM_ISA_DECLARE(km_log_kernels, km_log_kernels);

#endif
