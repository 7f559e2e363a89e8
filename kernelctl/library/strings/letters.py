"""Kinds of character, and changes of case."""

from kernelctl.library.primitives import Value, at, np
from kernelctl.library.strings.building import part, with_room
from kernelctl.library.strings.primitives import (
    case_table,
    is_bytes,
    is_character,
    limit,
    points,
    property_table,
)

_SIGMA = 0x3A3


def _rank(table: Value, code: Value) -> Value:
    """How many entries of a sorted table are at most `code`."""
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) >> 1
        if at(table, middle) <= code:
            low = middle + 1
        else:
            high = middle
    return low


def has(code: Value, name: Value, of_bytes: Value) -> Value:
    """What the method of that name says of one character."""
    answers, changes = property_table(name, of_bytes)
    if of_bytes or code < 256:
        return bool(at(answers, code))
    return _rank(changes, code) & 1 == 1


def _all_have(s: Value, name: Value) -> Value:
    if is_character(s):
        return has(ord(s), name, False)
    a = points(s)
    for code in a:
        if not has(code, name, is_bytes(s)):
            return False
    return len(a) > 0


def isalpha(s: Value, /) -> Value:
    return _all_have(s, "isalpha")


def isalnum(s: Value, /) -> Value:
    return _all_have(s, "isalnum")


def isdigit(s: Value, /) -> Value:
    return _all_have(s, "isdigit")


def isdecimal(s: Value, /) -> Value:
    return _all_have(s, "isdecimal")


def isnumeric(s: Value, /) -> Value:
    return _all_have(s, "isnumeric")


def isspace(s: Value, /) -> Value:
    return _all_have(s, "isspace")


def isascii(s: Value, /) -> Value:
    for code in points(s):  # noqa: SIM110
        if code > 127:
            return False
    return True


def _is_cased(code: Value, of_bytes: Value) -> Value:
    """Of one character, `istitle` takes upper case too."""
    return has(code, "islower", of_bytes) or has(code, "istitle", of_bytes)


def _has_one_case(s: Value, name: Value) -> Value:
    if is_character(s):
        return has(ord(s), name, False)
    found = False
    for code in points(s):
        if has(code, name, is_bytes(s)):
            found = True
        elif _is_cased(code, is_bytes(s)):
            return False
    return found


def isupper(s: Value, /) -> Value:
    return _has_one_case(s, "isupper")


def islower(s: Value, /) -> Value:
    return _has_one_case(s, "islower")


def _put_changed(out: Value, end: Value, code: Value, name: Value, is_alone: Value) -> Value:
    """Store what one character becomes, and give the position after that."""
    out[end] = code
    if out.itemsize == 1 or code < 128:
        is_upper, is_lower = ord("A") <= code <= ord("Z"), ord("a") <= code <= ord("z")
        if (is_upper and name not in ("upper", "title")) or (
            is_lower and name not in ("lower", "casefold")
        ):
            out[end] = code ^ 32
        return end + 1
    if name in ("lower", "swapcase"):
        message = "a kernel cannot lower a capital sigma, whose small form depends on its word"
        limit(code != _SIGMA or is_alone, message)
    codes, rows = case_table(name)
    row = _rank(codes, code) - 1
    if row < 0 or at(codes, row) != code:
        return end + 1
    for k in range(rows.shape[1]):
        if at(rows, row, k):
            out[end] = at(rows, row, k)
            end += 1
    return end


def _changed(s: Value, name: Value) -> Value:
    a, is_inside = points(s), False
    out, end = np.empty(len(a) + 3, a.dtype), 0
    for code in a:
        out = with_room(out, end, 3)
        if name not in ("title", "capitalize"):
            end = _put_changed(out, end, code, name, end == 0)
        elif is_inside:
            end = _put_changed(out, end, code, "lower", False)
        else:
            end = _put_changed(out, end, code, "title", False)
        is_inside = name != "title" or _is_cased(code, is_bytes(s))
    return part(out, 0, end)


def upper(s: Value, /) -> Value:
    return _changed(s, "upper")


def lower(s: Value, /) -> Value:
    return _changed(s, "lower")


def casefold(s: Value, /) -> Value:
    return _changed(s, "casefold")


def swapcase(s: Value, /) -> Value:
    return _changed(s, "swapcase")


def title(s: Value, /) -> Value:
    return _changed(s, "title")


def capitalize(s: Value, /) -> Value:
    return _changed(s, "capitalize")
