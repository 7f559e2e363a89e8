"""Functions written in the kernel language, so that one definition serves every target."""
