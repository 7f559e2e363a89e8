"""Calls of a kernel from a function that Numba compiles. Only Numba's asking imports this."""
