"""Itanium, Rust and MSVC symbols as readable names."""

import re
from bisect import bisect_left
from functools import lru_cache

import pycxxfilt

# The demanglers recurse in native code, so a symbol of any length could overflow the stack.
_LONGEST = 16_384
_SYMBOL = re.compile(
    rb"""(?<![\w$\x80-\xff]) _?_[ZR] [\w$.\x80-\xff]* [\w$]
       | (?<![\w?@]) \? [\w?@$<>-]+""",
    re.VERBOSE,
)
_LEGACY_RUST = re.compile(r"::h[0-9a-f]{16}(?: \(.*\))?$")
_RUST_ESCAPES = dict(zip(["SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"], "@*&<>(),", strict=True))


def demangle(symbol: str) -> str:
    """The readable name, or `symbol` itself when it is not a mangled one."""
    name = _decode(symbol)
    if name is None:
        return symbol
    if symbol.startswith("?"):
        # This demangler ignores whatever follows a whole symbol, which must not get lost.
        end = bisect_left(range(len(symbol)), True, key=lambda n: _decode(symbol[:n]) == name)
        return name + symbol[end:]
    return _unescape_rust(name) if _LEGACY_RUST.search(name) else name


def demangle_text(text: bytes) -> bytes:
    """`text` with its symbols demangled and every other byte as it was."""
    return _SYMBOL.sub(lambda match: _demangle_word(match[0]), text)


@lru_cache(maxsize=4096)
def _demangle_word(word: bytes) -> bytes:
    return demangle(word.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _decode(symbol: str) -> str | None:
    # Mach-O puts one more underscore in front. With no prefix, `f` would be read as `float`.
    symbol = symbol[1:] if symbol.startswith(("__Z", "__R")) else symbol
    if not symbol.startswith(("_Z", "_R", "?")) or len(symbol) > _LONGEST:
        return None
    try:
        return pycxxfilt.demangle(symbol)
    except ValueError:
        return None


def _unescape_rust(name: str) -> str:
    """Rust's older scheme is Itanium's, with punctuation spelt out and a hash at the end."""

    def character(match: re.Match[str]) -> str:
        return chr(int(match[2], 16)) if match[2] else _RUST_ESCAPES.get(match[1], match[0])

    name = re.sub(r"(^|::)_(?=\$)", r"\1", name).replace("..", "::")
    return re.sub(r"\$(?:([A-Z]{1,2})|u([2-7][0-9a-f]))\$", character, name)
