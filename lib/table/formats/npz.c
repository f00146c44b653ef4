/* NumPy's .npz: a zip archive of .npy files, through libzip. */
#include <stdlib.h>
#include <zip.h>

#include "base/memory.h"
#include "table/formats/sparse.h"

enum { NAME_SIZE_AT = 26, NAME_AT = 30, START_BYTES = 512, MOST_ARRAYS = 1 << 16 };

/* By the name of its first member. */
static bool recognize_npz(km_text start)
{
    uint16_t size;
    if (!km_text_starts(start, "PK\3\4") || start.size < NAME_AT)
        return false;
    memcpy(&size, start.bytes + NAME_SIZE_AT, sizeof size);
    return size <= start.size - NAME_AT &&
           km_text_is(km_extension((km_text){start.bytes + NAME_AT, size}), "npy");
}

static char *name_member(void *archive, size_t index)
{
    const char *name = zip_get_name(archive, index, 0);
    km_text text = km_text_of(name ? name : "");
    text.size -= km_text_is(km_extension(text), "npy") ? strlen(".npy") : 0;
    return km_format("%.*s", (int)text.size, text.bytes);
}

/* The read that meets the end also checks the member's CRC. */
static size_t read_member(km_bytes *bytes, char *out, size_t size)
{
    zip_int64_t got = zip_fread(bytes->state, out, size);
    if (got < 0)
        km_fail("%s: the .npz file is damaged (%s)", bytes->name, zip_file_strerror(bytes->state));
    bytes->ended = got == 0;
    return (size_t)got;
}

static void close_member(void *file)
{
    zip_fclose(file);
}

static km_array open_member(void *archive, size_t index, km_source *member)
{
    static const km_filter filter = {read_member, close_member};
    zip_stat_t status;
    zip_file_t *file =
        zip_stat_index(archive, index, 0, &status) == 0 ? zip_fopen_index(archive, index, 0) : NULL;
    if (!file)
        km_source_fail(member, 0, "%s", zip_strerror(archive));
    member->bytes = km_bytes_drawn(member->name, status.size, &filter, file);
    return km_npy_read_header(member, true);
}

static void close_archive(void *archive)
{
    zip_discard(archive);
}

typedef struct {
    const char *name;
    int fd;
    uint64_t offset, size;
    zip_error_t error;
} zip_file_state;

/* The file for libzip, by pread(2), so that a failure leaves no FILE open. */
static zip_int64_t serve_file(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    zip_file_state *self = state;
    zip_int64_t offset;
    switch (command) {
    case ZIP_SOURCE_READ:
        size = KM_MIN(size, self->size - self->offset);
        km_read_at(self->fd, self->name, data, size, self->offset);
        self->offset += size;
        return (zip_int64_t)size;
    case ZIP_SOURCE_SEEK:
        offset = zip_source_seek_compute_offset(self->offset, self->size, data, size, &self->error);
        self->offset = offset < 0 ? self->offset : (uint64_t)offset;
        return KM_MIN(offset, 0);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)self->offset;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = self->size};
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&self->error, data, size);
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_FREE:
        free(self);
        return 0;
    default:
        return 0;
    }
}

static void open_npz(km_source *source)
{
    if (!recognize_npz(km_bytes_peek(source->bytes, START_BYTES)))
        km_source_fail(source, 0, "not an .npz file, or one cut short");
    int fd = km_bytes_require_file(&source->bytes);
    zip_file_state file = {source->name, fd, .size = source->bytes->size};
    zip_source_t *bytes =
        zip_source_function_create(serve_file, km_copy(&file, 1, sizeof file), NULL);
    zip_t *archive = bytes ? zip_open_from_source(bytes, ZIP_RDONLY, NULL) : NULL;
    if (!archive)
        km_source_fail(source, 0, "the .npz file is cut short or damaged");
    size_t count = (size_t)zip_get_num_entries(archive, 0);
    if (count > MOST_ARRAYS)
        km_source_fail(source, 0, "its arrays are past the limit of %d", MOST_ARRAYS);
    km_bundle bundle = {archive, count, name_member, open_member, close_archive};
    if (!km_scipy_open(source, bundle))
        km_bundle_open(source, bundle);
}

const km_row_format km_npz_format = {
    .name = "npz", .recognize = recognize_npz, .open = open_npz, KM_BUNDLE_READER};
