/* The lines of a listing, sorted into a file per cluster in flat memory. */
#ifndef KM_REPORT_CLUSTER_FILES_H
#define KM_REPORT_CLUSTER_FILES_H

#include <stdint.h>

#include "base/readers.h"

#define KM_CLUSTER_PREFIX "cluster-"

/* What stands before each line. A skipped row's cluster is the number of clusters. */
typedef struct {
    uint32_t cluster, size;
} km_line_head;

typedef struct km_cluster_files km_cluster_files;
struct km_typed_listing;

km_cluster_files *km_cluster_files_open(const char *directory, const char *extension,
                                        size_t clusters, km_readers readers);

/* Empties both: the header for every file, if it is not empty, and lines with their heads. */
void km_cluster_files_put(km_cluster_files *files, km_buffer *header, km_buffer *lines);

/* The first file's, for the caller to free. */
char *km_cluster_files_path(const km_cluster_files *files);

/* Writes the files, as Parquet unless `typed` is NULL, then publishes them and frees. */
void km_cluster_files_commit(km_cluster_files *files, const struct km_typed_listing *typed);

#endif
