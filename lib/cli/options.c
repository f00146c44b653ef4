#include "cli/options.h"

#include "base/memory.h"
#include "prepare/preparation.h"

static const km_option model_options[] = {
    {"model", 'c', "MODEL", "the model, or a file of centers in any input format"},
    {"centers-format", 0, "f32|f64|u8", "the centers are raw values: f32, f64 or u8"},
    {0},
};

static const km_option metric_options[] = {
    {"metric", 0, "euclidean|cosine", "for a file of centers: euclidean (default) or cosine"},
    {0},
};

static const km_option pick_options[] = {
    {"clusters", 'k', "K", "which fit of a model with several k (default: the best)"},
    {0},
};

static const km_option start_options[] = {
    {"clusters", 'k', "K", "clusters: 8, or several such as 4,8,16 or 2-20"},
    {"from", 0, "FILE", "start from these centers, or from this model"},
    {"method", 0, "kmeans|gmm", "kmeans (default), or gmm for a Gaussian mixture"},
    {"metric", 0, "euclidean|cosine|standardized|mahalanobis",
     "euclidean (default), cosine, standardized, mahalanobis"},
    {"init", 0, "auto|kmeans++|kmeans-parallel|random|partition",
     "auto (default), kmeans++, kmeans-parallel, random, partition"},
    {0},
};

static const km_option tuning_options[] = {
    {"fast", 0, NULL, "sooner, and approximate: for thousands of clusters"},
    {"covariance", 0, "diag|full|tied|spherical|auto", "of a mixture's components (default diag)"},
    {"best", 0, NULL, "search far longer, for a lower objective"},
    {"balanced", 0, NULL, "clusters of equal size"},
    {"min-size", 0, "N", "the fewest rows, or the least weight, in a cluster"},
    {"max-size", 0, "N", "the most rows, or the most weight, in a cluster"},
    {"names", 0, "FILE", "the features' names, one on each line"},
    {"restarts", 0, "N", "differently seeded fits per k; the best stays (default 1)"},
    {"seed", 0, "N", "seed of all random choices (default 0)"},
    {"max-iter", 0, "N", "most iterations (default 300)"},
    {"tol", 0, "T", "stop at an iteration that gains this share (default 1e-5)"},
    {0},
};

static const km_option column_options[] = {
    {"columns", 0, "LIST", "the features, by name, number, range or glob"},
    {"exclude", 0, "LIST", "columns that are not features"},
    {"id", 0, "COLUMN", "the column that names each row"},
    {"weight", 0, "COLUMN", "the column of row weights"},
    {"missing", 0, "skip|error|mean|median", "what a missing value does (default skip)"},
    {0},
};

static const km_option input_options[] = {
    {"format", 0, "FORMAT", "the input's format, where its content and name do not tell"},
    {"dim", 0, "D", "values in a row of raw input or libsvm"},
    {"index-base", 0, "0|1", "the first index of libsvm (default: 0 if a row has it, else 1)"},
    {"delimiter", 0, "CHAR", "what separates fields"},
    {"quote", 0, "double|backslash|none", "how a quote is written within quotes, if any"},
    {"decimal", 0, "CHAR", "the decimal mark: a point or a comma"},
    {"header", 0, NULL, "the first line names the columns"},
    {"no-header", 0, NULL, "the first line is a row"},
    {"skip", 0, "N", "lines to leave out above the table"},
    {"na", 0, "LIST", "more values that mean missing"},
    {"expect-rows", 0, "N", "fail unless the input has N rows; N- for at least N"},
    {0},
};

static const km_option common_options[] = {
    {"output", 'o', "FILE", "write to FILE, replacing it only on success"},
    {"threads", 'j', "N", "threads (default: the CPUs this process may use)"},
    {"quiet", 'q', NULL, "print only errors on stderr"},
    {"verbose", 'v', NULL, "say more on stderr"},
    {"help", 'h', NULL, "print a summary of the options"},
    {"version", 0, NULL, "print the version"},
    {0},
};

/* Each preparation declares its own. NULL if none has one. */
static const km_option *preparation_options(void)
{
    static km_option options[16];
    size_t count = 0;
    for (size_t i = 0; km_preparation_at(i) && count + 1 < KM_LENGTH(options); i++) {
        const km_preparation *each = km_preparation_at(i);
        if (each->help)
            options[count++] = (km_option){each->name, 0, each->value, each->help};
    }
    return count ? options : NULL;
}

size_t km_option_groups(const km_tool *tool, km_option_group *groups)
{
    const km_option_group all[KM_MOST_GROUPS] = {
        {KM_OPTIONS_START, start_options, NULL},
        {KM_OPTIONS_MODEL, model_options, NULL},
        {KM_OPTIONS_MODEL, tool->shared & KM_OPTIONS_START ? NULL : metric_options, NULL},
        {KM_OPTIONS_PICK, pick_options, NULL},
        {0, tool->options, NULL},
        {KM_OPTIONS_START, tuning_options, "fitting"},
        {KM_OPTIONS_START, preparation_options(), "prepare"},
        {KM_OPTIONS_COLUMNS, column_options, "columns"},
        {KM_OPTIONS_INPUT, input_options, "input"},
        {0, common_options, "general"},
    };
    size_t count = 0;
    for (size_t i = 0; i < KM_LENGTH(all); i++)
        if (all[i].options && (!all[i].flag || (tool->shared & all[i].flag)))
            groups[count++] = all[i];
    return count;
}
