/* The kernel for any CPU. */
#include "filter/kernels/loops.h"

const kernel PORTABLE_KERNEL = KERNEL("portable");
