"""The table of what numbers mean: Python's row, and Numba's, which overrides it.

Lowering asks `context.rules`, the row of the function that it is in, wherever the two differ.
"""
