"""Rewrites of the front end's IR for the serial builds that `--check` compares with."""
