"""The CPU's passes: SIMD lanes, threads, and tiling for registers and caches."""
