cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
    #define LIVENESS_WIDE __attribute__((flatten, target_clones("avx2", "default"))) void
    #else
    #define LIVENESS_WIDE void
    #endif
    """
    # As a function's type, this is `void`, built for AVX2 as well. The loader picks what the CPU runs.
    ctypedef void wide "LIVENESS_WIDE"
