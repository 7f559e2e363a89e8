"""`encode` and `decode`, for UTF-8, ASCII and Latin-1."""

from kernelctl.library.primitives import Value, at, np, refuse
from kernelctl.library.strings.building import part
from kernelctl.library.strings.primitives import is_constant, points, text_of

_UTF_8 = 0x110000
_REFUSAL = "a kernel has only the strict encodings utf-8, ascii and latin-1"


def _code_count(encoding: Value, errors: Value) -> Value:
    """How many characters an encoding has."""
    if not (is_constant(encoding) and is_constant(errors)) or errors != "strict":
        refuse(_REFUSAL, "name one with a literal string")
    name = encoding.lower().replace("_", "").replace("-", "")
    if name not in ("utf8", "ascii", "latin1", "iso88591"):
        refuse(_REFUSAL, "convert the text outside the kernel")
    return _UTF_8 if name == "utf8" else 128 if name == "ascii" else 256


def encode(s: Value, /, encoding: Value = "utf-8", errors: Value = "strict") -> Value:
    a, most, size = points(s), _code_count(encoding, errors), 0
    for k in range(len(a)):
        code = at(a, k)
        if code >= most or 0xD800 <= code < 0xE000:
            raise UnicodeEncodeError(encoding, "", k, k + 1, "it has no such character")
        size += _length(code) if most == _UTF_8 else 1
    out, end = np.empty(size, np.uint8), 0
    for code in a:
        length = _length(code) if most == _UTF_8 else 1
        out[end] = np.uint8(int(code) >> 6 * (length - 1) | (0xF00 >> length if length > 1 else 0))
        for k in range(1, length):
            out[end + k] = 0x80 | int(code) >> 6 * (length - 1 - k) & 0x3F
        end += length
    return text_of(out)


def _length(code: Value) -> Value:
    return 1 if code < 0x80 else 2 if code < 0x800 else 3 if code < 0x10000 else 4


def decode(s: Value, /, encoding: Value = "utf-8", errors: Value = "strict") -> Value:
    a, most = points(s), _code_count(encoding, errors)
    out, end, start = np.empty(len(a), np.uint32), 0, 0
    while start < len(a):
        code, length, is_valid = int(at(a, start)), 1, True
        if most == _UTF_8 and code >= 0x80:
            length = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
            is_valid = 0xC0 <= code < 0xF8 and start + length <= len(a)
            code &= 0x7F >> length
            for k in range(start + 1, min(start + length, len(a))):
                is_valid = is_valid and int(at(a, k)) >> 6 == 2
                code = (code << 6 | int(at(a, k)) & 0x3F) & 0xFFFFFF
            is_valid = is_valid and _length(code) == length and not 0xD800 <= code < 0xE000
        if not is_valid or code >= most:
            raise UnicodeDecodeError(encoding, b"", start, start + 1, "no character starts so")
        out[end] = code
        start, end = start + length, end + 1
    return part(out, 0, end)
