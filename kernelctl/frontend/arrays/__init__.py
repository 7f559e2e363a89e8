"""Array statements: NumPy's whole-array operations, lowered to `prange` nests.

A slice or a transpose is a `View`. Any other operation gives a `Pending` array, which says how to
compute one element and has no memory. Operations on pending arrays compose, so an expression
becomes one nest when it is finally stored. passes/common/fuse.py then joins neighbouring nests.
"""
