"""Ufuncs and stencils: a user's function, applied across arrays."""
