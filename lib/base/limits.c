#include "base/limits.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"

/* The number at `place`, from 0, in the file. "max", -1 and an absent file all mean no limit. */
static double read_limit(const char *directory, const char *name, int place)
{
    char *path = km_format("%s/%s", directory, name), line[64] = "", *at = line;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return INFINITY;
    double value = 0;
    if (fgets(line, sizeof line, file))
        for (int i = 0; i <= place; i++)
            value = strtod(at, &at);
    (void)fclose(file);
    return value > 0 ? value : INFINITY;
}

/* With no quota a ratio is infinite or NaN, and fmin passes over both. */
static void read_unified(const char *group, km_limits *limits)
{
    limits->cpus =
        fmin(limits->cpus, read_limit(group, "cpu.max", 0) / read_limit(group, "cpu.max", 1));
    limits->bytes = fmin(limits->bytes, read_limit(group, "memory.max", 0));
}

static void read_cpu(const char *group, km_limits *limits)
{
    limits->cpus = fmin(limits->cpus, read_limit(group, "cpu.cfs_quota_us", 0) /
                                          read_limit(group, "cpu.cfs_period_us", 0));
}

static void read_memory(const char *group, km_limits *limits)
{
    limits->bytes = fmin(limits->bytes, read_limit(group, "memory.limit_in_bytes", 0));
}

static const struct {
    const char *controller, *mount;
    void (*read)(const char *group, km_limits *limits);
} hierarchies[] = {
    {",,", "", read_unified},
    {",cpu,", "/cpu", read_cpu},
    {",memory,", "/memory", read_memory},
};

/* A line is ID:CONTROLLERS:PATH. Ancestors bind too, and a container may see only the top one. */
static void read_membership(const char *root, char *line, km_limits *limits)
{
    strsep(&line, ":");
    const char *names = strsep(&line, ":"), *path = strsep(&line, "\n");
    if (!path)
        return;
    char *controllers = km_format(",%s,", names);
    for (size_t i = 0; i < KM_LENGTH(hierarchies); i++) {
        if (!strstr(controllers, hierarchies[i].controller))
            continue;
        char *group = km_format("%s/sys/fs/cgroup%s%s/", root, hierarchies[i].mount, path);
        for (char *below = group + strlen(group) - strlen(path) - 1, *slash;
             (slash = strrchr(below, '/'));) {
            *slash = '\0';
            hierarchies[i].read(group, limits);
        }
        free(group);
    }
    free(controllers);
}

km_limits km_cgroup_limits(const char *root)
{
    km_limits limits = {INFINITY, INFINITY};
    char *path = km_format("%s/proc/self/cgroup", root), line[4096];
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return limits;
    while (fgets(line, sizeof line, file))
        read_membership(root, line, &limits);
    (void)fclose(file);
    return limits;
}

size_t km_cpu_count(void)
{
    cpu_set_t allowed;
    long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)fmax(fmin((double)cpus, ceil(km_cgroup_limits("").cpus)), 1);
}

double km_memory_limit(void)
{
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        bytes = fmin(bytes, (double)limit.rlim_cur);
    return fmin(bytes, km_cgroup_limits("").bytes);
}

size_t km_default_memory(void)
{
    return (size_t)fmin(512 << 20, km_memory_limit() / 4);
}
