"""Python and TOML to typed IR, and the reference that runs the same source in CPython."""
