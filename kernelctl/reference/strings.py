"""Strings in the reference: Python's own, with nothing that reaches outside the language."""

from collections.abc import Callable
from functools import partial
from string import Formatter
from typing import Any

from kernelctl.frontend.text.classes import METHOD_NAMES
from kernelctl.reference.conversions import Fault


class _PlainFields(Formatter):
    """A field cannot name an attribute or an item."""

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, str]:
        key = int(field_name) if field_name.isdecimal() else field_name
        return self.get_value(key, args, kwargs), field_name


def _call(method: Callable[..., Any], /, *values: Any, **keywords: Any) -> Any:
    """A codec is imported on first use, through builtins that a kernel's own frame lacks."""
    return method(*values, **keywords)


def method_of(text: str | bytes, name: str) -> Callable[..., Any] | None:
    if name == "format" and isinstance(text, str):
        return partial(_PlainFields().format, text)
    is_known = name in METHOD_NAMES and hasattr(text, name)
    return partial(_call, getattr(text, name)) if is_known else None


def _ord(character: Any) -> int:
    if len(character) != 1:
        raise Fault("TypeError", f"ord() expected a character, not {len(character)}")
    return ord(character)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        f"builtins.{x.__name__}": partial(_call, x)
        for x in (print, str, bytes, repr, ascii, format, chr, hex, oct, bin)
    },
    "builtins.ord": _ord,
}
