"""Compiled kernels, recorded times and tuned settings, kept on disk between processes."""
