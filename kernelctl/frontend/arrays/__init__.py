"""Lowers NumPy's whole-array operations to `prange` nests.

A slice or a transpose is a `View`. Any other operation gives a lazy array, a `Pending`, which has a
rule for computing one element and no memory. Lazy arrays compose, so an expression is fused into
one nest when it is stored. passes/common/fuse.py then fuses neighbouring nests.

Only the primitives are here: views, broadcasting, element-wise operations, reduction loops, stores
and memory order. kernelctl/library builds NumPy's other functions from them.
"""
