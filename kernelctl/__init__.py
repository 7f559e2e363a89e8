"""Compile, run, inspect and benchmark numeric kernels."""
