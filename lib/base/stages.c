#include "base/stages.h"

#include <stdarg.h>
#include <stdio.h>

void km_stage_begin(km_stages stages, const char *format, ...)
{
    if (!stages.begin)
        return;
    char stage[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stage, sizeof stage, format, arguments);
    va_end(arguments);
    stages.begin(stages.context, stage);
}
