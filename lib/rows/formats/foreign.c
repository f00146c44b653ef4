#include "rows/formats/foreign.h"

#include <string.h>

#include "base/magic.h"
#include "base/memory.h"

#define MAGIC(bytes)             \
    {                            \
        bytes, sizeof(bytes) - 1 \
    }

static const struct {
    km_text magic;
    const char *what, *converter;
} kinds[] = {
    {MAGIC("PAR1\x15"), "a Parquet file", "duckdb -csv -c \"FROM 'FILE'\""},
    {MAGIC("PAR1\0"), "a Parquet file", "duckdb -csv -c \"FROM 'FILE'\""},
    {MAGIC("PK\3\4"), "a zip archive, or an xlsx, ods or npz file",
     "unzip -p FILE, or for a spreadsheet xlsx2csv FILE,"},
    {MAGIC("\xd0\xcf\x11\xe0"), "an xls spreadsheet", "xls2csv FILE"},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd", "zstd -dc FILE"},
    {MAGIC("\xfd"
           "7zXZ"),
     "compressed with xz", "xz -dc FILE"},
    {MAGIC("BZh91AY"), "compressed with bzip2", "bzip2 -dc FILE"},
    {MAGIC("\x04\x22\x4d\x18"), "compressed with lz4", "lz4 -dc FILE"},
    {MAGIC("\x1f\x8b"), "compressed with gzip once more", "gzip -dc FILE"},
    {MAGIC("7z\xbc\xaf"), "a 7-Zip archive", "7z x -so FILE"},
    {MAGIC("SQLite format 3"), "an SQLite database", "sqlite3 -csv -header FILE 'SELECT * FROM t'"},
    {MAGIC("ARROW1\0"), "an Arrow or Feather file",
     "python3 -c 'import polars; print(polars.read_ipc(\"FILE\").write_csv())'"},
    {MAGIC("\x89HDF"), "an HDF5 file",
     "h5dump -y -w 0 -d DATASET -O /dev/null -o /dev/stdout FILE"},
    {MAGIC("\xff\xfe\0\0"), "UTF-32 text", "iconv -f UTF-32 -t UTF-8 FILE"},
    {MAGIC("\0\0\xfe\xff"), "UTF-32 text", "iconv -f UTF-32 -t UTF-8 FILE"},
    {MAGIC("{\""), "JSON", "jq -r '[.[]] | @csv' FILE"},
    {MAGIC("[{"), "JSON", "jq -r '.[] | [.[]] | @csv' FILE"},
    {MAGIC("[["), "JSON", "jq -c '.[]' FILE"},
};

static bool is_binary(km_text start)
{
    if (km_text_starts(start, "\xff\xfe") || km_text_starts(start, "\xfe\xff"))
        return false;
    size_t controls = 0;
    for (size_t i = 0; i < start.size; i++) {
        unsigned char byte = (unsigned char)start.bytes[i];
        controls += byte == 0 ? 2 + start.size / 64 : 0; /* one stray NUL may pass */
        /* Tab to CR are text, and exporters use the ASCII separators and ^A as delimiters. */
        controls += byte > 1 && byte < 0x1a && (byte < '\t' || byte > '\r');
    }
    return controls > 2 + start.size / 64;
}

bool km_foreign_recognize(km_text start, km_error *refusal)
{
    for (size_t i = 0; i < KM_LENGTH(kinds); i++) {
        km_text magic = kinds[i].magic;
        if (start.size >= magic.size && memcmp(start.bytes, magic.bytes, magic.size) == 0)
            return !km_error_set(refusal,
                                 "this is %s, which km does not read; pipe in the "
                                 "output of: %s",
                                 kinds[i].what, kinds[i].converter);
    }
    char kind = km_magic_kind(start);
    if (kind && kind != 'M' && kind != 'S')
        return !km_error_set(refusal, "this is a damaged km file");
    if (kind)
        return !km_error_set(refusal, "this is a km model or state, not rows; -c names a model");
    return is_binary(start) &&
           !km_error_set(refusal,
                         "this is binary data, not text; for raw values give --format "
                         "f32, f64 or u8 with --dim, and pipe other encodings through iconv");
}
