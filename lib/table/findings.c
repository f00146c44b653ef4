#include "table/findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/memory.h"

#define SHARD_ATTRIBUTE "user.km.shard"

enum { NAMED_CAUSES = 3 };

void km_findings_release(km_findings *findings)
{
    free(findings->skips.bytes);
    free(findings->shards.bytes);
    *findings = (km_findings){0};
}

static int compare_shards(const void *left, const void *right)
{
    const km_shard *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->set != b->set)
        return a->set < b->set ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

const km_shard_count *km_findings_shards(km_findings *findings, size_t *count)
{
    km_shard_count *all = (km_shard_count *)findings->shards.bytes;
    size_t listed = findings->shards.size / sizeof *all;
    if (listed > findings->sorted) {
        qsort(all, listed, sizeof *all, compare_shards);
        size_t kept = 1;
        for (size_t i = 1; i < listed; i++)
            if (compare_shards(&all[kept - 1], &all[i]) == 0)
                all[kept - 1].times += all[i].times;
            else
                all[kept++] = all[i];
        findings->sorted = kept;
        findings->shards.size = kept * sizeof *all;
    }
    *count = findings->sorted;
    return all;
}

void km_findings_add_shard(km_findings *findings, km_shard shard)
{
    km_buffer_append(&findings->shards, &(km_shard_count){shard, 1}, sizeof(km_shard_count));
}

void km_findings_merge(km_findings *into, const km_findings *from)
{
    km_skips_add(&into->skips, &from->skips);
    km_buffer_append(&into->shards, from->shards.bytes, from->shards.size);
    /* Sorting only when the list has doubled keeps many merges from taking quadratic time. */
    if (into->shards.size / sizeof(km_shard_count) > 2 * into->sorted)
        km_findings_shards(into, &(size_t){0});
    into->declared_rows += from->declared_rows;
    into->undeclared_rows += from->undeclared_rows;
    into->piped |= from->piped;
}

/* Returns the number of items. */
static size_t wire_list(km_wire *wire, km_buffer *list, size_t size)
{
    size_t count = km_wire_count(wire, list->size / size, SIZE_MAX);
    char *items = km_wire_array(wire, list->bytes, count, size);
    if (km_wire_reading(wire) && items)
        *list = (km_buffer){items, count * size, count * size};
    return list->size / size;
}

void km_findings_wire(km_wire *wire, km_findings *findings, size_t dim)
{
    size_t count = wire_list(wire, &findings->skips, sizeof(uint64_t));
    km_wire_require(wire, count == 0 || count == dim + KM_SKIP_OTHERS);
    km_findings_shards(findings, &count);
    wire_list(wire, &findings->shards, sizeof(km_shard_count));
    const km_shard_count *all = km_findings_shards(findings, &count);
    for (size_t i = 0; i < count; i++)
        km_wire_require(wire, all[i].shard.count == 0 || km_shard_is_valid(all[i].shard));
    km_wire_u64(wire, &findings->declared_rows);
    km_wire_u64(wire, &findings->undeclared_rows);
    km_wire_bool(wire, &findings->piped);
}

uint64_t *km_skips_of(km_buffer *skips, size_t dim)
{
    if (skips->size == 0) {
        size_t size = (dim + KM_SKIP_OTHERS) * sizeof(uint64_t);
        memset(km_buffer_reserve(skips, size), 0, size);
        skips->size = size;
    }
    return (uint64_t *)skips->bytes;
}

void km_skips_add(km_buffer *into, const km_buffer *from)
{
    size_t had = into->size;
    if (had == 0)
        km_buffer_append(into, from->bytes, from->size);
    for (size_t i = 0; i < KM_MIN(had, from->size) / sizeof(uint64_t); i++)
        ((uint64_t *)into->bytes)[i] += ((const uint64_t *)from->bytes)[i];
}

static void append_cause(km_buffer *out, const km_schema *schema, size_t cause, uint64_t rows)
{
    km_buffer_append_string(out, out->size ? ", " : ": ");
    const char *name = cause < schema->width ? schema->names[cause] : schema->weight_name;
    if (cause == schema->width + KM_SKIP_ZEROS)
        km_buffer_printf(out, "%" PRIu64 " of all zeros", rows);
    else
        km_buffer_printf(out, "%" PRIu64 " without \"%.60s\"", rows, name ? name : "weight");
}

void km_skips_describe(const km_buffer *skips, const km_schema *schema, char *text, size_t size)
{
    size_t count = KM_MIN(skips->size / sizeof(uint64_t), schema->width + KM_SKIP_OTHERS);
    uint64_t *left = km_copy(skips->bytes, count, sizeof *left);
    size_t causes = 0;
    for (size_t i = 0; i < count; i++)
        causes += left[i] > 0;
    km_buffer words = {0};
    for (size_t named = 0; named < KM_MIN(causes, NAMED_CAUSES); named++) {
        size_t most = 0;
        for (size_t i = 1; i < count; i++)
            most = left[i] > left[most] ? i : most;
        append_cause(&words, schema, most, left[most]);
        left[most] = 0;
    }
    if (causes > NAMED_CAUSES)
        km_buffer_printf(&words, ", and gaps in %zu more column%s", causes - NAMED_CAUSES,
                         km_plural(causes - NAMED_CAUSES));
    snprintf(text, size, "%s", km_buffer_string(&words));
    free(words.bytes);
    free(left);
}

void km_shard_mark(int fd, km_shard shard)
{
    fsetxattr(fd, SHARD_ATTRIBUTE, &shard, sizeof shard, 0);
}

km_shard km_shard_marked(int fd)
{
    km_shard shard;
    bool found = fgetxattr(fd, SHARD_ATTRIBUTE, &shard, sizeof shard) == sizeof shard;
    return found && km_shard_is_valid(shard) ? shard : (km_shard){0};
}
