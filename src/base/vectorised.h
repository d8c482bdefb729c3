/* VECTORISED compiles a function of plain loops for wider vectors as well, chosen at run time. */
#pragma once

#include <stdlib.h> /* For __GLIBC__. */

/* The loader picks a clone before ThreadSanitizer is ready, and only glibc's can pick one. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__) && \
    !defined(__clang__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif
