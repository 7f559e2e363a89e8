"""Mutable objects: what lists, dicts, sets and instances with assigned fields are built on.

`inference` finds the type of each field from what is stored in it, `storage` emits the accesses,
`sharing` follows objects into functions and threads, and `classes` lowers the library's classes.
"""
