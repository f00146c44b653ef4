/* Bytes that grow. A zeroed km_buffer is empty; free(3) its `bytes` when done. */
#ifndef KM_BASE_BUFFER_H
#define KM_BASE_BUFFER_H

#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "base/error.h"

typedef struct {
    char *bytes;
    size_t size, capacity;
} km_buffer;

char *km_buffer_grow(km_buffer *buffer, size_t extra);

/* Makes room for `extra` bytes and returns where they go. The caller advances `size`. */
static inline char *km_buffer_reserve(km_buffer *buffer, size_t extra)
{
    return buffer->capacity - buffer->size > extra ? buffer->bytes + buffer->size
                                                   : km_buffer_grow(buffer, extra);
}

static inline void km_buffer_append(km_buffer *buffer, const void *bytes, size_t size)
{
    char *at = km_buffer_reserve(buffer, size);
    if (size > 0)
        memcpy(at, bytes, size);
    buffer->size += size;
}

void km_buffer_append_string(km_buffer *buffer, const char *string);
void km_buffer_printf(km_buffer *buffer, const char *format, ...) KM_PRINTF(2);
void km_buffer_vprintf(km_buffer *buffer, const char *format, va_list arguments);

/* The contents as a C string, valid until the next change. */
char *km_buffer_string(km_buffer *buffer);

#endif
