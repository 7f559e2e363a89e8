"""Kernels as Python objects: loading, argument binding, compiling and dispatch."""
