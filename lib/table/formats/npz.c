/* NumPy's .npz: a zip archive of .npy files, through libzip. */
#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

#include "base/memory.h"
#include "table/formats/bundle.h"

enum { NAME_SIZE_AT = 26, NAME_AT = 30, MOST_ARRAYS = 1 << 16 };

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

static void open_npz(km_source *source)
{
    int fd = dup(km_bytes_require_file(&source->bytes));
    zip_t *archive = zip_fdopen(fd, 0, NULL);
    if (!archive)
        km_source_fail(source, 0, "the .npz file is cut short or damaged");
    size_t count = (size_t)zip_get_num_entries(archive, 0);
    if (count > MOST_ARRAYS)
        km_source_fail(source, 0, "its arrays are past the limit of %d", MOST_ARRAYS);
    km_bundle_open(source, (km_bundle){archive, count, name_member, open_member, close_archive});
}

const km_row_format km_npz_format = {
    .name = "npz", .recognize = recognize_npz, .open = open_npz, KM_BUNDLE_READER};
