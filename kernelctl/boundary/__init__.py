"""Host objects as they enter and leave a kernel: taken apart into leaves, and built again."""
