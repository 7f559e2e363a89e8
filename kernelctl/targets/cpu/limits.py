"""The fixed sizes of the native runtime."""

MAX_THREADS = 1024
WORKER_STACK_BYTES = 16 << 20

# A kernel with more parameters, dimensions, strides and results than this has no native entry.
MAX_ENTRY_SLOTS = 128
