"""What the CUDA and Vulkan targets share: building, and the host's side of a call."""
