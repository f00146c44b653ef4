#include "table/file_set.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/memory.h"

/* Beyond so many, one sync of the file system is quicker than one of each file. */
enum { SYNCED_FILES = 256 };

struct km_file_set {
    km_file_names names;
    DIR *listing;
    bool locked;
    size_t opened;
    km_output **outputs;
};

static char *name_of(const km_file_names *names, size_t index)
{
    if (index == names->count && names->extra)
        return km_format("%s%s.%s", names->prefix, names->extra, names->extension);
    int digits = snprintf(NULL, 0, "%zu", KM_MAX(names->count - 1, 10000));
    return km_format("%s%0*zu.%s", names->prefix, digits, index, names->extension);
}

char *km_file_set_path(const km_file_set *set, size_t index)
{
    char *name = name_of(&set->names, index),
         *path = km_format("%s/%s", set->names.directory, name);
    free(name);
    return path;
}

static void refuse_others(const km_file_set *set)
{
    const km_file_names *names = &set->names;
    rewinddir(set->listing);
    for (const struct dirent *entry; (entry = readdir(set->listing));) {
        if (!km_text_starts(km_text_of(entry->d_name), names->prefix))
            continue;
        const char *number = entry->d_name + strlen(names->prefix);
        bool extra = names->extra && km_text_starts(km_text_of(number), names->extra);
        size_t index = extra ? names->count : strtoul(number, NULL, 10);
        char *name = name_of(names, index);
        if ((index >= names->count && !extra) || strcmp(name, entry->d_name) != 0)
            km_fail("%s/%s would stay beside the new files; remove it, or name another directory",
                    names->directory, entry->d_name);
        free(name);
    }
}

km_file_set *km_file_set_open(km_file_names names)
{
    km_file_set *set = km_alloc(1, sizeof *set);
    set->names = names;
    set->outputs = km_alloc(names.count + 1, sizeof(km_output *));
    if ((mkdir(names.directory, 0777) != 0 && errno != EEXIST) ||
        !(set->listing = opendir(names.directory)))
        km_fail("%s: %s", names.directory, strerror(errno));
    refuse_others(set);
    return set;
}

km_output *km_file_set_next(km_file_set *set)
{
    if (set->opened == 0) {
        /* Where a directory cannot be locked, runs may mix; a start from mixed shards fails. */
        set->locked = flock(dirfd(set->listing), LOCK_EX) == 0;
        refuse_others(set);
    } else {
        km_output_finish(set->outputs[set->opened - 1]);
    }
    char *path = km_file_set_path(set, set->opened);
    km_output *output = set->outputs[set->opened++] = km_output_open(path);
    km_output_limit_readers(output, set->names.readers);
    if (set->names.count > SYNCED_FILES && set->opened > 1)
        km_output_forgo_sync(output);
    free(path);
    return output;
}

void km_file_set_commit(km_file_set *set)
{
    int directory = dirfd(set->listing);
    if (set->names.count > SYNCED_FILES && syncfs(directory) != 0)
        km_fail("%s: %s", set->names.directory, strerror(errno));
    /* Nothing may fail once the files are in place. */
    char *extra = name_of(&set->names, set->names.count);
    char *temporary = km_format(".km-%s", set->names.prefix);
    km_output_commit_all(set->outputs, set->opened);
    if (set->names.extra && set->opened == set->names.count)
        unlinkat(directory, extra, 0);
    /* With the directory locked, temporary files can only be from a run that was killed. */
    rewinddir(set->listing);
    for (const struct dirent *entry; set->locked && (entry = readdir(set->listing));)
        if (km_text_starts(km_text_of(entry->d_name), temporary))
            unlinkat(directory, entry->d_name, 0);
    closedir(set->listing);
    free(temporary);
    free(extra);
    free(set->outputs);
    free(set);
}
