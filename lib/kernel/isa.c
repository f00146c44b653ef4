#include "kernel/isa.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "base/error.h"

/* Every thread that races to fill this in finds the same answer. */
static _Atomic km_isa chosen = KM_ISA_COUNT;

const char *km_isa_name(km_isa isa)
{
    static const char *const names[] = {"scalar", "sse2", "avx2",   "avxvnni",
                                        "avx512", "neon", "neondot"};
    return names[isa];
}

bool km_isa_supported(km_isa isa)
{
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512vnni");
    if (isa == KM_SSE2 || (isa == KM_AVX2 && avx2) || (isa == KM_AVX512 && avx512))
        return true;
    unsigned words[4];
    if (isa == KM_AVXVNNI)
        return avx2 && __get_cpuid_count(7, 1, words, words + 1, words + 2, words + 3) &&
               words[0] & bit_AVXVNNI;
#elif defined(__aarch64__)
    if (isa == KM_NEON || (isa == KM_NEONDOT && getauxval(AT_HWCAP) & HWCAP_ASIMDDP))
        return true;
#endif
    return isa == KM_SCALAR;
}

static km_isa choose(void)
{
    const char *asked = getenv("KM_ISA");
    bool any = !asked || !*asked;
    for (int isa = KM_ISA_COUNT - 1; isa >= 0; isa--)
        if (km_isa_supported(isa) && (any || strcmp(asked, km_isa_name(isa)) == 0))
            return isa;
    km_fail("KM_ISA=%s is not an instruction set that this CPU has "
            "(the names are scalar, sse2, avx2, avxvnni, avx512, neon and neondot)",
            asked);
}

km_isa km_isa_current(void)
{
    if (chosen == KM_ISA_COUNT)
        chosen = choose();
    return chosen;
}

void km_isa_force(km_isa isa)
{
    chosen = isa;
}
