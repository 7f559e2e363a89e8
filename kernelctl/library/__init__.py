"""Functions written in the kernel language, so that one definition serves every target.

`registry.py` finds them by name, and `primitives.py` lists what they are built from.
"""
