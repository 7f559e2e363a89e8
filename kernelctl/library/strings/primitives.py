"""What the methods of strings are built from. These never run: frontend/text lowers each call."""

from kernelctl.library.primitives import Value


def points(s: Value) -> Value:
    """The code points of a string as a 1-D array of u32, or of bytes as one of u8."""


def points_like(s: Value, other: Value) -> Value:
    """Those of `other`, which must have the type of `s`. Beside bytes, an integer is one byte."""


def text_of(a: Value) -> Value:
    """The string or bytes of such an array, which nothing may write afterwards."""


def is_bytes(s: Value) -> Value:
    """A constant."""


def is_character(s: Value) -> Value:
    """A constant: whether it is held as one code point, which `ord` gives at no cost."""


def property_table(name: Value, of_bytes: Value) -> Value:
    """See frontend/text/unicode.py."""


def case_table(name: Value) -> Value:
    """See frontend/text/unicode.py."""


def limit(condition: Value, message: Value) -> Value:
    """Unless `condition` holds, a fault that no handler catches, since Python would go on."""


def is_constant(s: Value) -> Value:
    """A constant: whether the text is known at compile time."""
