/* Allocation that never returns NULL: failure ends the process. Release everything with free(3). */
#ifndef KM_BASE_MEMORY_H
#define KM_BASE_MEMORY_H

#include <stddef.h>

#include "base/error.h"

#define KM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KM_MAX(a, b) ((a) > (b) ? (a) : (b))
#define KM_LENGTH(array) (sizeof(array) / sizeof(array)[0])
#define KM_ROUND_UP(count, unit) (((count) + (unit)-1) / (unit) * (unit))

/* Zeroed. */
void *km_alloc(size_t count, size_t size);

/* Not zeroed; starts on a cache line, and shares none with other allocations. */
void *km_alloc_aligned(size_t count, size_t size);

void *km_alloc_zeroed_aligned(size_t count, size_t size);

void *km_resize(void *memory, size_t count, size_t size);

/* Both give NULL for NULL. */
void *km_copy(const void *memory, size_t count, size_t size);
char *km_copy_string(const char *string);

char *km_format(const char *format, ...) KM_PRINTF(1);

/* Fails, naming `what`, if that many bytes exceed the machine's memory or this process's limit. */
void km_require_memory(double bytes, const char *what);

#endif
