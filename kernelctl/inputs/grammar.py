"""What the VALUE of NAME=VALUE means. Nothing here is evaluated as Python."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError, suggest
from kernelctl.frontend.source.sources import parse_type
from kernelctl.inputs.data import Data, from_array, refusal
from kernelctl.inputs.files import open_member, open_npy
from kernelctl.inputs.generators import GENERATORS, Generator, parse_generator
from kernelctl.inputs.numbers import Numbers, parse_number, parse_scalar, shorten
from kernelctl.ir.signature import ArrayType, ScalarType
from kernelctl.ir.types import BY_NAME

Value = bool | int | float | complex | np.generic | Data | Generator | ArrayType | ScalarType

_TABLE = re.compile(r"(.*\.(?:csv|tsv|txt|dat))(?::([^/]*))?", re.IGNORECASE | re.DOTALL)
_TABLE_OPTION = re.compile(r"(skiprows|skipcols)=([0-9]{1,18})")
_MEMBER = re.compile(r"(.*\.npz)(?::(.*))?", re.IGNORECASE | re.DOTALL)
_CALL = re.compile(r"(\w+)\s*(?:\((.*)\))?", re.DOTALL)
_TYPE_NAMES = (*BY_NAME, "b8", "int", "float", "complex")
_FORMS = (
    "a value is a number, a list such as [1, 2], a .npy, .npz, .csv or .txt file, a type such as "
    f"f32[n], or one of {', '.join(usage for usage, _ in GENERATORS.values())}"
)


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Start the message of any ArgumentError with `subject`."""
    try:
        yield
    except ArgumentError as error:
        error.message = f"{subject}: {error.message}"
        raise


def parse_value(name: str, value: Any, folder: str = "") -> Value:
    """The meaning of text, or of a value from an example. Files are relative to `folder`."""
    if isinstance(value, str | os.PathLike):
        return _parse_text(name, os.fspath(value).strip(), folder)
    if isinstance(value, bool | int | float | complex | np.generic | Data):
        return value
    if isinstance(value, np.ndarray):
        return from_array("the array", value)
    if isinstance(value, list | tuple | range):
        return _from_nested(value)
    raise ArgumentError(f"a {type(value).__name__} cannot be an argument", hint=_FORMS)


def spelt_type(text: Any) -> ArrayType | ScalarType | None:
    """The type that text such as `f32[m, n]` names, or None for any other value."""
    match = re.fullmatch(r"\s*(\w+)\s*(\[.*\])?\s*", text) if isinstance(text, str) else None
    return parse_type(text.strip()) if match and match[1] in _TYPE_NAMES else None


def sweep_values(text: Any) -> list[str] | None:
    """The numbers of a sweep such as `1e3,1e5`, or None for any other value."""
    parts = text.split(",") if isinstance(text, str) else []
    is_sweep = len(parts) > 1 and all(parse_number(part) is not None for part in parts)
    return parts if is_sweep else None


def _parse_text(name: str, text: str, folder: str) -> Value:
    if (number := parse_scalar(text)) is not None:
        return number
    if (data := _open_file(name, text, folder)) is not None:
        return data
    if text.startswith("["):
        return _parse_list(text)
    if (spelt := spelt_type(text)) is not None:
        return spelt
    call = _CALL.fullmatch(text)
    if call and call[1] in GENERATORS:
        return parse_generator(call[1], call[2])
    if sweep_values(text):
        raise ArgumentError(
            f"{shorten(text)} is a sweep, which only bench takes",
            hint=f"write one number, without commas, or a list: {name}='[1, 2, 3]'",
        )
    hint = suggest(call[1], GENERATORS) if call else None
    raise ArgumentError(f"cannot understand {shorten(text)}", hint=hint or _FORMS)


def _open_file(name: str, text: str, folder: str) -> Data | None:
    if "\0" in text:
        return None
    path = os.path.join(folder, os.path.expanduser(text))
    if path.lower().endswith(".npy"):
        return open_npy(path)
    if table := _TABLE.fullmatch(path):
        from kernelctl.inputs.tables import open_table

        return open_table(table[1], **_table_options(table[2]))
    member = _MEMBER.fullmatch(path)
    return open_member(member[1], member[2], name) if member else None


def _table_options(text: str | None) -> dict[str, int]:
    options = {}
    for part in () if text is None else re.split("[:,]", text):
        if not (option := _TABLE_OPTION.fullmatch(part)):
            hint = "write :skiprows=N, :skipcols=N, or one after the other"
            raise ArgumentError(f"a table has no option {shorten(part)}", hint=hint)
        if option[1] in options:
            raise ArgumentError(f"{option[1]} is given twice")
        options[option[1]] = int(option[2])
    return options


def _parse_list(text: str) -> Data:
    import json

    # With every number quoted, and no comma before a bracket, the nesting is JSON's.
    quoted = re.sub(r"[^\[\],\s]+", lambda word: json.dumps(word[0]), text)
    try:
        nested = json.loads(re.sub(r'(?<=["\]])\s*,\s*\]', "]", quoted))
    except (ValueError, RecursionError):
        hint = "write [1, 2, 3] or [[1, 2], [3, 4]]"
        raise ArgumentError(f"{shorten(text)} is not a list", hint=hint) from None
    return _from_nested(nested)


def _from_nested(nested: Any) -> Data:
    level, lengths = [nested], []
    while any(isinstance(item, list | tuple | range) for item in level):
        found = {len(item) if isinstance(item, list | tuple | range) else None for item in level}
        if len(found) > 1:
            raise ArgumentError("the rows of the list differ in length")
        lengths.append(len(level[0]))
        if len(lengths) > 32:
            raise ArgumentError("the list is nested more than 32 deep")
        level = [inner for item in level for inner in item]
    values = [parse_scalar(str(item)) for item in level]
    if None in values:
        raise ArgumentError(f"{shorten(str(level[values.index(None)]))} is not a number")
    numbers, shape = Numbers(), tuple(lengths)
    if any(isinstance(value, complex) for value in values):
        return from_array("the list", np.array(values).reshape(shape))._replace(from_text=True)
    numbers.extend(values)

    def read(dtype: np.dtype, written: bool) -> np.ndarray:
        return numbers.to_array(dtype, refusal("the list", shape, dtype)).reshape(shape)

    return Data("the list", shape, numbers.natural_dtype, read, from_text=True)
