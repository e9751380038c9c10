/* The AVX-512 kernel. */
#define KERNEL_AVX512
#include "filter/kernels/loops.h"

const kernel AVX512_KERNEL = KERNEL("avx512");
