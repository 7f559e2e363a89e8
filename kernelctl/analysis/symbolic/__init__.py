"""The dependence test for subscripts that are not affine, such as `i * w + j` or `i ^ mask`.

It runs on the pairs of accesses in a `prange` that dependence.py could not keep apart, and is only
imported then. `translation` turns subscripts into polynomials, `overlaps` sets up the equations of
a dependence, `elimination` projects them onto sizes and scalars, and `conflicts` makes a run-time
test of the result. It trusts subscripts that come from data, so it must not judge a `range` loop.
"""
