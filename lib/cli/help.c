#include "cli/help.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/options.h"

enum { SCREEN = 80, SCREEN_LINES = 24, HELP_COLUMN = 20, TITLE_COLUMN = 9, LONGEST_VALUE = 8 };

/* A long list of choices is left to the help text. */
static const char *short_value(const km_option *option)
{
    return strlen(option->value) > LONGEST_VALUE ? "NAME" : option->value;
}

static void describe(km_buffer *out, const km_option *option)
{
    size_t start = out->size;
    if (option->letter)
        km_buffer_printf(out, "  -%c", option->letter);
    else
        km_buffer_printf(out, "  --%s", option->name);
    if (option->value)
        km_buffer_printf(out, " %s", short_value(option));
    int padding = HELP_COLUMN - (int)(out->size - start);
    km_buffer_printf(out, "%*s%s\n", KM_MAX(padding, 2), "", option->help);
}

static void mention(km_buffer *out, const km_option_group *group)
{
    size_t line = out->size;
    km_buffer_printf(out, "  %-*s", TITLE_COLUMN - 1, group->title);
    for (const km_option *option = group->options; option->name; option++) {
        char letter[] = {option->letter, '\0'};
        bool brief = option->letter && option->letter != 'h';
        char *item = km_format(" %s%s%s%s", brief ? "-" : "--", brief ? letter : option->name,
                               option->value ? " " : "", option->value ? option->value : "");
        if (out->size - line + strlen(item) >= SCREEN) {
            line = out->size + 1;
            km_buffer_printf(out, "\n%*s", TITLE_COLUMN + 1, "");
        }
        km_buffer_append_string(out, item);
        free(item);
    }
    km_buffer_append_string(out, "\n");
}

/* Of the tool's own options, those after the first `described` are only mentioned. */
static void write_help(km_buffer *out, const km_tool *tool, size_t described)
{
    km_option_group groups[KM_MOST_GROUPS];
    size_t count = km_option_groups(tool, groups);
    km_buffer_printf(out, "usage: %s %s\n%s\n\n", tool->name, tool->usage, tool->summary);
    for (const km_option_group *group = groups; group < groups + count; group++) {
        if (group->title)
            mention(out, group);
        for (const km_option *option = group->options; !group->title && option->name; option++) {
            if (group->options == tool->options && option == tool->options + described) {
                mention(out, &(km_option_group){.options = option, .title = "also"});
                break;
            }
            describe(out, option);
        }
    }
    km_buffer_printf(out, "See %s(1)%s. Example:\n  %s\n", tool->name,
                     tool->shared & KM_OPTIONS_INPUT ? ", km-input(7) and km(7)" : " and km(7)",
                     tool->example);
}

static size_t count_lines(const km_buffer *text)
{
    size_t lines = 0;
    for (size_t i = 0; i < text->size; i++)
        lines += text->bytes[i] == '\n';
    return lines;
}

void km_help(km_buffer *out, const km_tool *tool)
{
    size_t described = 0;
    while (tool->options && tool->options[described].name)
        described++;
    do {
        out->size = 0;
        write_help(out, tool, described);
    } while (count_lines(out) > SCREEN_LINES && described-- > 0);
}

void km_help_list(km_buffer *out, const km_tool *tool)
{
    km_option_group groups[KM_MOST_GROUPS];
    size_t count = km_option_groups(tool, groups);
    for (const km_option_group *group = groups; group < groups + count; group++)
        for (const km_option *option = group->options; option->name; option++)
            km_buffer_printf(out, "%s\t%s\t%s\t%s\n", option->name, (char[]){option->letter, '\0'},
                             option->value ? option->value : "", option->help);
}
