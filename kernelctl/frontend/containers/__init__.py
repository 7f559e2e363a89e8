"""Lists, dicts and sets, whose methods are in library/containers/.

`displays` and `functions` make them, `importing` and `exporting` take them across the kernel's
boundary, and `wrappers` has those that need no heap.
"""
