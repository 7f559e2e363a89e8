"""Comparing strings, and finding one in another."""

from kernelctl.library.primitives import Value, as_integer, at, np
from kernelctl.library.strings.primitives import is_bytes, points, points_like


def occurs_at(a: Value, b: Value, start: Value) -> Value:
    """Whether the array `b` lies in `a` from `start`, where it is known to fit."""
    for k in range(len(b)):  # noqa: SIM110
        if at(a, start + k) != at(b, k):
            return False
    return True


def equal(s: Value, t: Value) -> Value:
    a, b = points(s), points(t)
    return len(a) == len(b) and occurs_at(a, b, 0)


def is_only(s: Value, code: Value) -> Value:
    a = points(s)
    return len(a) == 1 and bool(at(a, 0) == code)


def difference(s: Value, t: Value) -> Value:
    """Negative, zero or positive, as `s` sorts before, with or after `t`."""
    a, b = points(s), points(t)
    for k in range(min(len(a), len(b))):
        if at(a, k) != at(b, k):
            return int(at(a, k)) - int(at(b, k))
    return len(a) - len(b)


def hashed(s: Value) -> Value:
    """FNV-1a."""
    state = np.uint64(0xCBF29CE484222325)
    for code in points(s):
        state = (state ^ code) * 0x100000001B3
    return int(np.int64(state))


def _bound(given: Value, default: Value, size: Value) -> Value:
    if given is None:
        return default
    position = as_integer(given, "a position in a string")
    return max(position + size, 0) if position < 0 else min(position, size + 1)


def _window(a: Value, start: Value, end: Value) -> Value:
    """As in Python, a start past the end matches not even the empty string."""
    return _bound(start, 0, len(a)), min(_bound(end, len(a), len(a)), len(a))


def first_at(a: Value, b: Value, low: Value, high: Value) -> Value:
    for position in range(low, high - len(b) + 1):
        if occurs_at(a, b, position):
            return position
    return -1


def last_at(a: Value, b: Value, low: Value, high: Value) -> Value:
    for position in range(high - len(b), low - 1, -1):
        if occurs_at(a, b, position):
            return position
    return -1


def find(s: Value, sub: Value, start: Value = None, end: Value = None, /) -> Value:
    a = points(s)
    return first_at(a, points_like(s, sub), *_window(a, start, end))


def rfind(s: Value, sub: Value, start: Value = None, end: Value = None, /) -> Value:
    a = points(s)
    return last_at(a, points_like(s, sub), *_window(a, start, end))


def _found(s: Value, position: Value) -> Value:
    if position < 0:
        raise ValueError("subsection not found" if is_bytes(s) else "substring not found")
    return position


def index(s: Value, sub: Value, start: Value = None, end: Value = None, /) -> Value:
    return _found(s, find(s, sub, start, end))


def rindex(s: Value, sub: Value, start: Value = None, end: Value = None, /) -> Value:
    return _found(s, rfind(s, sub, start, end))


def contains(s: Value, sub: Value) -> Value:
    return find(s, sub) >= 0


def count(s: Value, sub: Value, start: Value = None, end: Value = None, /) -> Value:
    a, b = points(s), points_like(s, sub)
    position, high = _window(a, start, end)
    found = 0
    while position + len(b) <= high:
        if occurs_at(a, b, position):
            found += 1
            position += max(len(b), 1)
        else:
            position += 1
    return found


def _has_edge(s: Value, edge: Value, start: Value, end: Value, is_first: Value) -> Value:
    a, found = points(s), False
    low, high = _window(a, start, end)
    for option in edge if isinstance(edge, tuple) else (edge,):
        b = points_like(s, option)
        place = low if is_first else high - len(b)
        found = found or (len(b) <= high - low and occurs_at(a, b, place))
    return found


def startswith(s: Value, prefix: Value, start: Value = None, end: Value = None, /) -> Value:
    return _has_edge(s, prefix, start, end, True)


def endswith(s: Value, suffix: Value, start: Value = None, end: Value = None, /) -> Value:
    return _has_edge(s, suffix, start, end, False)
