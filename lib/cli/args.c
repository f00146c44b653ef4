#include "cli/args.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/output.h"
#include "cli/help.h"
#include "cli/options.h"
#include "kernel/isa.h"

enum { MOST_OPTIONS = 64, MOST_THREADS = 1024, FIRST_CODE = 256, LIST_CODE = 512 };

struct km_given {
    const km_option *option;
    const char *value;
};

typedef struct {
    size_t count;
    const km_option *options[MOST_OPTIONS];
    struct option longs[MOST_OPTIONS + 2];
    char shorts[2 * MOST_OPTIONS + 2];
} grammar;

static void build_grammar(grammar *syntax, const km_tool *tool)
{
    km_option_group groups[KM_MOST_GROUPS];
    size_t group_count = km_option_groups(tool, groups);
    char *letter = syntax->shorts;
    *letter++ = ':';
    for (size_t i = 0; i < group_count; i++)
        for (const km_option *option = groups[i].options; option->name; option++) {
            int code = option->letter ? option->letter : FIRST_CODE + (int)syntax->count;
            syntax->longs[syntax->count] =
                (struct option){option->name, option->value != NULL, NULL, code};
            syntax->options[syntax->count++] = option;
            if (option->letter)
                *letter++ = option->letter;
            if (option->letter && option->value)
                *letter++ = ':';
        }
    syntax->longs[syntax->count] = (struct option){"list-options", no_argument, NULL, LIST_CODE};
}

static void print_version(km_buffer *out, const km_tool *tool)
{
    km_buffer_printf(out, "%s %s (%s)\n", tool->name, KM_VERSION, km_isa_name(km_isa_current()));
}

static _Noreturn void print_and_exit(void (*print)(km_buffer *, const km_tool *),
                                     const km_tool *tool)
{
    km_buffer text = {0};
    print(&text, tool);
    km_output *output = km_output_open(NULL);
    km_output_drain(output, &text);
    km_output_commit(output);
    _exit(0);
}

static const km_option *option_of(const grammar *syntax, int code, const km_tool *tool,
                                  const char *word)
{
    for (size_t i = 0; i < syntax->count; i++)
        if (syntax->longs[i].val == code)
            return syntax->options[i];
    if (code == LIST_CODE)
        print_and_exit(km_help_list, tool);
    if (code == ':')
        km_fail("%s needs a value; see %s --help", word, tool->name);
    if (optopt > 0 && optopt < FIRST_CODE && strncmp(word, "--", 2) != 0)
        km_fail("unknown option -%c; see %s --help", optopt, tool->name);
    km_fail("unknown option %s; see %s --help", word, tool->name);
}

/* getopt_long takes any unique prefix, which could change its meaning with each new option. */
static void require_full_name(const km_option *option, const km_tool *tool, const char *word)
{
    int length = (int)strcspn(word, "=");
    if ((size_t)length != strlen("--") + strlen(option->name))
        km_fail("unknown option %.*s; see %s --help", length, word, tool->name);
}

static void prepare_process(void)
{
    /* A file opened in place of a closed stdout or stderr would get their text. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    /* A file size limit is a full disk by another name, and gets the same message. */
    signal(SIGXFSZ, SIG_IGN);
}

km_args *km_args_parse(const km_tool *tool, int argc, char **argv)
{
    static const char *const standard_input[] = {"-"};
    prepare_process();
    grammar syntax = {0};
    build_grammar(&syntax, tool);
    km_args *args = km_alloc(1, sizeof *args);
    args->tool = tool;
    for (int code, index = -1;
         (code = getopt_long(argc, argv, syntax.shorts, syntax.longs, &index)) != -1; index = -1) {
        const km_option *option = option_of(&syntax, code, tool, argv[optind - 1]);
        if (index >= 0)
            require_full_name(option, tool, argv[optind - 1 - (optarg == argv[optind - 1])]);
        args->given = km_resize(args->given, args->given_count + 1, sizeof *args->given);
        args->given[args->given_count++] = (km_given){option, option->value ? optarg : ""};
        args->verbosity += code == 'v';
    }
    if (km_arg_given(args, "help"))
        print_and_exit(km_help, tool);
    if (km_arg_given(args, "version"))
        print_and_exit(print_version, tool);
    if (km_arg_given(args, "quiet"))
        args->verbosity = -1;
    args->has_operands = optind < argc;
    args->inputs.paths = args->has_operands ? (const char *const *)argv + optind : standard_input;
    args->inputs.count = args->has_operands ? (size_t)(argc - optind) : 1;
    if (tool->shared & KM_OPTIONS_INPUT)
        args->paths = km_inputs_expand(&args->inputs);
    size_t threads = km_arg_integer(args, "threads", 0, 1, MOST_THREADS);
    if (threads == 0)
        threads = km_cpu_count();
    args->pool = km_pool_new(KM_MIN(threads, MOST_THREADS));
    km_isa_current(); /* A bad $KM_ISA is refused before any work. */
    return args;
}

void km_args_free(km_args *args)
{
    if (args->inputs.first)
        km_stream_close(args->inputs.first);
    km_pool_free(args->pool);
    free(args->paths);
    free(args->given);
    free(args);
}

static const km_given *find(const km_args *args, const char *name, size_t length)
{
    for (size_t i = args->given_count; i-- > 0;) {
        const char *given = args->given[i].option->name;
        if (strncmp(given, name, length) == 0 && given[length] == '\0')
            return &args->given[i];
    }
    return NULL;
}

const char *km_arg(const km_args *args, const char *name)
{
    const km_given *given = find(args, name, strlen(name));
    return given ? given->value : NULL;
}

bool km_arg_given(const km_args *args, const char *name)
{
    return km_arg(args, name) != NULL;
}

/* As the manual writes it: "-k", "--seed". */
static char *spelling(const km_given *given)
{
    const km_option *option = given->option;
    return option->letter ? km_format("-%c", option->letter) : km_format("--%s", option->name);
}

void km_arg_reject(const km_args *args, const char *name, const char *expected)
{
    const km_given *given = find(args, name, strlen(name));
    km_fail("%s: \"%s\" is not %s", spelling(given), given->value, expected);
}

const char *km_scan_integer(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && errno == 0 ? end : NULL;
}

uint64_t km_arg_integer(const km_args *args, const char *name, uint64_t fallback, uint64_t least,
                        uint64_t most)
{
    const char *text = km_arg(args, name);
    if (!text)
        return fallback;
    uint64_t value;
    const char *end = km_scan_integer(text, &value);
    if (!end || *end || value < least || value > most)
        km_arg_reject(args, name,
                      km_format("a whole number from %" PRIu64 " to %" PRIu64, least, most));
    return value;
}

double km_arg_number(const km_args *args, const char *name, double fallback, double least,
                     double most)
{
    const char *text = km_arg(args, name);
    if (!text)
        return fallback;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        km_arg_reject(args, name, km_format("a number from %g to %g", least, most));
    return value;
}

size_t km_arg_size(const km_args *args, const char *name, size_t fallback)
{
    static const char units[] = "KMGT";
    const char *text = km_arg(args, name);
    if (!text)
        return fallback;
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes *= (double)(UINT64_C(1024) << 10 * (unit - units));
        end += 1 + (end[1] == 'i');
    }
    end += *end == 'B';
    if (!isdigit((unsigned char)*text) || *end || bytes > (double)(SIZE_MAX / 4))
        km_arg_reject(args, name, "a size such as 512M or 4G");
    return (size_t)bytes;
}

static const km_given *find_any(const km_args *args, const char *names)
{
    for (size_t length; (length = strcspn(names, " ")) > 0; names += length + !!names[length]) {
        const km_given *given = find(args, names, length);
        if (given)
            return given;
    }
    return NULL;
}

bool km_args_any(const km_args *args, const char *names)
{
    return find_any(args, names) != NULL;
}

void km_args_refuse(const km_args *args, const char *action, const char *names)
{
    const km_given *given = find_any(args, names);
    if (given)
        km_fail("%s does not apply to %s", spelling(given), action);
}

void km_args_exclude(const km_args *args, const char *name, const char *others)
{
    const km_given *one = find_any(args, name), *other = find_any(args, others);
    if (one && other)
        km_fail("%s does not combine with %s", spelling(one), spelling(other));
}
