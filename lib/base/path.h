/* Where a path leads. The caller frees the paths that these return. */
#ifndef KM_BASE_PATH_H
#define KM_BASE_PATH_H

/* The path of `name` in the directory that holds `path`. */
char *km_path_beside(const char *path, const char *name);

/* Unlike realpath(3), follows a link to a file that does not exist yet. Stops at a descriptor. */
char *km_path_follow(const char *path);

/* The open descriptor that a path such as /dev/stdout names, or -1. */
int km_path_descriptor(const char *path);

#endif
