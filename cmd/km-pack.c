#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/models.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/result.h"
#include "cli/whole.h"
#include "table/formats/sparse.h"
#include "table/pack.h"

enum { MOST_SHARDS = 100000 };

static const km_option options[] = {
    {"to", 0, "kmv|npy|csv|parquet|libsvm", "what to write (default: as -o ends, else kmv)"},
    {"type", 0, "f64|f32|u8", "store values as this type; only f32 rounds"},
    {"shards", 0, "N", "split the rows into N files in the directory -o"},
    {"categories", 0, "LIST", "keep these columns of text too"},
    {"auto", 0, NULL, "keep all columns of text, for km-fit --auto"},
    {0},
};

static const km_tool tool = {
    "km-pack",
    "[options] [FILE...]",
    "Writes a table's features, ids and weights in a form that is quick to read.",
    "km-pack --shards 8 -o shards customers.csv",
    options,
    KM_OPTIONS_INPUT | KM_OPTIONS_COLUMNS,
};

static const char *chosen_format(const km_args *args)
{
    /* A directory's name promises nothing that --to could break. */
    const char *to = km_arg(args, "to");
    if (!to || !km_arg_given(args, "shards"))
        to = km_output_format(km_arg(args, "output"), to);
    return to ? to : "kmv";
}

static km_type chosen_type(const km_args *args, const km_reader *reader)
{
    static const char *const names[] = {[KM_F64] = "f64", [KM_F32] = "f32", [KM_U8] = "u8"};
    if (!km_arg_given(args, "type"))
        return km_reader_encoding(reader).type;
    for (size_t i = 0; i < KM_LENGTH(names); i++)
        if (strcmp(km_arg(args, "type"), names[i]) == 0)
            return (km_type)i;
    km_arg_reject(args, "type", "f64, f32 or u8");
}

/* Missing values stay missing, which is how the reader delivers them before it has any means. */
static km_reader *open_rows(km_args *args)
{
    km_require_input(args);
    km_read_options reading = km_open_read_options(args, KM_WANT_IDS | KM_WANT_WEIGHTS);
    if (reading.missing && km_missing_fills(km_missing_parse(reading.missing)))
        km_fail("--missing %s belongs to km-init and km-fit; km-pack keeps missing values",
                reading.missing);
    if (!reading.missing)
        reading.missing = "mean";
    const char *to = chosen_format(args);
    if (strcmp(to, "kmv") == 0 || km_row_format_named(to)->sparse)
        reading.wants |= KM_WANT_SPARSE | KM_WANT_SIDES;
    else
        reading.dense_need = "any --to but kmv and libsvm";
    if (km_args_any(args, "na categories"))
        reading.dense_need = km_arg_given(args, "na") ? "--na" : "--categories";
    reading.automatic = km_arg_given(args, "auto");
    reading.markings[0] =
        (km_marking){"categories", km_arg(args, "categories"), KM_MARK_TEXT | KM_MARK_CATEGORY};
    return km_reader_open(&args->inputs, &reading, NULL);
}

static km_write_options write_options(const km_args *args, const km_reader *reader,
                                      const km_holding *holdings)
{
    km_type type = holdings && !km_arg_given(args, "type") ? KM_F64 : chosen_type(args, reader);
    if (holdings && (type != KM_F64 || strcmp(chosen_format(args), "kmv") != 0))
        km_fail("--auto and --categories keep text, which needs --to kmv and --type f64");
    km_write_options writing = {.encoding = km_encoding_of(chosen_format(args), type),
                                .schema = km_reader_schema(reader),
                                .holdings = holdings,
                                .dictionary = holdings ? km_reader_dictionary(reader) : NULL,
                                .rows = KM_UNKNOWN_ROWS};
    if (writing.schema->sparse && type == KM_U8)
        km_fail("--type u8 is not for sparse rows; f32 holds every byte");
    if (writing.schema->sparse && !writing.encoding.format->sparse)
        writing.encoding.format = &km_sparse_kmv_format;
    writing.sides = writing.schema->sparse && writing.schema->origin.fields > 1;
    if (writing.encoding.format->holds_ids || writing.sides) {
        writing.id_name = km_reader_id_name(reader);
        writing.id_type = km_reader_type(reader, writing.id_name);
        writing.weight_name = writing.schema->weight_name;
    }
    if (!writing.encoding.format->encode)
        km_fail("km reads %s, but does not write it", chosen_format(args));
    if (km_arg_given(args, "type") && writing.encoding.type != type)
        km_fail("--type %s does not combine with --to %s", km_arg(args, "type"),
                chosen_format(args));
    if (writing.schema->weight_name && !writing.weight_name)
        km_fail("--to %s cannot hold the weights; write kmv, csv or parquet", chosen_format(args));
    writing.na = writing.schema->origin.na;
    writing.rounds = type == KM_F32 && km_arg_given(args, "type");
    return writing;
}

static void check_table(void *args, km_row_counts counts, km_findings *findings,
                        const char *replaced)
{
    km_require_whole(args, counts, findings);
    km_require_most_rows(args, counts);
    if (replaced)
        km_require_export(args, counts, replaced);
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    size_t shards = km_arg_integer(args, "shards", 0, 1, MOST_SHARDS);
    const char *path = km_arg(args, "output");
    if (shards && (!path || strcmp(path, "-") == 0))
        km_fail("--shards needs -o DIRECTORY");
    km_output *output = shards ? NULL : km_open_result(args, chosen_format(args), KM_HOLDS_ROWS);

    km_packing packing = {.reader = open_rows(args),
                          .pool = args->pool,
                          .readers = km_open_readers(args),
                          .check = check_table,
                          .context = args};
    km_holding *holdings = km_pack_holdings(packing.reader);
    char *left_out = km_pack_left_out(packing.reader);
    packing.options = write_options(args, packing.reader, holdings);
    packing.options.left_out = left_out;
    km_progress *progress = km_progress_start(args);
    km_progress_watch(progress, &packing.progress);
    km_row_counts counts =
        shards ? km_pack_shards(&packing, path, shards) : km_pack(&packing, output, path);
    km_progress_stop(progress);
    km_note_skipped(args, counts);
    if (output)
        km_output_commit(output);

    free(holdings);
    free(left_out);
    km_reader_close(packing.reader);
    km_args_free(args);
    return 0;
}
