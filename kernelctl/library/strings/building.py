"""Making new strings from others."""

from kernelctl.library.primitives import Value, as_integer, at, np, window
from kernelctl.library.strings.primitives import (
    is_bytes,
    is_character,
    limit,
    points,
    points_like,
    text_of,
)
from kernelctl.library.strings.searching import count, occurs_at


def part(a: Value, start: Value, stop: Value) -> Value:
    """The text of a range of an array that is known to hold it."""
    return text_of(window(a, 0, start, stop - start))


def first(s: Value, most: Value) -> Value:
    a = points(s)
    return part(a, 0, min(most, len(a)))


def copy_into(out: Value, start: Value, a: Value) -> Value:
    """Gives the position after the copy."""
    for k in range(len(a)):
        out[start + k] = at(a, k)
    return start + len(a)


def with_room(out: Value, used: Value, more: Value) -> Value:
    """`out`, or a longer array that starts with the same `used` elements."""
    if used + more <= len(out):
        return out
    longer = np.empty(2 * (used + more), out.dtype)
    copy_into(longer, 0, window(out, 0, 0, used))
    return longer


def concatenated(texts: Value) -> Value:
    sources = [s if is_character(s) else points(s) for s in texts]
    size = 0
    for source in sources:
        size += len(source)
    out, end = np.empty(size, np.uint8 if is_bytes(texts[0]) else np.uint32), 0
    for source in sources:
        if is_character(source):
            out[end] = ord(source)
            end += 1
        else:
            end = copy_into(out, end, source)
    return text_of(out)


def repeated(s: Value, times: Value) -> Value:
    a = points(s)
    copies = max(as_integer(times, "the number of repeats"), 0) if len(a) else 0
    out = np.empty(len(a) * copies, a.dtype)
    for copy in range(copies):
        copy_into(out, copy * len(a), a)
    return text_of(out)


def join(s: Value, iterable: Value, /) -> Value:
    separator = points(s)
    out, end, is_first = np.empty(32, separator.dtype), 0, True
    for item in iterable:
        a = points_like(s, item)
        out = with_room(out, end, len(separator) + len(a))
        if not is_first:
            end = copy_into(out, end, separator)
        end, is_first = copy_into(out, end, a), False
    return part(out, 0, end)


def _replaced(s: Value, old: Value, new: Value, most: Value) -> Value:
    a, b, c = points(s), points_like(s, old), points_like(s, new)
    left = count(s, old)
    if most >= 0:
        left = min(left, most)
    out = np.empty(len(a) + left * (len(c) - len(b)), a.dtype)
    position = end = 0
    while position <= len(a):
        skipped = 0
        if left > 0 and position + len(b) <= len(a) and occurs_at(a, b, position):
            end, left, skipped = copy_into(out, end, c), left - 1, len(b)
        if not skipped and position < len(a):
            out[end] = at(a, position)
            end += 1
        position += max(skipped, 1)
    return text_of(out)


def replace(s: Value, old: Value, new: Value, /, count: Value = -1) -> Value:
    return _replaced(s, old, new, as_integer(count, "the number of replacements"))


def padded(a: Value, before: Value, after: Value, fill: Value) -> Value:
    out, code = np.empty(before + len(a) + after, a.dtype), ord(fill)
    for k in range(len(out)):
        out[k] = code
    copy_into(out, before, a)
    return out


def _spare(a: Value, width: Value) -> Value:
    return max(as_integer(width, "a width"), len(a)) - len(a)


def aligned(s: Value, width: Value, fill: Value, side: Value) -> Value:
    """`side` is as in a format."""
    a = points(s)
    spare = _spare(a, width)
    before = 0 if side == "<" else spare // 2 if side == "^" else spare
    return text_of(padded(a, before, spare - before, fill))


def ljust(s: Value, width: Value, fillchar: Value = " ", /) -> Value:
    return aligned(s, width, fillchar, "<")


def rjust(s: Value, width: Value, fillchar: Value = " ", /) -> Value:
    return aligned(s, width, fillchar, ">")


def center(s: Value, width: Value, fillchar: Value = " ", /) -> Value:
    """Unlike a format's ^, it puts an odd character on the left if the width is odd."""
    a = points(s)
    spare = _spare(a, width)
    before = spare // 2 + (spare & (spare + len(a)) & 1)
    return text_of(padded(a, before, spare - before, fillchar))


def zfill(s: Value, width: Value, /) -> Value:
    a = points(s)
    spare = _spare(a, width)
    out = padded(a, spare, 0, "0")
    if len(a) > 0 and (at(a, 0) == ord("+") or at(a, 0) == ord("-")):
        out[spare] = ord("0")
        out[0] = at(a, 0)
    return text_of(out)


def quoted(s: Value) -> Value:
    """`repr`."""
    a, digits = points(s), points("0123456789abcdef")
    quote = ord('"') if "'" in s and '"' not in s else ord("'")
    out, end = np.empty(4 * len(a) + 2, np.uint32), 1
    for code in a:
        limit(code < 128, "a kernel takes the repr only of ASCII text")
        letter = (
            ord("t") if code == 9 else ord("n") if code == 10 else ord("r") if code == 13 else 0
        )
        out[end] = ord("\\")
        if letter or code == quote or code == ord("\\"):
            out[end + 1], end = letter or code, end + 2
        elif code < 32 or code == 127:
            out[end + 1], out[end + 2] = ord("x"), at(digits, code >> 4)
            out[end + 3], end = at(digits, code & 15), end + 4
        else:
            out[end], end = code, end + 1
    out[0] = out[end] = quote
    return part(out, 0, end + 1)


def bytes_of(source: Value) -> Value:
    if isinstance(source, (int, np.integer)):
        return text_of(np.zeros(source, np.uint8))
    out, end = np.empty(16, np.uint8), 0
    for item in source:
        code = as_integer(item, "a byte")
        if not 0 <= code < 256:
            raise ValueError("bytes must be in range(0, 256)")
        out = with_room(out, end, 1)
        out[end] = code
        end += 1
    return part(out, 0, end)


def packed(s: Value, words: Value) -> Value:
    """Up to four words of eight characters, a byte each, as ir/messages.py reads them."""
    a, room = points(s), 8 * words
    first = np.uint64(255 if len(a) > room else 0)
    second = third = fourth = np.uint64(0)
    k = np.int64(room - 1 if len(a) > room else len(a))
    while k > 0:
        k -= 1
        code = at(a, k)
        fourth, third = fourth << 8 | third >> 56, third << 8 | second >> 56
        second = second << 8 | first >> 56
        first = first << 8 | np.uint64(code if 0 < code < 255 else ord("?"))
    return (np.int64(first), np.int64(second), np.int64(third), np.int64(fourth))[:words]
