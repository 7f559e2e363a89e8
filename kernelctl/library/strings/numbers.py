"""Numbers as text, and text as numbers."""

import math

from kernelctl.library.primitives import Value, as_integer, at, np, window
from kernelctl.library.strings.building import aligned, concatenated, part
from kernelctl.library.strings.primitives import is_bytes, limit, points
from kernelctl.library.strings.splitting import strip

_MOST_CHARACTERS = 88  # 64 binary digits in groups of four, with a sign and a prefix
_NO_DIGIT = 36
_EXACT_POWERS = tuple(10.0**k for k in range(23))
_SPACES = " \t\n\r\v\f"
_ONLY_ASCII = "a kernel reads numbers only from ASCII text"


def boolean_text(value: Value) -> Value:
    return part(points("TrueFalse"), 0 if value else 4, 4 if value else 9)


def integer_text(
    value: Value,
    base: Value,
    is_upper: Value,
    separator: Value,
    sign: Value,
    prefix: Value,
    width: Value,
    fill: Value,
    side: Value,
) -> Value:
    """The options are constants, as in a format."""
    out, start, digits = np.empty(_MOST_CHARACTERS, np.uint32), _MOST_CHARACTERS, 0
    rest = ~np.uint64(value) + 1 if value < 0 else np.uint64(value)
    while rest or not digits:
        if separator != "" and digits > 0 and digits % (3 if base == 10 else 4) == 0:
            start -= 1
            out[start] = ord(separator)
        digit = np.uint32(rest % base)
        start, digits, rest = start - 1, digits + 1, rest // base
        out[start] = (
            digit + ord("0") if digit < 10 else digit + (ord("A" if is_upper else "a") - 10)
        )
    first = start
    for k in range(len(prefix)):
        start -= 1
        out[start] = ord(prefix[len(prefix) - 1 - k])
    if value < 0 or sign in ("+", " "):
        start -= 1
        out[start] = ord("-") if value < 0 else ord(sign) if sign in ("+", " ") else 0
    if not width:
        return part(out, start, _MOST_CHARACTERS)
    if side != "=":
        return aligned(part(out, start, _MOST_CHARACTERS), width, fill, side)
    body = aligned(part(out, first, _MOST_CHARACTERS), width - (first - start), fill, ">")
    return concatenated((part(out, start, first), body))


def _digit(code: Value) -> Value:
    if ord("0") <= code <= ord("9"):
        return int(code) - ord("0")
    return int(code | 32) - (ord("a") - 10) if ord("a") <= code | 32 <= ord("z") else _NO_DIGIT


def _unsigned(s: Value) -> Value:
    """The codes of a number after its sign, and whether that is a minus."""
    a = points(strip(s) if is_bytes(s) else strip(s, _SPACES))
    for code in a if not is_bytes(s) else ():
        limit(code < 128, _ONLY_ASCII)
    is_signed = len(a) > 0 and (at(a, 0) == ord("+") or at(a, 0) == ord("-"))
    skipped = 1 if is_signed else 0
    return window(a, 0, skipped, len(a) - skipped), is_signed and at(a, 0) == ord("-")


def _is_between_digits(a: Value, k: Value, base: Value) -> Value:
    return 0 < k < len(a) - 1 and _digit(at(a, k - 1)) < base and _digit(at(a, k + 1)) < base


def parsed_integer(s: Value, /, base: Value = 10) -> Value:
    radix = as_integer(base, "the base")
    limit(radix != 0, "a kernel cannot take the base of a number from its prefix")
    if not 2 <= radix <= _NO_DIGIT:
        raise ValueError("int() base must be >= 2 and <= 36, or 0")
    (a, is_negative), start = _unsigned(s), 0
    letter = ord("x") if radix == 16 else ord("o") if radix == 8 else ord("b") if radix == 2 else 0
    if len(a) > 2 and at(a, 0) == ord("0") and at(a, 1) | 32 == letter:
        start = 3 if at(a, 2) == ord("_") else 2
    is_valid = start < len(a)
    for k in range(start, len(a)):
        is_gap = at(a, k) == ord("_") and k > start and _is_between_digits(a, k, radix)
        is_valid = is_valid and (is_gap or _digit(at(a, k)) < radix)
    if not is_valid:
        raise ValueError("invalid literal for int() with base %d: %r" % (radix, s))  # noqa: UP031
    total = 0
    for k in range(start, len(a)):
        if at(a, k) != ord("_"):
            total = total * radix + (-_digit(at(a, k)) if is_negative else _digit(at(a, k)))
    return total


def _spells(a: Value, word: Value) -> Value:
    b = points(word)
    for k in range(min(len(a), len(b))):
        if at(a, k) | 32 != at(b, k):
            return False
    return len(a) == len(b)


def parsed_float(s: Value, /) -> Value:
    """Exact digits times an exact power of ten round once, and so as Python's do."""
    a, is_negative = _unsigned(s)
    sign = -1.0 if is_negative else 1.0
    if _spells(a, "inf") or _spells(a, "infinity") or _spells(a, "nan"):
        return math.copysign(math.nan if at(a, 0) | 32 == ord("n") else math.inf, sign)
    digits, power, count, has_point, end = 0.0, 0, 0, False, len(a)
    for k in range(len(a)):
        code = at(a, k)
        if _digit(code) < 10:
            digits, count = digits * 10 + _digit(code), count + 1
            power -= 1 if has_point else 0
        elif code == ord(".") and not has_point:
            has_point = True
        elif not (code == ord("_") and _is_between_digits(a, k, 10)):
            end = k
            break
    is_valid, exponent = count > 0, 0
    if end < len(a):
        has_sign = end + 1 < len(a) and (at(a, end + 1) == ord("+") or at(a, end + 1) == ord("-"))
        start = end + (2 if has_sign else 1)
        is_valid = is_valid and at(a, end) | 32 == ord("e") and start < len(a)
        for k in range(start, len(a)):
            if _digit(at(a, k)) < 10:
                exponent = min(exponent * 10 + _digit(at(a, k)), 1 << 50)
            else:
                is_valid = is_valid and at(a, k) == ord("_") and _is_between_digits(a, k, 10)
        power += -exponent if has_sign and at(a, end + 1) == ord("-") else exponent
    if not is_valid:
        raise ValueError("could not convert string to float: %r" % (s,))  # noqa: UP031
    is_exact = digits == 0 or (digits < 2.0**53 and abs(power) < len(_EXACT_POWERS))
    limit(is_exact, "a kernel reads a float only of up to 15 digits, scaled by at most 1e22")
    scale = _EXACT_POWERS[min(abs(power), len(_EXACT_POWERS) - 1)]
    return sign * (digits / scale if power < 0 else digits * scale)
