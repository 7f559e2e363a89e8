"""Taking strings apart. Each part is a view of the whole."""

from kernelctl.library.primitives import Value, as_integer, at
from kernelctl.library.strings.building import part
from kernelctl.library.strings.letters import has
from kernelctl.library.strings.primitives import is_bytes, points, points_like, text_of
from kernelctl.library.strings.searching import endswith, first_at, last_at, startswith


def _is_among(s: Value, code: Value, chars: Value) -> Value:
    if chars is None:
        return has(code, "isspace", is_bytes(s))
    for other in points_like(s, chars):  # noqa: SIM110
        if other == code:
            return True
    return False


def _stripped(s: Value, chars: Value, at_start: Value, at_end: Value) -> Value:
    a = points(s)
    start, stop = 0, len(a)
    while at_start and start < stop and _is_among(s, at(a, start), chars):
        start += 1
    while at_end and start < stop and _is_among(s, at(a, stop - 1), chars):
        stop -= 1
    return part(a, start, stop)


def strip(s: Value, chars: Value = None, /) -> Value:
    return _stripped(s, chars, True, True)


def lstrip(s: Value, chars: Value = None, /) -> Value:
    return _stripped(s, chars, True, False)


def rstrip(s: Value, chars: Value = None, /) -> Value:
    return _stripped(s, chars, False, True)


def removeprefix(s: Value, prefix: Value, /) -> Value:
    a = points(s)
    return part(a, len(prefix) if startswith(s, prefix) else 0, len(a))


def removesuffix(s: Value, suffix: Value, /) -> Value:
    a = points(s)
    return part(a, 0, len(a) - (len(suffix) if endswith(s, suffix) else 0))


def _separator(s: Value, sep: Value) -> Value:
    b = points_like(s, sep)
    if len(b) == 0:
        raise ValueError("empty separator")
    return b


def _around(a: Value, start: Value, stop: Value) -> Value:
    return part(a, 0, start), part(a, start, stop), part(a, stop, len(a))


def partition(s: Value, sep: Value, /) -> Value:
    a, b = points(s), _separator(s, sep)
    start = first_at(a, b, 0, len(a))
    return _around(a, len(a) if start < 0 else start, len(a) if start < 0 else start + len(b))


def rpartition(s: Value, sep: Value, /) -> Value:
    a, b = points(s), _separator(s, sep)
    start = last_at(a, b, 0, len(a))
    return _around(a, max(start, 0), 0 if start < 0 else start + len(b))


def _words(s: Value, left: Value) -> Value:
    a, start = points(s), 0
    while True:
        while start < len(a) and _is_among(s, at(a, start), None):
            start += 1
        if start == len(a):
            return
        stop = start if left else len(a)
        while stop < len(a) and not _is_among(s, at(a, stop), None):
            stop += 1
        yield part(a, start, stop)
        start, left = stop, left - 1


def _fields(s: Value, b: Value, left: Value) -> Value:
    a, start = points(s), 0
    while start <= len(a):
        stop = first_at(a, b, start, len(a)) if left else -1
        stop = len(a) if stop < 0 else stop
        yield part(a, start, stop)
        start, left = stop + len(b), left - 1


def split(s: Value, /, sep: Value = None, maxsplit: Value = -1) -> Value:
    left = max(as_integer(maxsplit, "maxsplit"), -1)
    if sep is None:
        return list(_words(s, left))
    return list(_fields(s, _separator(s, sep), left))


def _backward(s: Value) -> Value:
    return None if s is None else text_of(points(s)[::-1])


def _turned(parts: Value) -> Value:
    for k in range(len(parts) - 1, -1, -1):
        yield _backward(parts[k])


def rsplit(s: Value, /, sep: Value = None, maxsplit: Value = -1) -> Value:
    return list(_turned(split(_backward(s), _backward(sep), maxsplit)))


def _ends_line(s: Value, code: Value) -> Value:
    if is_bytes(s):
        return code in (10, 13)
    return code in (10, 11, 12, 13, 0x1C, 0x1D, 0x1E, 0x85, 0x2028, 0x2029)


def _lines(s: Value, keepends: Value) -> Value:
    a, start = points(s), 0
    while start < len(a):
        stop = start
        while stop < len(a) and not _ends_line(s, at(a, stop)):
            stop += 1
        is_pair = stop + 1 < len(a) and at(a, stop) == 13 and at(a, stop + 1) == 10
        end = min(stop + (2 if is_pair else 1), len(a))
        yield part(a, start, end if keepends else stop)
        start = end


def splitlines(s: Value, /, keepends: Value = False) -> Value:
    return list(_lines(s, keepends))
