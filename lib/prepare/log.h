/* sign(x)·ln(1 + |x|), and its inverse. */
#ifndef KM_PREPARE_LOG_H
#define KM_PREPARE_LOG_H

/* The same on every machine. */
double km_signed_log(double value);
double km_signed_exp(double value);

#endif
