"""One file a pass; pipeline.py gives their order. analysis/ answers questions about the IR."""
