#include "base/readers.h"

#include <string.h>
#include <sys/xattr.h>

/* With an access list, a mode's group bits are a mask over any number of users and groups. */
#define ACCESS_LIST "system.posix_acl_access"

km_readers km_readers_narrow(km_readers readers, const char *path)
{
    struct stat file;
    path = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || (file.st_mode & S_IROTH))
        return readers;
    bool group_reads = (file.st_mode & S_IRGRP) && getxattr(path, ACCESS_LIST, NULL, 0) <= 0;
    bool same_group =
        readers.who == KM_EVERYONE || (readers.who == KM_ONE_GROUP && readers.group == file.st_gid);
    return (km_readers){group_reads && same_group ? KM_ONE_GROUP : KM_NOBODY, file.st_gid};
}

km_readers km_readers_of(const km_inputs *inputs)
{
    km_readers readers = {0};
    for (size_t i = 0; i < inputs->count; i++)
        readers = km_readers_narrow(readers, inputs->paths[i]);
    return readers;
}

void km_output_limit_readers(km_output *output, km_readers readers)
{
    int fd = km_output_fd(output);
    struct stat file;
    if (readers.who == KM_EVERYONE || !km_output_is_file(output) || fstat(fd, &file) != 0)
        return;
    bool group_reads = readers.who == KM_ONE_GROUP && readers.group == file.st_gid &&
                       fgetxattr(fd, ACCESS_LIST, NULL, 0) <= 0;
    /* This fails only where a file system has no modes to set. */
    fchmod(fd, file.st_mode & (S_IRWXU | (group_reads ? S_IRWXG : 0)));
}
