#include "table/foreign.h"

#include <string.h>

#include "base/magic.h"
#include "base/memory.h"

enum { MARK_BYTES = 128 }; /* past the name of a zip archive's first member */

#define MAGIC(bytes) bytes, sizeof(bytes) - 1

/* The shells of SQLite and HDF5, jq and the spreadsheet converters all round numbers or ids. */
#define PYTHON(program) "python3 -c 'import sys, " program "' FILE"
#define WRITE_CSV(names, rows) \
    "w = csv.writer(sys.stdout); w.writerow(" names "); w.writerows(" rows ")"
#define SHEET                                                                                   \
    PYTHON("pandas; pandas.read_excel(sys.argv[1], header=None, dtype=object, na_filter=False)" \
           ".to_csv(sys.stdout, header=False, index=False)")

const char km_foreign_structured[] = PYTHON("csv, numpy; a = numpy.load(sys.argv[1]); " WRITE_CSV(
    "a.dtype.names", "zip(*((a[n].astype(str) if a[n].dtype.kind == \"S\" else a[n])"
                     ".tolist() for n in a.dtype.names))"));

/* The first that matches counts. In a command, NAME is the part of the file to take. */
static const struct {
    const char *magic;
    size_t size;
    const char *what, *converter;
    const char *mark; /* if set, it too must be among the first bytes */
} kinds[] = {
    {MAGIC("PK\3\4"), "an xlsx spreadsheet", SHEET, ".xml"},
    {MAGIC("PK\3\4"), "an xlsx spreadsheet", SHEET, "_rels/"},
    {MAGIC("PK\3\4"), "an ods spreadsheet", SHEET, "opendocument"},
    {MAGIC("PK\3\4"), "a zip archive, such as an xlsx file", "unzip -p FILE NAME", NULL},
    {MAGIC("\xd0\xcf\x11\xe0"), "an xls spreadsheet", SHEET, NULL},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd once more", "zstd -dc FILE", NULL},
    {MAGIC("\3757zXZ"), "compressed with xz", "xz -dc FILE", NULL},
    {MAGIC("BZh"), "compressed with bzip2", "bzip2 -dc FILE", "1AY&SY"},
    {MAGIC("\x04\x22\x4d\x18"), "compressed with lz4", "lz4 -dc FILE", NULL},
    {MAGIC("\x1f\x8b"), "compressed with gzip once more", "gzip -dc FILE", NULL},
    {MAGIC("7z\xbc\xaf"), "a 7-Zip archive", "7z x -so FILE NAME", NULL},
    {MAGIC("SQLite format 3"), "an SQLite database",
     PYTHON("csv, sqlite3; r = sqlite3.connect(sys.argv[1]).execute(\"SELECT * FROM "
            "NAME\"); " WRITE_CSV("c[0] for c in r.description", "r")),
     NULL},
    {MAGIC("ARROW1\0"), "an Arrow or Feather file",
     PYTHON("csv, pyarrow.ipc; t = pyarrow.ipc.open_file(sys.argv[1]).read_all(); " WRITE_CSV(
         "t.column_names", "r.values() for b in t.to_batches() for r in b.to_pylist()")),
     NULL},
    {MAGIC("\x89HDF"), "an HDF5 file",
     PYTHON("io, h5py, numpy; b = io.BytesIO(); numpy.save(b, h5py.File(sys.argv[1])[\"NAME\"]); "
            "sys.stdout.buffer.write(b.getbuffer())"),
     NULL},
    {MAGIC("\xff\xfe\0\0"), "UTF-32 text", "iconv -f UTF-32 -t UTF-8 FILE", NULL},
    {MAGIC("\0\0\xfe\xff"), "UTF-32 text", "iconv -f UTF-32 -t UTF-8 FILE", NULL},
    {MAGIC("[{"), "JSON",
     PYTHON("json; [print(json.dumps(o)) for o in json.load(open(sys.argv[1]))]"), NULL},
    {MAGIC("[["), "JSON", "jq -c '.[]' FILE", NULL},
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

void km_foreign_refuse(const char *name, km_text start)
{
    for (size_t i = 0; i < KM_LENGTH(kinds); i++) {
        const char *mark = kinds[i].mark;
        if (start.size >= kinds[i].size &&
            memcmp(start.bytes, kinds[i].magic, kinds[i].size) == 0 &&
            (!mark || memmem(start.bytes, KM_MIN(start.size, MARK_BYTES), mark, strlen(mark))))
            km_fail("%s: this is %s, which km does not read; pipe in the output of: %s", name,
                    kinds[i].what, kinds[i].converter);
    }
    char kind = km_magic_kind(start);
    if (kind == 'M' || kind == 'S')
        km_fail("%s: this is a km model or state, not rows; -c names a model", name);
    if (kind)
        km_fail("%s: this is a damaged km file", name);
    if (is_binary(start))
        km_fail("%s: this is binary data, not text; for raw values give --format f32, f64 or u8 "
                "with --dim, and pipe other encodings through iconv",
                name);
}

bool km_word_is_among(km_text word, const char *list)
{
    for (size_t size; list && *list; list += size + (list[size] == ' '))
        if ((size = strcspn(list, " ")) == word.size && strncasecmp(list, word.bytes, size) == 0)
            return true;
    return false;
}

bool km_foreign_extension(km_text extension)
{
    return km_word_is_among(extension,
                            "gz bz2 xz zst zip parquet arrow feather safetensors npz xlsx "
                            "xls h5 hdf5 json jsonl ndjson lz4 7z tar tgz ods orc avro pq "
                            "pkl pt mat sqlite db");
}
