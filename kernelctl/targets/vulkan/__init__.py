"""The Vulkan target: SPIR-V written straight from the IR, and a launcher for it."""
