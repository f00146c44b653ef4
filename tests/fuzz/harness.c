#include "harness.h"

#include <iconv.h>
#include <sanitizer/allocator_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "model/envelope.h"

enum { MOST_ALLOCATIONS = 1 << 22, MOST_DESCRIPTORS = 8, FRAME_HEAD = 32, FRAME_TAIL = 16 };

enum { MOST_VALUES = 1 << 20 };

static km_error failure;
static _Thread_local bool trying;
static const volatile void *allocations[MOST_ALLOCATIONS];
static size_t allocation_count;
static bool accepted; /* the input has been read once, and is being read again */

void __wrap_km_note(const char *format, ...) KM_PRINTF(1);

void __wrap_km_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.text, sizeof failure.text, format, arguments);
    va_end(arguments);
}

_Noreturn void *__wrap_km_duckdb_open(const char *what);

/* libduckdb's parsers are not km's, and the memory that loading it keeps would pass for a leak. */
_Noreturn void *__wrap_km_duckdb_open(const char *what)
{
    km_fail("%s is not fuzzed", what);
}

static void on_malloc(const volatile void *memory, size_t size)
{
    (void)size;
    if (trying && allocation_count < MOST_ALLOCATIONS)
        allocations[allocation_count++] = memory;
}

static void on_free(const volatile void *memory)
{
    (void)memory;
}

/* iconv, and libzip's mktime(3), keep what they first load, which must not pass for a leak. */
__attribute__((constructor)) static void prepare(void)
{
    static iconv_t kept;
    kept = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)kept == -1)
        abort();
    setenv("TZ", "UTC0", 1);
    tzset();
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

static _Noreturn void report(const char *what)
{
    fprintf(stderr, "%s (last message: %s)\n", what, failure.text);
    abort();
}

typedef struct {
    void (*attempt)(km_text bytes, void *context);
    km_text bytes;
    void *context;
} call;

static void run(void *context)
{
    const call *self = context;
    self->attempt(self->bytes, self->context);
}

bool fuzz_try(void (*attempt)(km_text bytes, void *context), km_text bytes, void *context)
{
    int first_free = dup(STDERR_FILENO);
    close(first_free);
    allocation_count = 0;
    trying = true;
    bool failed = !km_try(run, &(call){attempt, bytes, context}, &failure);
    trying = false;
    /* km_fail leaves it to the end of the process to free everything. */
    for (size_t i = 0; i < allocation_count; i++) {
        if (!__sanitizer_get_ownership(allocations[i]))
            continue;
        if (!failed)
            report("memory leaked");
        free((void *)allocations[i]);
    }
    for (int fd = first_free; failed && fd < first_free + MOST_DESCRIPTORS; fd++)
        close(fd);
    return !failed;
}

km_stream *fuzz_stream(km_text bytes)
{
    int fd = memfd_create("input", 0);
    if (fd < 0 || pwrite(fd, bytes.bytes, bytes.size, 0) != (ssize_t)bytes.size)
        abort();
    return km_stream_adopt(fd, "input");
}

static uint64_t checksum_texts(const km_text *texts, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; texts && i < count; i++)
        sum += km_checksum(texts[i].bytes, texts[i].size);
    return sum;
}

/* Touches all that a block points to, for the sanitizers to judge. */
static void visit(void *context, size_t worker, const km_block *block)
{
    (void)worker;
    /* A few bytes can declare a vast sparse table. */
    if ((block->first_input + block->input_count) * (block->rows.dim + 16) > MOST_VALUES)
        km_fail("the table is too large to be fuzzed");
    km_rows_inspect(&block->rows, NULL);
    *(uint64_t *)context += checksum_texts(block->texts, block->input_count * block->text_count);
}

static km_row_counts read_all(km_text bytes, const km_read_options *options, km_schema **schema)
{
    static const char *const name = "input";
    km_inputs inputs = {.paths = &name, .count = 1, .first = fuzz_stream(bytes)};
    km_reader *reader = km_reader_open(&inputs, options, *schema);
    km_scan scan = {
        .block_rows = *schema ? 3 : 0, .hashes = true, .visit = visit, .context = &(uint64_t){0}};
    km_row_counts counts = km_reader_scan(reader, NULL, &scan);
    if (!*schema)
        *schema = km_schema_copy(km_reader_schema(reader));
    km_reader_close(reader);
    return counts;
}

static void read_twice(km_text bytes, void *context)
{
    km_read_options *options = context;
    km_schema *schema = NULL;
    options->wants |= KM_WANT_IDS | KM_WANT_WEIGHTS | KM_WANT_RECORDS;
    km_row_counts first = read_all(bytes, options, &schema);
    if (first.rows > 0) {
        accepted = true;
        /* Only content that is usual tells libsvm from other text. */
        km_read_options later = {.format = schema->indexing.as_written ? options->format : NULL,
                                 .wants = KM_WANT_WEIGHTS};
        km_row_counts second = read_all(bytes, &later, &schema);
        accepted = false;
        if (first.rows != second.rows || first.skipped != second.skipped ||
            first.weightless != second.weightless || first.fingerprint != second.fingerprint)
            report("the same input gave other rows under its own schema");
    }
    km_schema_free(schema);
}

void fuzz_rows(km_text bytes, km_read_options options)
{
    if (!fuzz_try(read_twice, bytes, &options) && accepted)
        report("the same input was refused under its own schema");
}

km_buffer fuzz_reframe(int kind, km_text bytes)
{
    km_buffer frame = {0};
    km_envelope_begin(&frame);
    if (bytes.size > FRAME_HEAD + FRAME_TAIL)
        km_buffer_append(&frame, bytes.bytes + FRAME_HEAD, bytes.size - FRAME_HEAD - FRAME_TAIL);
    km_envelope_end((km_envelope_kind)kind, &frame);
    return frame;
}
