"""The optimisation passes: `common/` for every target, then `cpu/` or `gpu/`.

Each folder's pipeline.py gives the order and its reasons. No pass imports another: what they share
is in transforms/ if it rewrites IR, and in analysis/ if it answers a question.
"""
