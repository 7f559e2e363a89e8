"""Describes a snapshot's guards to the native entry, in the tables of native/layouts.py.

`places` says where among a call's objects a guard's value is kept, and `keep` gives the address of
an object that must live as long as the plan.
"""

import ctypes
import struct
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import product
from types import CellType
from typing import Any

from kernelctl.frontend.source.guards import (
    FETCHERS,
    MISSING,
    ArrayLike,
    Equal,
    Fetch,
    Guard,
    Guards,
    Same,
    Test,
    Within,
)
from kernelctl.targets.cpu.argument_plan import ANYTHING
from kernelctl.targets.cpu.native import layouts

Keep = Callable[[Any], int]

_VERSION_TAG = layouts.OBJECT_HEADER + layouts.WORD  # ma_version_tag follows ma_used
_NO_OBJECT = 1  # no value has this address


def guard_tables(
    guards: Guards, places: Mapping[Guard, int], written: Iterable[int], keep: Keep
) -> dict[str, Iterable[list[int]]]:
    """In the order of the PLAN's fields. `written` has the places of the arrays that are."""
    words, lookups, plain, others = (list[list[int]]() for _ in range(4))
    for guard in (guard for guard in guards.all if guard not in guards.tables):
        row = _fields(guard, places, keep)
        is_plain = "owner" in row and guard not in places and isinstance(guard.test, Same | Equal)
        if is_plain and guard.fetch is Fetch.KEY:
            sought = {"dictionary": row["owner"], "key": row["key"], "expected": row["expected"]}
            lookups.append(layouts.LOOKUP.pack(**sought))
        elif is_plain and guard.fetch is Fetch.SIZE:  # of a dictionary
            place = row["owner"] + layouts.OBJECT_HEADER
            words.append(layouts.WATCHED_WORD.pack(place=place, expected=guard.test[0]))
        elif is_plain := is_plain and guard.fetch in _field_offsets():
            place = row["owner"] + _field_offsets()[guard.fetch]
            words.append(layouts.WATCHED_WORD.pack(place=place, expected=row["expected"]))
        (plain if is_plain else others).append(layouts.GUARD.pack(**row))
    return {
        "words": words,
        "versions": _version_rows({row[0] for row in lookups}, keep),
        "lookups": lookups,
        "plain_guards": plain,
        "guards": others,
        "tables": [_table_row(table, keep) for table in guards.tables],
        "table_pairs": [
            layouts.TABLE_PAIR.pack(parameter=parameter, array=keep(table.owner))
            for parameter, table in product(written, guards.tables)
        ],
    }


def _version_rows(dictionaries: set[int], keep: Keep) -> Iterator[list[int]]:
    """Until Python 3.14, every change to a dictionary gives it a new version (PEP 509)."""
    for dictionary in dictionaries if sys.version_info < (3, 14) else ():
        keep(seen := ctypes.c_int64(-1))
        yield layouts.VERSION.pack(place=dictionary + _VERSION_TAG, seen=ctypes.addressof(seen))


@cache
def _field_offsets() -> dict[Fetch, int]:
    """Where this Python keeps what a guard fetches from a function or a cell."""

    def function(positional: int = 0, *, keyword: int = 0) -> None: ...

    def offset(owner: Any, fetch: Fetch) -> int:
        count = type(owner).__basicsize__ // layouts.WORD
        words = list((ctypes.c_int64 * count).from_address(id(owner)))
        return words.index(id(FETCHERS[fetch](owner, None))) * layouts.WORD

    fields = Fetch.CODE, Fetch.DEFAULTS, Fetch.KEYWORD_DEFAULTS
    return {x: offset(function, x) for x in fields} | {Fetch.CELL: offset(CellType(0), Fetch.CELL)}


def _fields(guard: Guard, places: Mapping[Guard, int], keep: Keep) -> dict[str, int]:
    owner, key = guard.owner, keep(guard.key) if guard.fetch is Fetch.CALL else guard.key
    if isinstance(key, str) or guard.fetch is Fetch.SUBSCRIPT:
        key = keep(sys.intern(key) if isinstance(key, str) else key)
    return {
        "fetch": getattr(layouts, guard.fetch.name),
        **({"owner_place": places[owner]} if type(owner) is Guard else {"owner": keep(owner)}),
        "key": key or 0,
        "usual_error": id(Exception),
        "place": places.get(guard, -1),
        **_test(guard.test, keep),
    }


def _test(test: Test, keep: Keep) -> dict[str, int]:
    """An array's form and a number's range are left to its row among the parameters."""
    if isinstance(test, Same):
        return {"expected": 0 if test.value is MISSING else keep(test.value)}
    if isinstance(test, Equal):
        value = test.value
        size = {float: 8, complex: 16}.get(type(value)) or getattr(value, "nbytes", 0)  # NumPy's
        how = layouts.BYTES if size else layouts.COMPARE
        return {"expected": keep(value), "type": keep(type(value)), "test": how, "size": size}
    if test is ANYTHING:
        return {"expected": _NO_OBJECT, "test": layouts.ANY}
    fields = {"expected": _NO_OBJECT, "type": keep(int if isinstance(test, Within) else test.type)}
    length = getattr(test, "length", None)
    return fields if length is None else fields | {"test": layouts.LENGTH, "size": length}


def _table_row(table: Guard, keep: Keep) -> list[int]:
    test = table.test
    assert isinstance(test, ArrayLike) and test.contents is not None
    shape = struct.pack(f"{len(test.shape)}q", *test.shape)
    return layouts.TABLE.pack(
        array=keep(table.owner),
        dtype=keep(test.dtype),
        rank=len(test.shape),
        shape=keep(shape) + layouts.BYTES_DATA,
        contents=keep(test.contents) + layouts.BYTES_DATA,
        size=len(test.contents),
    )
