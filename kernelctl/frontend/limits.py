"""How large a kernel may be. Past these it is refused at once, rather than compiled for hours."""

MAX_SOURCE_BYTES = 1 << 20  # of a TOML file
MAX_SYNTAX_DEPTH = 1000  # of the syntax tree, where a sum is as deep as it has terms
MAX_NESTING = 100  # of blocks, brackets and helper calls together
MAX_LOOP_NESTING = 20  # CPython's own limit within one function
MAX_INLINED_NODES = 100_000  # statements and expressions, with helpers inlined
MAX_TUPLE_ITEMS = 10_000  # with those of the tuples inside it
MAX_RANK = 6
MAX_TABLE_BYTES = 1 << 20  # of a constant array
MAX_CONSTANT_BITS = 1023  # of an integer at compile time, so that each one converts to a float
