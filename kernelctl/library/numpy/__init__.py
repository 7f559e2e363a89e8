"""NumPy's functions and methods. A new file here is found by itself."""
