#include "cli/models.h"
#include "cli/result.h"

static const km_tool tool = {
    "km-merge",
    "[options] [STATE...]",
    "Adds up states, named or concatenated on stdin. Their order does not matter.",
    "km-merge states/* | km-update -c model.km -o model.km",
    NULL,
    0,
};

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    km_output *output = km_open_result(args, "state", 0);
    km_state *state = km_open_states(args);
    km_state_write(state, output);
    km_output_commit(output);

    km_state_free(state);
    km_args_free(args);
    return 0;
}
