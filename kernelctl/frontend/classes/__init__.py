"""A program's own classes, enums and functions, as values."""
