#include "base/path.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

enum { MAX_LINKS = 40 };

char *km_path_beside(const char *path, const char *name)
{
    char *copy = km_copy_string(path);
    char *result = km_format("%s/%s", dirname(copy), name);
    free(copy);
    return result;
}

/* The number in a path such as /dev/fd/1, or -1. */
static int descriptor_in(const char *path)
{
    bool named = strncmp(path, "/proc/self/fd/", 14) == 0 || strncmp(path, "/dev/fd/", 8) == 0;
    const char *number = named ? strstr(path, "/fd/") + 4 : "";
    return *number && !number[strspn(number, "0123456789")] ? (int)strtol(number, NULL, 10) : -1;
}

char *km_path_follow(const char *path)
{
    char *current = km_copy_string(path), link[PATH_MAX];
    for (int hops = 0; hops < MAX_LINKS && descriptor_in(current) < 0; hops++) {
        ssize_t length = readlink(current, link, sizeof link - 1);
        if (length < 0)
            break;
        link[length] = '\0';
        char *next = link[0] == '/' ? km_copy_string(link) : km_path_beside(current, link);
        free(current);
        current = next;
    }
    return current;
}

int km_path_descriptor(const char *path)
{
    char *end = km_path_follow(path);
    int fd = descriptor_in(end);
    free(end);
    return fd;
}
