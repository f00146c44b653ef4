/* The envelope of a model or a state: magic, version, size, checksums and an end marker. */
#ifndef KM_MODEL_FRAME_H
#define KM_MODEL_FRAME_H

#include <stdint.h>

#include "base/output.h"
#include "base/stream.h"
#include "base/wire.h"

typedef enum { KM_FRAME_MODEL, KM_FRAME_STATE } km_frame_kind;

bool km_frame_recognize(km_frame_kind kind, km_text start);

/* Starts an empty buffer on a frame. The body is appended to it. */
void km_frame_begin(km_buffer *frame);
void km_frame_end(km_frame_kind kind, km_buffer *frame);

/* The checksum of the body so far. */
uint64_t km_frame_checksum(const km_buffer *frame);

/* Completes the frame, sends it in one write and frees the buffer. */
void km_frame_write(km_frame_kind kind, km_buffer *frame, km_output *output);

/* Consumes one frame. `body` is valid until the stream is next used. */
bool km_frame_read(km_frame_kind kind, km_stream *stream, km_wire *body, km_error *error);

#endif
