#include "base/access.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/memory.h"

/* In a file that has this attribute, the group's bits are a mask over named users and groups. */
static const char acl[] = "system.posix_acl_access";

/* Returns whether the file now has the old one's ACL, or like it has none. */
static bool copy_attributes(int fd, const char *path)
{
    /* The directory's default ACL gave it one. */
    bool same_acl = fremovexattr(fd, acl) == 0 || errno == ENODATA || errno == ENOTSUP;
    char *names = km_resize(NULL, XATTR_LIST_MAX + XATTR_SIZE_MAX, 1);
    char *value = names + XATTR_LIST_MAX;
    ssize_t length = listxattr(path, names, XATTR_LIST_MAX);
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        ssize_t size = getxattr(path, name, value, XATTR_SIZE_MAX);
        bool copied = size >= 0 && fsetxattr(fd, name, value, (size_t)size, 0) == 0;
        if (strcmp(name, acl) == 0)
            same_acl = copied;
    }
    free(names);
    return same_acl;
}

/* Where a step fails, as on a file system without modes, the file stays more private. */
void km_access_copy(int fd, const char *path)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return;
    bool same_group =
        fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, (uid_t)-1, old.st_gid) == 0;
    /* The group's rights must not pass to another group, nor to the users of another ACL. */
    if (!same_group || !copy_attributes(fd, path))
        old.st_mode &= ~(mode_t)S_IRWXG;
    fchmod(fd, old.st_mode & ACCESSPERMS);
}
