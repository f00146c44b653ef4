#include "model/envelope.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/magic.h"

enum { VERSION = 2, MARK_BYTES = 8 };

typedef struct {
    char magic[MARK_BYTES];
    uint64_t version, body_size;
    uint64_t checksum; /* of the fields above, so that a damaged size is not believed */
} header;

typedef struct {
    uint64_t checksum;
    char marker[MARK_BYTES];
} trailer;

static const char end_marker[] = "KM END\r\n";

static const struct {
    const char *magic, *noun, *hint;
} kinds[] = {
    [KM_ENVELOPE_MODEL] = {"\x89KMM\r\n\x1a\n", "model", ""},
    [KM_ENVELOPE_STATE] = {"\x89KMS\r\n\x1a\n", "state",
                           " (large states interleave if parallel jobs share a pipe: "
                           "write one file per shard)"},
};

bool km_envelope_recognize(km_envelope_kind kind, km_text start)
{
    return km_magic_kind(start) == km_magic_kind(km_text_of(kinds[kind].magic));
}

void km_envelope_begin(km_buffer *frame)
{
    km_buffer_reserve(frame, sizeof(header));
    frame->size = sizeof(header);
}

uint64_t km_envelope_checksum(const km_buffer *frame)
{
    return km_checksum(frame->bytes + sizeof(header), frame->size - sizeof(header));
}

void km_envelope_end(km_envelope_kind kind, km_buffer *frame)
{
    header head = {.version = VERSION, .body_size = frame->size - sizeof head};
    memcpy(head.magic, kinds[kind].magic, MARK_BYTES);
    head.checksum = km_checksum(&head, offsetof(header, checksum));
    memcpy(frame->bytes, &head, sizeof head);
    trailer tail = {.checksum = km_envelope_checksum(frame)};
    memcpy(tail.marker, end_marker, MARK_BYTES);
    km_buffer_append(frame, &tail, sizeof tail);
}

void km_envelope_write(km_envelope_kind kind, km_buffer *frame, km_output *output)
{
    km_envelope_end(kind, frame);
    km_output_drain(output, frame);
    free(frame->bytes);
}

static _Noreturn void cut(km_envelope_kind kind, const km_stream *stream)
{
    km_fail("%s: the %s is cut short", stream->name, kinds[kind].noun);
}

static _Noreturn void damaged(km_envelope_kind kind, const km_stream *stream)
{
    km_fail("%s: checksum error: the %s is damaged%s", stream->name, kinds[kind].noun,
            kinds[kind].hint);
}

km_wire km_envelope_read(km_envelope_kind kind, km_stream *stream)
{
    header head;
    trailer tail;
    km_text bytes = km_stream_peek(stream, sizeof head);
    if (bytes.size < sizeof head)
        cut(kind, stream);
    memcpy(&head, bytes.bytes, sizeof head);
    if (head.checksum != km_checksum(&head, offsetof(header, checksum)) ||
        memcmp(head.magic, kinds[kind].magic, MARK_BYTES) != 0 || head.body_size > SIZE_MAX / 2)
        damaged(kind, stream);
    if (head.version < 1 || head.version > VERSION)
        km_fail("%s: the %s has format version %" PRIu64 "; this km reads 1 to %d", stream->name,
                kinds[kind].noun, head.version, VERSION);

    size_t size = sizeof head + head.body_size + sizeof tail;
    bytes = km_stream_peek(stream, size);
    if (bytes.size < size)
        cut(kind, stream);
    km_wire body = {.in = {bytes.bytes + sizeof head, head.body_size},
                    .version1 = head.version == 1};
    memcpy(&tail, body.in.bytes + body.in.size, sizeof tail);
    if (tail.checksum != km_checksum(body.in.bytes, body.in.size) ||
        memcmp(tail.marker, end_marker, MARK_BYTES) != 0)
        damaged(kind, stream);
    km_stream_skip(stream, size);
    return body;
}

uint64_t km_envelope_checksum_read(const km_wire *body)
{
    trailer tail;
    memcpy(&tail, body->in.bytes + body->in.size, sizeof tail);
    return tail.checksum;
}
