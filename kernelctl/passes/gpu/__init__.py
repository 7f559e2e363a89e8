"""The mapping of `prange` nests to grids, workgroups and threads, for any GPU."""
