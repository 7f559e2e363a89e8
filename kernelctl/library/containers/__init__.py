"""Lists, dicts, sets and the modules that work on them, written in the kernel language.

Sizes and positions are held as `i64`, which wraps, so that their arithmetic has no overflow checks.
"""
