/* The rights of a file that takes another's place. */
#ifndef KM_BASE_ACCESS_H
#define KM_BASE_ACCESS_H

/* Gives the open file the owner, mode, ACL and other attributes of the file at `path`. */
void km_access_copy(int fd, const char *path);

#endif
