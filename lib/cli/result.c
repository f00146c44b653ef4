#include "cli/result.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/magic.h"
#include "base/memory.h"
#include "base/readers.h"
#include "cli/models.h"
#include "table/foreign.h"
#include "table/format.h"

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
    km_buffer other = read_start(next);
    const char *end = memchr(start.bytes, '\n', start.size);
    size_t size = end ? (size_t)(end - start.bytes) + 1 : start.size;
    bool alike = size <= other.size && memcmp(start.bytes, other.bytes, size) == 0;
    free(other.bytes);
    return alike && !may_share_header;
}

static _Noreturn void refuse_input(const km_args *args)
{
    km_fail("%s is also an input, which would be lost; write to another file",
            output_path(args) ? output_path(args) : "standard output");
}

static void require_nothing_lost(const km_args *args, const char *format, unsigned traits)
{
    const char *path = output_path(args);
    const char *const centers[] = {km_arg(args, "model"), km_arg(args, "from")};
    bool model = strcmp(format, "model") == 0, state = strcmp(format, "state") == 0;
    km_buffer bytes = read_start(path);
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
    if (((model || state) && !successor && may_be_rows(start)) ||
        (!model && !operand && is_first_shard(args, start, copy)))
        km_fail("-o %s: that file holds %s, which would be lost; was the output's name left "
                "out? If not, remove the file first",
                path, km_state_recognize(start) ? "a shard's state" : "rows");
    /* A state is often named after its shard. */
    if (!successor && !state)
        require_true_name(args, format);
    free(bytes.bytes);
}

km_output *km_open_result(const km_args *args, const char *format, unsigned traits)
{
    require_nothing_lost(args, format, traits);
    km_output *output = km_output_open(output_path(args));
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
