"""The settings of a kernel: the decorator's keywords and a TOML file's [settings]."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from kernelctl.errors import ArgumentError, suggest

_SWITCHES = ("checked", "fast_math", "debug")
_CHOICES = {
    "lanes": (1, 2, 4, 8, 16, 32, 64),
    "unroll": range(1, 17),
    "tile": range(1, 4097),
    "workgroup": (32, 64, 128, 256, 512, 1024),
}


@dataclass(frozen=True, slots=True)
class Settings:
    """None leaves the choice to the compiler, or for `name`, to the function or file."""

    name: str | None = None
    checked: bool = True
    fast_math: bool = False
    debug: bool = False
    lanes: int | None = None
    unroll: int | None = None
    tile: int | None = None
    workgroup: int | None = None

    def updated(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with `changes`, or an ArgumentError that names the first bad one."""
        for key, value in changes.items():
            _validate(key, value)
        return replace(self, **changes)


SETTING_NAMES = tuple(field.name for field in fields(Settings))


def _validate(key: str, value: Any) -> None:
    if key not in SETTING_NAMES:
        hint = suggest(key, SETTING_NAMES) or f"the settings are {', '.join(SETTING_NAMES)}"
        raise ArgumentError(f"unknown setting {key!r}", hint=hint)
    if key in _SWITCHES:
        valid, expected = isinstance(value, bool), "true or false"
    elif key == "name":
        valid, expected = value is None or (isinstance(value, str) and value != ""), "some text"
    else:
        choices = _CHOICES[key]
        valid = value is None or (type(value) is int and value in choices)
        expected = (
            f"a whole number from {choices[0]} to {choices[-1]}"
            if isinstance(choices, range)
            else f"one of {', '.join(map(str, choices))}"
        )
    if not valid:
        raise ArgumentError(f"the setting {key!r} must be {expected}, not {value!r}")
