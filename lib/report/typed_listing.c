#include "report/typed_listing.h"

#include <stdlib.h>

#include "base/memory.h"
#include "report/assignment_header.h"
#include "table/duckdb/write.h"

struct km_typed_listing {
    km_duckdb *duckdb;
    km_assignment_header header;
    km_parquet_column *columns;
};

km_typed_listing *km_typed_listing_new(km_assignment_style *style, const km_reader *reader,
                                       size_t clusters)
{
    style->header = false;
    style->guard = KM_GUARD_NONE;
    km_assignment_style quiet = *style;
    quiet.quiet = true;
    km_typed_listing *self = km_alloc(1, sizeof *self);
    self->duckdb = km_duckdb_open("Parquet");
    self->header = km_assignment_header_make(&quiet, reader, clusters);
    self->columns = km_alloc(self->header.count, sizeof *self->columns);
    const char *id = km_reader_id_name(reader);
    size_t keys = self->header.count - self->header.results, step = 1 + style->distance;
    for (size_t i = 0; i < self->header.count; i++) {
        const char *name = self->header.names[i], *type = "DOUBLE";
        if (i < keys)
            type = i == 0 && style->with_filename ? "VARCHAR" : km_reader_type(reader, name);
        else if (i - keys < style->top * step && (i - keys) % step == 0)
            type = "INTEGER";
        self->columns[i] = (km_parquet_column){name, type, id && strcmp(name, id) == 0};
    }
    return self;
}

void km_typed_listing_free(km_typed_listing *listing)
{
    if (!listing)
        return;
    km_duckdb_close(listing->duckdb);
    km_assignment_header_release(&listing->header);
    free(listing->columns);
    free(listing);
}

void km_typed_listing_write(const km_typed_listing *listing, km_output *lines, km_output *output)
{
    km_parquet_from_csv(listing->duckdb, lines, listing->columns, listing->header.count, output);
    km_output_discard(lines);
}
