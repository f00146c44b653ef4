#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

char *km_buffer_grow(km_buffer *buffer, size_t extra)
{
    if (!buffer->bytes || extra > buffer->capacity - buffer->size) {
        buffer->capacity = KM_MAX(buffer->size + extra, 2 * buffer->capacity + 64);
        buffer->bytes = km_resize(buffer->bytes, buffer->capacity, 1);
    }
    return buffer->bytes + buffer->size;
}

void km_buffer_append_string(km_buffer *buffer, const char *string)
{
    km_buffer_append(buffer, string, strlen(string));
}

void km_buffer_printf(km_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    km_buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void km_buffer_vprintf(km_buffer *buffer, const char *format, va_list arguments)
{
    for (size_t room = 64;;) {
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf(km_buffer_reserve(buffer, room), room, format, copy);
        va_end(copy);
        if (length < 0)
            km_fail_memory();
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

char *km_buffer_string(km_buffer *buffer)
{
    *km_buffer_reserve(buffer, 1) = '\0';
    return buffer->bytes;
}
