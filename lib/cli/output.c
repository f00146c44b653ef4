#include "cli/output.h"

#include "base/error.h"

km_output *km_open_output(const km_args *args, const char *binary)
{
    km_output *output = km_output_open(km_arg(args, "output"));
    if (binary && km_output_is_terminal(output))
        km_fail("%s is binary and would garble the terminal; give -o FILE, or pipe it on", binary);
    return output;
}
