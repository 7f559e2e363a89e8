"""The structures and fixed sizes that Python and the native runtime share. A field is one word."""

MAX_THREADS = 1024
WORKER_STACK_BYTES = 16 << 20

# A kernel with more parameters, dimensions, strides and results than this has no native entry.
MAX_ENTRY_SLOTS = 128
WORD = 8
FRAME_BYTES = (MAX_ENTRY_SLOTS + 1) * WORD  # a word for each slot of a call, and a spare


class Record:
    def __init__(self, *fields: str, size: int = 0) -> None:
        self.fields = fields
        self.size = size or len(fields) * WORD

    def offset(self, field: str) -> int:
        return self.fields.index(field) * WORD

    def pack(self, **values: int) -> list[int]:
        """The words of one structure, zero where no value is given."""
        words = [0] * len(self.fields)
        for field, value in values.items():
            words[self.fields.index(field)] = value
        return words


# Where CPython keeps things. The runtime is compiled for these.
OBJECT_HEADER = object.__basicsize__
TUPLE_ITEMS = tuple.__basicsize__
BYTES_DATA = bytes.__basicsize__ - 1

PYTHON_ERROR = -1  # in place of a kernel's code: an exception is set

# What the runtime needs from this process. All but the first two are Python objects.
HOST = Record(
    "main_thread",
    "numpy_interface",
    "deadline_variable",
    "printer",
    "none",
    "int",
    "bool",
    "float",
    "ndarray",
    "memmap",
    "integer",
    "floating",
    "timedelta64",
)

# One call. It begins with the kernel's kc_fault. `stop` is a code that the watchdog keeps setting.
WATCH = Record(
    "code_and_site",
    *(f"value{index}" for index in range(4)),
    "stop",
    "deadline",
    "on_main_thread",
    "interrupts",
    "next",
)

# A timed loop. `owners` lists where each call leaves the blocks of its array results.
REPEAT = Record("function", "arguments", "repeats", "owners", "owner_count", "nanoseconds")

# What the native entry knows of one kernel. Each table follows this header, and runs from one
# offset to the next. A slot is a position in the kernel's `args`.
PLAN = Record(
    "function",
    "fallback",
    "raise_fault",  # called with the code and the address of the kc_fault
    "box_results",  # if any result is an array: called with the arguments and the results' address
    "admit",  # if any: called with the call's objects, it gives None to refuse them
    "finish",  # if any: called with those and the tuple of results, it gives the call's value
    "returns_tuple",
    "brief_limit",  # a call with no larger dimension keeps the GIL
    "parameter_count",
    "positional_count",
    "argument_count",  # the parameters, then the items of the tuples among them
    "object_count",  # those, then the hidden ones, then what other guards fetch from
    "words",
    "versions",
    "lookups",  # needless while each dictionary has the version at which they last held
    "plain_guards",  # these surely hold if the words and lookups do, which is quicker to see
    "guards",
    "tables",
    "table_pairs",
    "parameters",
    "equations",
    "strides",
    "pairs",
    "results",
    "steps",
    "end",
)

# LARGE_INT is a weak u64.
ARRAY, INTEGER, FLOAT32, FLOAT64, BOOLEAN, LARGE_INT, TUPLE, NONE, COMPLEX = range(9)
CONTIGUOUS, ROWS, COLUMNS, STRIDED = range(4)

PARAMETER = Record(
    "name",  # 0 if it cannot be a keyword
    "default",
    "slot",
    "kind",
    # Arrays.
    "dtype_kind",
    "itemsize",
    "rank",
    "layout",
    "written",
    # Scalars.
    "own_type",  # the NumPy scalar that needs no conversion, or that an array's dtype must have
    "converts",  # whether any fitting number will do; otherwise only those two types
    "python_type",
    "low",
    "high",  # for a float, the bits of the least magnitude that is too large
    "is_constant",
    "constant",
    # Tuples, and None.
    "exact_type",
    "length",
    "first_item",  # where its items go among the call's objects, which is past its own place
)

# `extent == constant + factor * dimension + other_factor * other`, where `other` is known. It
# solves `dimension` if `solves`, and otherwise checks it.
EQUATION = Record(
    *("parameter", "axis", "constant", "factor", "dimension", "other_factor", "other"),
    *("solves", "low", "high"),
)
STRIDE = Record("parameter", "axis", "unit", "slot")
PAIR = Record("first", "second", "may_be_identical")  # arrays, at least one of them written
# `type` is an array's dtype or a scalar's NumPy type. A weak scalar has none.
RESULT = Record("slot", "offset", "kind", "type", "rank", "false", "true")
# A structured result is built on a stack. A step pushes `constant`, or the next result if `count`
# is negative. Otherwise it pops that many into a tuple, and pushes what any `builder` makes of it.
STEP = Record("constant", "count", "builder", "type")  # `type` is a subclass of tuple, or 0

ITSELF, KEY, ITEM, CODE, DEFAULTS, KEYWORD_DEFAULTS = range(6)
CELL, ATTRIBUTE, SIZE, SUBSCRIPT, CALL = range(6, 11)
TYPE, LENGTH, BYTES, COMPARE, ANY = range(5)

# A value passes if it is `expected`, which is 0 for a missing one, or else has `type` and passes
# `test`. A place is a position among the call's objects.
GUARD = Record(
    "fetch",
    "owner",  # 0 if it is at `owner_place`
    "owner_place",
    "key",
    "usual_error",  # the class of errors that mean a missing attribute
    "expected",
    "type",
    "test",
    "size",  # a tuple's length, or the bytes to compare
    "place",  # where to keep the value, or -1
)
WATCHED_WORD = Record("place", "expected")  # a field of a function or a cell
VERSION = Record("place", "seen")  # the addresses of a dictionary's version, and of its copy
LOOKUP = Record("dictionary", "key", "expected")
# A row-major array whose elements were compiled in, and the addresses of what it must still hold.
TABLE = Record("array", "dtype", "rank", "shape", "contents", "size")
TABLE_PAIR = Record("parameter", "array")  # an array that is written, and a table
