/*
 * The fields of km's binary files. One function describes a structure for both directions: on a
 * writing wire each call appends the field, and on a reading wire it fills the field in. After a
 * read goes wrong, `bad` is set and all further fields come out zero or NULL.
 */
#ifndef KM_BASE_WIRE_H
#define KM_BASE_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/text.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "km's files are little-endian, and it is built for little-endian machines only"
#endif

typedef struct {
    km_buffer *out; /* set for writing */
    km_text in;     /* what is left to read */
    bool bad;
    bool version1; /* what is read has the layout of format version 1 */
} km_wire;

static inline bool km_wire_reading(const km_wire *wire)
{
    return !wire->out;
}

void km_wire_bytes(km_wire *wire, void *value, size_t size);
void km_wire_u64(km_wire *wire, uint64_t *value);
void km_wire_f64(km_wire *wire, double *value);
void km_wire_bool(km_wire *wire, bool *value);

/* A count or an enumeration, stored in 64 bits. Returns `value` when writing. */
size_t km_wire_count(km_wire *wire, size_t value, size_t most);

/* Returns `items` when writing; else a new array, allocated only if the bytes are there. */
void *km_wire_array(km_wire *wire, void *items, size_t count, size_t size);

/* As km_wire_array, for values that must be finite. */
double *km_wire_finite(km_wire *wire, double *values, size_t count);

/* Words of 8 bytes, at one bit each or more: only the bits that some of them need. */
void km_wire_packed(km_wire *wire, void *words, size_t count);

/* A string, which may be NULL. */
void km_wire_string(km_wire *wire, char **string);

/* Marks a reading wire bad unless `condition` holds. Returns whether the wire is still good. */
bool km_wire_require(km_wire *wire, bool condition);

/* As km_wire_finite, for values that may not be negative either. */
double *km_wire_not_negative(km_wire *wire, double *values, size_t count);

/* The flag before an optional field. Returns whether the field follows. */
static inline bool km_wire_present(km_wire *wire, const void *field)
{
    return km_wire_count(wire, field != NULL, 1);
}

#endif
