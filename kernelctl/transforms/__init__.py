"""Rewrites that passes share. A pass decides whether one is legal and pays, and then calls it."""
