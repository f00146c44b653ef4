/* A tool's options, declared once for parsing, --help and shell completion. */
#ifndef KM_CLI_ARGS_H
#define KM_CLI_ARGS_H

#include "base/stream.h"
#include "base/threads.h"

/* Tables of options end with an entry whose name is NULL. */
typedef struct {
    const char *name;  /* without the dashes */
    char letter;       /* 0 if it has no short form */
    const char *value; /* NULL for a flag; else such as "N", "FILE" or "csv|npy" */
    const char *help;
} km_option;

/* Tables that tools share. All tools have -o, -j, -q, -v, --help and --version. */
enum {
    KM_OPTIONS_MODEL = 1, /* -c (named "model"), --centers-format */
    KM_OPTIONS_PICK = 2,  /* -k (named "clusters"), to pick one fit */
    KM_OPTIONS_START = 4, /* -k, --method, --metric, --from and the other choices of a new model */
    KM_OPTIONS_INPUT = 8, /* --format, --delimiter and the rest of how to read */
    KM_OPTIONS_COLUMNS = 16, /* --columns, --exclude, --id, --weight, --missing */
};

typedef struct {
    const char *name, *usage, *summary, *example;
    const km_option *options; /* its own; may be NULL */
    unsigned shared;
} km_tool;

typedef struct km_given km_given;

typedef struct {
    const km_tool *tool;
    void *paths;      /* the memory of those in `inputs`, if they are not the operands */
    km_inputs inputs; /* the operands; "-" alone if there were none */
    bool has_operands;
    int verbosity;     /* -1 with -q; else the number of -v */
    size_t states_dim; /* once the operands were read as states */
    km_pool *pool;
    km_given *given;
    size_t given_count;
} km_args;

/* Exits on a bad option, and after --help, --version and --list-options. */
km_args *km_args_parse(const km_tool *tool, int argc, char **argv);
void km_args_free(km_args *args);

/* The last value given, "" for a flag, or NULL. */
const char *km_arg(const km_args *args, const char *name);

bool km_arg_given(const km_args *args, const char *name);

/* These fail, naming the option, on anything but a number from `least` to `most`. */
uint64_t km_arg_integer(const km_args *args, const char *name, uint64_t fallback, uint64_t least,
                        uint64_t most);
double km_arg_number(const km_args *args, const char *name, double fallback, double least,
                     double most);

/* Bytes, with an optional K, M, G or T. */
size_t km_arg_size(const km_args *args, const char *name, size_t fallback);

/* Fails with: OPTION: "VALUE" is not `expected`. The option must have been given. */
_Noreturn void km_arg_reject(const km_args *args, const char *name, const char *expected);

/* Reads digits. Returns their end, or NULL if there are none or too many. */
const char *km_scan_integer(const char *text, uint64_t *value);

/* Whether any option in a list split by spaces was given. */
bool km_args_any(const km_args *args, const char *names);

/* Fails, naming both, if `name` was given with any of `others`, a list split by spaces. */
void km_args_exclude(const km_args *args, const char *name, const char *others);

/* Fails if any of `names`, a list split by spaces, was given: `action` has no use for them. */
void km_args_refuse(const km_args *args, const char *action, const char *names);

#endif
