/* Who may read a table, so that a file that holds some of its rows shows them to nobody else. */
#ifndef KM_BASE_READERS_H
#define KM_BASE_READERS_H

#include "base/output.h"
#include "base/stream.h"

/* Beside the owner. Zeroed, it lets everyone read. */
typedef struct {
    enum { KM_EVERYONE, KM_ONE_GROUP, KM_NOBODY } who;
    gid_t group;
} km_readers;

/* Those who may read all the inputs. A pipe sets no limit. */
km_readers km_readers_of(const km_inputs *inputs);

/* Those of `readers` who may also read this file. */
km_readers km_readers_narrow(km_readers readers, const char *path);

/* Before the first write: takes all rights from anyone else. Only for a file that km creates. */
void km_output_limit_readers(km_output *output, km_readers readers);

#endif
