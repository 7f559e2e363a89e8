"""What only a `prange` needs: running extremes, totals of arrays, and atomics."""
