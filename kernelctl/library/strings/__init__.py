"""The methods of `str` and `bytes`, in the kernel language. One function serves both types."""
