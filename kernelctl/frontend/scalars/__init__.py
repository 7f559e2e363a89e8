"""Python's and NumPy's rules for numbers: promotion, operators, conversions and exact integers."""
