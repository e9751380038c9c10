/* The AVX2 kernel. */
#define KERNEL_AVX2
#include "filter/kernels/loops.h"

const kernel AVX2_KERNEL = KERNEL("avx2");
