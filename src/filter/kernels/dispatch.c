/* Selects the kernel at run time, so that one binary runs on every CPU. */
#include "filter/kernel.h"

#include <stdlib.h>
#include <string.h>

static bool is_requested(const kernel *candidate, const char *requested) {
    return !requested || !*requested || strcmp(requested, candidate->name) == 0;
}

const kernel *select_kernel(void) {
    const char *requested = getenv("DIBS_CPU");
#ifdef __x86_64__
    /* The builtin also checks that the operating system saves the vector registers. */
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    if (avx512 && is_requested(&AVX512_KERNEL, requested)) {
        return &AVX512_KERNEL;
    }
    if (avx2 && is_requested(&AVX2_KERNEL, requested)) {
        return &AVX2_KERNEL;
    }
#endif
    return is_requested(&PORTABLE_KERNEL, requested) ? &PORTABLE_KERNEL : NULL;
}

const char *dibs_filter_kernel_name(void) {
    const kernel *selected = select_kernel();
    return selected ? selected->name : NULL;
}
