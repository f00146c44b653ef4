/* Prints the CPUs and bytes that the cgroup files under a made-up root allow. */
#include <stdio.h>

#include "base/limits.h"

int main(int argc, char **argv)
{
    km_limits limits = km_cgroup_limits(argc > 1 ? argv[1] : "");
    return printf("%g %.0f\n", limits.cpus, limits.bytes) < 0;
}
