#include "base/directory.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

/* Spark and Hadoop put _SUCCESS, _temporary and .crc files beside the parts. */
static int is_part(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_name[0] != '_';
}

/* Appends paths, each with its NUL, and returns how many. */
static size_t list(const char *path, bool operand, km_buffer *paths) /* NOLINT(misc-no-recursion) */
{
    /* A link to a directory could lead round in a circle, so inside one it is an error to read. */
    struct stat file;
    if (strcmp(path, "-") == 0 || (operand ? stat : lstat)(path, &file) != 0 ||
        !S_ISDIR(file.st_mode)) {
        km_buffer_append(paths, path, strlen(path) + 1);
        return 1;
    }
    struct dirent **entries;
    int count = scandir(path, &entries, is_part, versionsort);
    if (count < 0)
        km_fail("%s: %s", path, strerror(errno));
    size_t found = 0;
    for (int i = 0; i < count; i++) {
        char *inner =
            km_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entries[i]->d_name);
        found += list(inner, false, paths);
        free(inner);
        free(entries[i]);
    }
    free(entries);
    if (found == 0 && operand)
        km_fail("%s: the directory holds no files of rows", path);
    return found;
}

void *km_inputs_expand(km_inputs *inputs)
{
    km_buffer text = {0};
    size_t count = 0;
    for (size_t i = 0; i < inputs->count; i++)
        count += list(inputs->paths[i], true, &text);
    const char **paths = km_alloc(1, count * sizeof *paths + text.size);
    const char *next = memcpy(paths + count, km_buffer_string(&text), text.size);
    for (size_t i = 0; i < count; next += strlen(next) + 1)
        paths[i++] = next;
    free(text.bytes);
    inputs->paths = paths;
    inputs->count = count;
    return paths;
}
