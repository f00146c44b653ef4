/* Every file that km writes goes through here. Any failure ends the process. */
#ifndef KM_BASE_OUTPUT_H
#define KM_BASE_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

typedef struct km_output km_output;

/*
 * NULL or "-" is stdout. A regular file is replaced by km_output_commit and not before; it keeps
 * its permissions and ACL, and a symbolic link to it stays a link. Anything else is written in
 * place.
 */
km_output *km_output_open(const char *path);

/* For a companion such as a checkpoint: with the owner and permissions of another output's file. */
km_output *km_output_open_like(const char *path, const km_output *like);

/* Before the first write: all that is written goes through zstd. */
void km_output_compress(km_output *output);
bool km_output_is_compressed(const km_output *output);

bool km_output_is_terminal(const km_output *output);

/* Whether km_output_commit will replace a regular file, or create one. */
bool km_output_is_file(const km_output *output);

/* Unbuffered: hand it large pieces. A closed pipe ends the process quietly. A terminal gets
 * "?" for each control character but tab and newline. */
void km_output_write(km_output *output, const void *bytes, size_t size);

/* Writes the buffer and empties it. */
void km_output_drain(km_output *output, km_buffer *buffer);

/* The commit will fail with `message`, which this takes over, if it would change the old file. */
void km_output_allow_only_rerun(km_output *output, char *message);

/* Flushes to disk and closes, but does not publish: for files that must appear together. */
void km_output_finish(km_output *output);

/* Lets the commit return before the file is on disk. It then survives a kill, but not a crash. */
void km_output_forgo_sync(km_output *output);

/* Finishes if need be, publishes and frees. */
void km_output_commit(km_output *output);

/* The same for files in one directory. Short of SIGKILL, all are published or none. */
void km_output_commit_all(km_output **outputs, size_t count);

/* An unlinked file in $TMPDIR, to be written with km_output_write and read through its fd. */
km_output *km_output_scratch(void);
int km_output_fd(const km_output *output);

/* Closes and frees, publishing nothing. */
void km_output_discard(km_output *output);

/* A file for child processes to read, until km_output_discard removes it. */
km_output *km_output_private(const char *directory);
const char *km_output_private_path(const km_output *output);

/* The absolute path of the directory that the output's file is in; $TMPDIR if it is no file. */
char *km_output_directory(const km_output *output);

/*
 * Waits until no other km process holds the file that the output will replace, then holds it until
 * the output is freed. For reading a model and replacing it as one act.
 */
void km_output_hold(km_output *output);

#endif
