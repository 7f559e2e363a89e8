"""A kernel's source: finding, parsing and snapshotting Python functions, and reading TOML files."""
