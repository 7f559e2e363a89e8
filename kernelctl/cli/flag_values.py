"""The text of a flag's value, read or refused."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kernelctl.errors import ArgumentError, suggest

if TYPE_CHECKING:
    pass


def parse_choice(flag: str, text: str, choices: Sequence[str]) -> str:
    if text not in choices:
        hint = suggest(text, choices) or f"the choices are {', '.join(choices)}"
        raise ArgumentError(f"{flag} cannot be {text!r}", hint=hint)
    return text


def parse_amount(flag: str, text: str, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf or (positive and value == 0):
        wanted = "above zero" if positive else "that is zero or more"
        raise ArgumentError(f"{flag} needs a number {wanted}, not {text!r}")
    return value


def parse_fraction(flag: str, text: str) -> float:
    """`10%` or `0.1`."""
    if text.endswith("%"):
        return parse_amount(flag, text[:-1]) / 100
    return parse_amount(flag, text)


def parse_count(flag: str, text: str, least: int) -> int:
    if not re.fullmatch(r"[0-9]{1,40}", text) or int(text) < least:
        raise ArgumentError(f"{flag} needs a whole number from {least} up, not {text!r}")
    return int(text)


def parse_settings(pairs: Sequence[str]) -> dict[str, Any]:
    from kernelctl.ir.settings import Settings

    words = {"true": True, "false": False, "auto": None}
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ArgumentError(f"--set needs KEY=VALUE, not {pair!r}")
        number = int(text) if re.fullmatch(r"[0-9]{1,9}", text) else text
        settings[key] = text if key == "name" else words.get(text.lower(), number)
    Settings().updated(settings)
    return settings
