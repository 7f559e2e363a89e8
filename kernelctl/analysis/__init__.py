"""Questions about simplified IR, in which every operand is a variable or a constant.

Of integers: `values` (affine forms and ranges), `facts` (the prover) and `magnitudes`.
Of memory: `aliasing`, `overwrites`, and `dependence`, with `polytopes` and `symbolic` behind it.
Of loops: `variance` (uniformity), `reductions`, `legality` and `nests`.
Of time: `cost` and `lane_cost`.
"""
