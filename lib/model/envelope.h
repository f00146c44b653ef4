/* The envelope of a model or a state: magic, version, size, checksums and an end marker. */
#ifndef KM_MODEL_ENVELOPE_H
#define KM_MODEL_ENVELOPE_H

#include <stdint.h>

#include "base/output.h"
#include "base/stream.h"
#include "base/wire.h"

typedef enum { KM_ENVELOPE_MODEL, KM_ENVELOPE_STATE } km_envelope_kind;

bool km_envelope_recognize(km_envelope_kind kind, km_text start);

/* Starts an empty buffer on a frame. The body is appended to it. */
void km_envelope_begin(km_buffer *frame);
void km_envelope_end(km_envelope_kind kind, km_buffer *frame);

/* The checksum of the body so far. */
uint64_t km_envelope_checksum(const km_buffer *frame);

/* Completes the frame, sends it in one write and frees the buffer. */
void km_envelope_write(km_envelope_kind kind, km_buffer *frame, km_output *output);

/* Consumes one frame. Returns its body, which is valid until the stream is next used. */
km_wire km_envelope_read(km_envelope_kind kind, km_stream *stream);

/* The checksum of a body that km_envelope_read has just given. */
uint64_t km_envelope_checksum_read(const km_wire *body);

#endif
