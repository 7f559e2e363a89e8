"""Random well-typed kernels, compared bit for bit with the reference."""
