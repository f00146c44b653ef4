#include "cli/whole.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/reading.h"

enum { NAMED_SHARDS = 5 };

typedef struct {
    km_buffer names;
    uint64_t count;
} shard_list;

static uint64_t input_rows(km_row_counts counts)
{
    return counts.rows + counts.skipped + counts.weightless;
}

static bool count_is_meant(const km_args *args)
{
    return km_arg_given(args, "expect-rows");
}

/* Ends a refusal, and takes the number of input rows. */
#define IF_MEANT "; if these rows are meant, give --expect-rows %" PRIu64

static void list_shards(shard_list *list, uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end && list->count + i - first < NAMED_SHARDS; i++)
        km_buffer_printf(&list->names, "%s" KM_SHARD_PREFIX "%05" PRIu64,
                         list->names.size ? ", " : "", i);
    list->count += end - first;
}

static void describe(km_buffer *out, shard_list *list, const char *verb)
{
    if (list->count > 0)
        km_buffer_printf(out, "%s %s %s", out->size ? " and" : "", verb, list->names.bytes);
    if (list->count > NAMED_SHARDS)
        km_buffer_printf(out, " and %" PRIu64 " more", list->count - NAMED_SHARDS);
    free(list->names.bytes);
}

/* `shards` are those that were read of one set. NULL if it is whole. */
static char *faults_of_set(const km_shard_count *shards, size_t count)
{
    shard_list missing = {0}, repeated = {0};
    uint64_t next = 0;
    for (size_t i = 0; i < count; i++) {
        list_shards(&missing, next, shards[i].shard.index);
        next = shards[i].shard.index + 1;
        if (shards[i].times > 1)
            list_shards(&repeated, next - 1, next);
    }
    list_shards(&missing, next, shards->shard.count);
    km_buffer faults = {0};
    describe(&faults, &missing, "lacks");
    describe(&faults, &repeated, "repeats");
    return faults.bytes;
}

static void check_shards(km_findings *findings, uint64_t rows)
{
    size_t count, wrong_sets = 0;
    const km_shard_count *all = km_findings_shards(findings, &count);
    char *fault = NULL;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        km_shard shard = all[first].shard;
        if (shard.count == 0 && all[first].times > 1)
            km_fail("a shard is counted twice: %" PRIu64 " states are of the same rows" IF_MEANT,
                    all[first].times, rows);
        while (end < count && all[end].shard.set == shard.set &&
               all[end].shard.count == shard.count)
            end++;
        char *faults = shard.count > 0 ? faults_of_set(all + first, end - first) : NULL;
        if (faults && wrong_sets++ == 0)
            fault = km_format("the set of %" PRIu64 " shard%s from km-pack%s", shard.count,
                              km_plural(shard.count), faults);
        free(faults);
    }
    if (wrong_sets > 1)
        km_fail("the shards are a mix of %zu runs of km-pack, and %s" IF_MEANT, wrong_sets, fault,
                rows);
    if (fault)
        km_fail("%s" IF_MEANT, fault, rows);
}

void km_require_whole(const km_args *args, km_row_counts counts, km_findings *findings)
{
    km_expect_rows(args, &counts);
    if (count_is_meant(args))
        return;
    uint64_t rows = input_rows(counts), declared = findings->declared_rows;
    check_shards(findings, rows);
    /* The first piece of a file that was split declares the rows of the others too. */
    if (declared > rows || (declared > 0 && declared < rows && findings->undeclared_rows == 0))
        km_fail("the table has %" PRIu64 " rows, but its first line declares %" PRIu64 IF_MEANT,
                rows, declared, rows);
}

bool km_most_skipped(km_row_counts counts)
{
    return counts.skipped > counts.rows;
}

void km_require_most_rows(const km_args *args, km_row_counts counts)
{
    if (km_most_skipped(counts) && !km_arg_given(args, "missing"))
        km_fail("%" PRIu64 " of %" PRIu64 " rows would be skipped for missing values%s; --exclude "
                "such columns, or give --missing skip, or --missing mean to a fit",
                counts.skipped, counts.skipped + counts.rows, counts.costliest);
}

void km_require_uncut(const km_args *args, km_row_counts counts, const km_findings *findings,
                      const km_model *from)
{
    uint64_t rows = counts.rows + counts.skipped;
    uint64_t before = from->counts.rows + from->counts.skipped;
    if (findings->piped && 2 * rows < before && !count_is_meant(args))
        km_fail("the pipe gave %" PRIu64 " row%s, under half of the model's %" PRIu64
                ", as an export that was cut would" IF_MEANT,
                rows, km_plural(rows), before, input_rows(counts));
}

static bool reads_a_pipe(const km_inputs *inputs)
{
    struct stat file;
    for (size_t i = 0; i < inputs->count; i++)
        if (strcmp(inputs->paths[i], "-") == 0 ||
            (stat(inputs->paths[i], &file) == 0 && S_ISFIFO(file.st_mode)))
            return true;
    return false;
}

void km_require_export(const km_args *args, km_row_counts counts, const char *path)
{
    struct stat old;
    if (input_rows(counts) == 0 && !count_is_meant(args) && reads_a_pipe(&args->inputs) &&
        stat(path, &old) == 0 && S_ISREG(old.st_mode) && old.st_size > 0)
        km_fail("the input is empty, as when its producer fails, so %s is not replaced; if no rows "
                "are meant, give --expect-rows 0",
                path);
}
