"""NVIDIA GPUs: PTX from llvmlite, run through the driver API with no toolkit."""
