#include "cli/result.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/magic.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/readers.h"
#include "cli/models.h"
#include "table/foreign.h"
#include "table/format.h"

#define HOLDS_SHARD                                                                            \
    "-o %s: that file holds %s, which would be lost; was the output's name left out? If not, " \
    "remove the file first"

enum { START_BYTES = 4096 };

/* NULL for standard output. */
static const char *output_path(const km_args *args)
{
    const char *path = km_arg(args, "output");
    return path && strcmp(path, "-") != 0 ? path : NULL;
}

/* NULL if the name promises none. Fails on a format of tables that km cannot write. */
static const char *promised_format(const km_args *args)
{
    static const char *const others[] = {"json", "svg", "sql",  "svgz", "png", "jpg",
                                         "jpeg", "gif", "webp", "pdf",  "eps", "html"};
    const char *path = output_path(args);
    km_text extension = km_extension(km_uncompressed_name(path ? path : ""));
    for (size_t i = 0; i < KM_LENGTH(others); i++)
        if (km_text_is(extension, others[i]))
            return others[i];
    return km_text_is(extension, "txt") ? NULL : km_output_format(path, NULL);
}

const char *km_result_format(const km_args *args, const char *const *formats)
{
    const char *wanted = km_arg_given(args, "to") ? km_arg(args, "to") : promised_format(args);
    for (size_t i = 0; wanted && formats[i]; i++)
        if (strcmp(wanted, formats[i]) == 0)
            return formats[i];
    if (!km_arg_given(args, "to"))
        return formats[0];
    km_buffer list = {0};
    for (size_t i = 0; formats[i]; i++)
        km_buffer_printf(&list, "%s%s", i == 0 ? "" : formats[i + 1] ? ", " : " or ", formats[i]);
    km_arg_reject(args, "to", list.bytes);
}

static void require_true_name(const km_args *args, const char *format)
{
    const char *promised = promised_format(args);
    if (!promised || strcasecmp(promised, format) == 0)
        return;
    /* People call any delimited text CSV. */
    if (strcmp(format, "tsv") == 0 && strcasecmp(promised, "csv") == 0)
        return;
    km_fail("-o %s: the name says %s, but this writes %s%s; choose another name, or pipe the "
            "output to a program that converts it",
            output_path(args), promised, strcmp(format, "model") == 0 ? "a " : "", format);
}

/* Whether the output is a regular file that exists. */
static bool stat_output(const km_args *args, struct stat *file)
{
    const char *path = output_path(args);
    return (path ? stat(path, file) : fstat(STDOUT_FILENO, file)) == 0 && S_ISREG(file->st_mode);
}

static bool stat_input(const char *path, struct stat *file)
{
    return (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, file) : stat(path, file)) == 0;
}

static bool output_is(const km_args *args, const char *const *paths, size_t count)
{
    struct stat output, input;
    if (!stat_output(args, &output))
        return false;
    for (size_t i = 0; i < count; i++)
        if (paths[i] && stat_input(paths[i], &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return true;
    return false;
}

bool km_result_is_input(const km_args *args)
{
    return output_is(args, args->inputs.paths, args->inputs.count);
}

/* Empty unless `path` is a regular file that can be read. The caller frees the bytes. */
static km_buffer read_start(const char *path)
{
    km_buffer start = {0};
    struct stat file;
    if (path && stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, R_OK) == 0) {
        km_stream *stream = km_stream_open(path);
        km_text text = km_stream_peek(stream, START_BYTES);
        km_buffer_append(&start, text.bytes, text.size);
        km_stream_close(stream);
    }
    km_buffer_string(&start);
    return start;
}

/* Any bytes may be raw values, so only km's own files and text without a digit are not rows. */
static bool may_be_rows(km_text start)
{
    if (km_model_recognize(start) || km_state_recognize(start) || km_magic_kind(start) == '?')
        return false;
    for (size_t i = 0; i < start.size; i++) {
        unsigned char byte = (unsigned char)start.bytes[i];
        if ((byte >= '0' && byte <= '9') || byte < '\t' || byte > '~')
            return true;
    }
    return false;
}

/* Whether two names differ only in their numbers, or as the first two of split(1) do. */
static bool in_one_series(const char *first, const char *next)
{
    for (const char *start = first;; first++, next++) {
        if (isdigit((unsigned char)*first) && isdigit((unsigned char)*next)) {
            first += strspn(first, "0123456789");
            next += strspn(next, "0123456789");
        }
        if (*first != *next)
            return first > start && strncmp(first - 1, "aa", 2) == 0 && *next == 'b' &&
                   strcmp(first + 1, next + 1) == 0;
        if (!*first)
            return true;
    }
}

static bool start_alike(km_text start, const char *path)
{
    km_buffer other = read_start(path);
    const char *end = memchr(start.bytes, '\n', start.size);
    size_t size = end ? (size_t)(end - start.bytes) + 1 : start.size;
    bool alike = size <= other.size && memcmp(start.bytes, other.bytes, size) == 0;
    free(other.bytes);
    return alike;
}

typedef struct {
    const char *path;
    km_stream *stream;
    km_state *state;
} state_file;

static void read_state(void *context)
{
    state_file *file = context;
    file->stream = km_stream_open(file->path);
    file->state = km_state_read(file->stream);
}

/* NULL unless it is a regular file with a sound state. */
static km_state *state_in(const char *path)
{
    km_buffer start = read_start(path);
    state_file file = {.path = path};
    if (km_state_recognize((km_text){start.bytes, start.size}))
        km_try(read_state, &file, &(km_error){0});
    if (file.stream)
        km_stream_close(file.stream);
    free(start.bytes);
    return file.state;
}

/* An earlier merge is a sum of several, of an earlier pass, or of the same rows. */
static bool are_shards_of_one_pass(const char *first, const char *next)
{
    km_state *other = state_in(next), *own = other ? state_in(first) : NULL;
    bool are = own && own->shards == 1 && own->model_id == other->model_id &&
               own->counts.fingerprint != other->counts.fingerprint;
    km_state_free(own);
    km_state_free(other);
    return are;
}

/*
 * A glob after -o makes the first shard the output. It sorts before the next, and is numbered like
 * it or has its header, which proves nothing if the result `may_share_header`.
 */
static bool is_first_shard(const km_args *args, km_text start, bool may_share_header)
{
    const char *path = output_path(args), *next = args->inputs.paths[0];
    if (start.size == 0 || strcmp(path, next) >= 0)
        return false;
    if (in_one_series(path, next))
        return true;
    return km_state_recognize(start) ? are_shards_of_one_pass(path, next)
                                     : !may_share_header && start_alike(start, next);
}

/* Whether the output and the inputs are just what a star before their extension would give. */
static bool may_be_glob(const km_args *args, km_text start)
{
    const char *path = output_path(args), *const *inputs = args->inputs.paths;
    size_t count = args->inputs.count;
    /* A name that stands out from a series was given on purpose. */
    if (start.size == 0 ||
        (count > 1 ? in_one_series(inputs[0], inputs[1]) : !start_alike(start, inputs[0])))
        return false;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *extension = strrchr(name, '.');
    km_buffer pattern = {0};
    for (const char *at = path; at < name; at++)
        km_buffer_printf(&pattern, "%s%c", *at == '/' ? "" : "\\", *at);
    km_buffer_printf(&pattern, "*%s", extension ? extension : "");
    glob_t found;
    int status = glob(km_buffer_string(&pattern), GLOB_NOSORT, NULL, &found);
    if (status == GLOB_NOSPACE)
        km_fail_memory();
    bool may = status == 0 && found.gl_pathc == count + 1;
    /* The shell sorts by its locale, which mostly ignores case. */
    for (size_t i = 0; may && i < count; i++)
        may = strncmp(inputs[i], path, (size_t)(name - path)) == 0 &&
              !strchr(inputs[i] + (name - path), '/') &&
              fnmatch(pattern.bytes, inputs[i], 0) == 0 &&
              (strcmp(path, inputs[i]) < 0 || strcasecmp(path, inputs[i]) < 0);
    globfree(&found);
    free(pattern.bytes);
    return may;
}

static _Noreturn void refuse_input(const km_args *args)
{
    km_fail("%s is also an input, which would be lost; write to another file",
            output_path(args) ? output_path(args) : "standard output");
}

/* Returns a message, if only an output that equals the old file shows that nothing is lost. */
static char *require_nothing_lost(const km_args *args, const char *format, unsigned traits)
{
    const char *path = output_path(args);
    const char *const centers[] = {km_arg(args, "model"), km_arg(args, "from")};
    bool model = strcmp(format, "model") == 0, state = strcmp(format, "state") == 0;
    km_buffer bytes = read_start(path && km_path_descriptor(path) < 0 ? path : NULL);
    km_text start = {bytes.bytes, bytes.size};

    /* km-sql's operand is an action, not a file. */
    bool operand = strcmp(format, "sql") != 0 && km_result_is_input(args);
    bool extends = (traits & KM_EXTENDS_TABLE) && args->inputs.count == 1 && path;
    if (operand && !extends && !(state && start.size > 0 && km_state_recognize(start)))
        refuse_input(args);
    bool successor = output_is(args, centers, KM_LENGTH(centers));
    if (successor && !(model && path))
        refuse_input(args);

    /* A copy of the rows, such as km-pack's, starts like its input by right. */
    bool copy = state || traits == KM_HOLDS_ROWS || extends;
    bool may_be_shard = !model && !operand;
    if (((model || state) && !successor && may_be_rows(start)) ||
        (may_be_shard && is_first_shard(args, start, copy)))
        km_fail(HOLDS_SHARD, path, km_state_recognize(start) ? "a shard's state" : "rows");
    bool doubtful = may_be_shard && !state && copy && may_be_glob(args, start);
    /* A state is often named after its shard. */
    if (!successor && !state)
        require_true_name(args, format);
    free(bytes.bytes);
    return doubtful ? km_format(HOLDS_SHARD, path, "rows") : NULL;
}

km_output *km_open_result(const km_args *args, const char *format, unsigned traits)
{
    char *doubt = require_nothing_lost(args, format, traits);
    km_output *output = km_output_open(output_path(args));
    km_output_allow_only_rerun(output, doubt);
    /* A table that is rewritten in place keeps its rights. */
    bool in_place = (traits & KM_EXTENDS_TABLE) && km_result_is_input(args);
    const char *path = output_path(args);
    if (path && km_uncompressed_name(path).size < strlen(path)) {
        if (in_place || km_word_is_among(km_text_of(format), "model state"))
            km_fail("-o %s: km does not %s; choose another name", path,
                    in_place ? "rewrite a compressed table in place" : "compress models or states");
        km_output_compress(output);
    }
    if (((traits & KM_HOLDS_ROWS) && !in_place) || strcmp(format, "state") == 0)
        km_output_limit_readers(output, km_readers_of(&args->inputs));
    if (km_output_is_terminal(output) && !(traits & KM_SHOWS_REPORT) &&
        !km_word_is_among(km_text_of(format), "text csv tsv json svg sql"))
        km_fail("a %s file is binary and would garble the terminal; give -o FILE, or pipe it on",
                format);
    return output;
}

km_cluster_files *km_open_cluster_files(const km_args *args, const char *format, size_t clusters,
                                        bool hold_rows)
{
    if (!output_path(args))
        km_fail("--split needs -o DIRECTORY");
    char *directory = realpath(output_path(args), NULL);
    char *start = km_format("%s/" KM_CLUSTER_PREFIX, directory ? directory : "");
    for (size_t i = 0; directory && i < args->inputs.count; i++) {
        const char *path = args->inputs.paths[i];
        char *real = realpath(strcmp(path, "-") == 0 ? "/dev/stdin" : path, NULL);
        if (real && km_text_starts(km_text_of(real), start))
            km_fail("%s is also an input, which would be lost; write to another directory", real);
        free(real);
    }
    free(start);
    free(directory);
    return km_cluster_files_open(output_path(args), format, clusters,
                                 hold_rows ? km_readers_of(&args->inputs) : (km_readers){0});
}

/* Those with a letter or a digit. */
static uint64_t count_lines(int fd, const char *name)
{
    char bytes[1 << 16];
    uint64_t count = 0;
    bool counted = false;
    ssize_t size;
    for (off_t offset = 0; (size = pread(fd, bytes, sizeof bytes, offset)) > 0; offset += size)
        for (const char *at = bytes, *end = at + size; at < end; at++) {
            if (!counted && isalnum((unsigned char)*at)) {
                counted = true;
                count++;
            }
            if (counted && !(at = memchr(at, '\n', (size_t)(end - at))))
                break;
            counted = false;
        }
    if (size < 0)
        km_fail("%s: %s", name, strerror(errno));
    return count;
}

void km_require_all_lines(const km_args *args, const km_output *output, size_t added)
{
    const char *path = output_path(args);
    km_stream *table = km_stream_open(path);
    if (count_lines(km_output_fd(output), path) < count_lines(table->fd, path) + added)
        km_fail("%s has lines that are not rows, such as a title, comment or total, which would "
                "be lost; write to another file",
                path);
    km_stream_close(table);
}
