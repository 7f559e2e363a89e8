"""Questions about simplified IR, in which every operand is a variable or a constant."""
