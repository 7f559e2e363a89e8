"""The passes that the CPU and GPUs share."""
