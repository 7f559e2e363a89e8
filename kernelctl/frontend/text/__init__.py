"""Strings and bytes: their classes, methods and formatting. Most load only if a kernel has text."""
