#include "base/wire.h"

#include <string.h>

#include "base/memory.h"

bool km_wire_require(km_wire *wire, bool condition)
{
    wire->bad |= km_wire_reading(wire) && !condition;
    return !wire->bad;
}

static const char *take(km_wire *wire, size_t count, size_t size)
{
    if (!km_wire_require(wire, size == 0 || count <= wire->in.size / size))
        return NULL;
    const char *bytes = wire->in.bytes;
    wire->in.bytes += count * size;
    wire->in.size -= count * size;
    return bytes;
}

void km_wire_bytes(km_wire *wire, void *value, size_t size)
{
    if (!km_wire_reading(wire)) {
        km_buffer_append(wire->out, value, size);
        return;
    }
    const char *bytes = take(wire, 1, size);
    if (bytes)
        memcpy(value, bytes, size);
    else
        memset(value, 0, size);
}

void km_wire_u64(km_wire *wire, uint64_t *value)
{
    km_wire_bytes(wire, value, sizeof *value);
}

void km_wire_f64(km_wire *wire, double *value)
{
    km_wire_bytes(wire, value, sizeof *value);
}

size_t km_wire_count(km_wire *wire, size_t value, size_t most)
{
    uint64_t stored = value;
    km_wire_u64(wire, &stored);
    return km_wire_require(wire, stored <= most) ? (size_t)stored : 0;
}

void km_wire_bool(km_wire *wire, bool *value)
{
    *value = km_wire_count(wire, *value, 1);
}

/* Wider fields could straddle more than one load, so they take whole words. */
enum { WIDEST_FIELD = 56 };

static uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static void pack(km_buffer *out, const char *words, size_t count)
{
    uint64_t ones = 0, changes = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = word_at(words + 8 * i);
        ones |= word;
        changes |= word ^ word << 1;
    }
    unsigned zeros = ones ? (unsigned)__builtin_ctzll(ones) : 0;
    unsigned width = 64 - (unsigned)__builtin_clzll(changes | 1) - zeros;
    bool whole = width > WIDEST_FIELD;
    km_buffer_append(out, (uint8_t[]){whole ? 0 : (uint8_t)zeros, whole ? 64 : (uint8_t)width}, 2);
    if (whole) {
        km_buffer_append(out, words, 8 * count);
        return;
    }
    char *to = km_buffer_reserve(out, (count * width + 7) / 8 + 8);
    uint64_t bits = 0, mask = (UINT64_C(1) << width) - 1;
    for (size_t i = 0, filled = 0; i < count; i++) {
        bits |= (word_at(words + 8 * i) >> zeros & mask) << filled;
        memcpy(to, &bits, sizeof bits);
        filled += width;
        to += filled / 8;
        bits >>= filled & ~(size_t)7;
        filled %= 8;
    }
    out->size += (count * width + 7) / 8;
}

void km_wire_packed(km_wire *wire, void *words, size_t count)
{
    if (!km_wire_reading(wire)) {
        pack(wire->out, words, count);
        return;
    }
    uint8_t head[2];
    km_wire_bytes(wire, head, sizeof head);
    unsigned zeros = head[0], width = head[1];
    km_wire_require(wire,
                    width > 0 && zeros + width <= 64 && (width <= WIDEST_FIELD || width == 64));
    size_t readable = wire->in.size;
    const char *bytes = take(wire, (count * width + 7) / 8, 1);
    if (!bytes || width == 64) {
        bytes ? memcpy(words, bytes, 8 * count) : memset(words, 0, 8 * count);
        return;
    }
    for (size_t i = 0, at = 0; i < count; i++, at += width) {
        uint64_t bits = 0;
        if (at / 8 + 8 <= readable)
            bits = word_at(bytes + at / 8);
        else
            for (size_t byte = readable; byte-- > at / 8;)
                bits = bits << 8 | (uint8_t)bytes[byte];
        bits = (uint64_t)((int64_t)(bits >> at % 8 << (64 - width)) >> (64 - width - zeros));
        memcpy((char *)words + 8 * i, &bits, sizeof bits);
    }
}

void *km_wire_array(km_wire *wire, void *items, size_t count, size_t size)
{
    if (km_wire_reading(wire))
        return km_copy(take(wire, count, size), count, size);
    km_buffer_append(wire->out, items, count * size);
    return items;
}

double *km_wire_finite(km_wire *wire, double *values, size_t count)
{
    values = km_wire_array(wire, values, count, sizeof *values);
    /* Only a full exponent carries into the sign bit. This keeps up with memory; isfinite does not.
     */
    uint64_t carries = 0;
    size_t checked = km_wire_reading(wire) && values ? count : 0;
    for (size_t i = 0; i < checked; i++) {
        uint64_t bits;
        memcpy(&bits, values + i, sizeof bits);
        carries |= (bits & INT64_MAX) + ((uint64_t)1 << 52);
    }
    km_wire_require(wire, carries <= INT64_MAX);
    return values;
}

void km_wire_string(km_wire *wire, char **string)
{
    bool reading = km_wire_reading(wire);
    size_t size = km_wire_count(wire, !reading && *string ? strlen(*string) + 1 : 0, SIZE_MAX);
    *string = size ? km_wire_array(wire, *string, size, 1) : NULL;
    if (reading && *string) {
        km_wire_require(wire, memchr(*string, '\0', size) == *string + size - 1);
        (*string)[size - 1] = '\0';
    }
}

double *km_wire_not_negative(km_wire *wire, double *values, size_t count)
{
    values = km_wire_finite(wire, values, count);
    for (size_t i = 0; km_wire_reading(wire) && values && i < count; i++)
        km_wire_require(wire, values[i] >= 0);
    return values;
}
