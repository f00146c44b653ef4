/* What the machine and its control groups let this process use. */
#ifndef KM_BASE_LIMITS_H
#define KM_BASE_LIMITS_H

#include <stddef.h>

/* Infinite where there is no limit. */
typedef struct {
    double cpus, bytes;
} km_limits;

/* The tightest of the process's cgroups, v1 or v2. `root` goes before /proc and /sys. */
km_limits km_cgroup_limits(const char *root);

size_t km_cpu_count(void);

/* In bytes: the least of the machine's memory, the cgroup's and the address space. */
double km_memory_limit(void);

/* The default of --memory: 512 MiB, or a quarter of the limit if that is less. */
size_t km_default_memory(void);

#endif
