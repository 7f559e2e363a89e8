"""Describes a snapshot's guards to the native entry, in the tables of native/layouts.py.

`places` says where among a call's objects a guard's value is kept, and `keep` gives the address of
an object that must live as long as the plan.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from kernelctl.frontend.guards import (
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
from kernelctl.targets.cpu.native import layouts

Keep = Callable[[Any], int]

_NO_OBJECT = 1  # no value has this address


def guard_rows(guards: Guards, places: Mapping[Guard, int], keep: Keep) -> Iterator[list[int]]:
    for guard in guards.all:
        owner, key = guard.owner, guard.key
        yield layouts.GUARD.pack(
            fetch=getattr(layouts, guard.fetch.name),
            **{"owner_place": places[owner]} if type(owner) is Guard else {"owner": keep(owner)},
            key=key if guard.fetch is Fetch.ITEM else (key and keep(sys.intern(key))) or 0,
            usual_error=id(Exception),
            place=places.get(guard, -1),
            **_test(guard.test, keep),
        )


def _test(test: Test, keep: Keep) -> dict[str, int]:
    """An array's form and a number's range are left to its row among the parameters."""
    if isinstance(test, Same):
        return {"expected": 0 if test.value is MISSING else keep(test.value)}
    if isinstance(test, Equal):
        value = test.value
        size = 8 if type(value) is float else getattr(value, "itemsize", 0)
        how = layouts.BYTES if size else layouts.COMPARE
        return {"expected": keep(value), "type": keep(type(value)), "test": how, "size": size}
    fields = {"expected": _NO_OBJECT, "type": keep(int if isinstance(test, Within) else test.type)}
    length = getattr(test, "length", None)
    return fields if length is None else fields | {"test": layouts.LENGTH, "size": length}


def table_rows(guards: Guards, places: Mapping[Guard, int], keep: Keep) -> Iterator[list[int]]:
    for table in guards.tables:
        assert isinstance(table.test, ArrayLike) and table.test.contents is not None
        address, size = keep(table.test.contents) + layouts.BYTES_DATA, len(table.test.contents)
        yield layouts.TABLE.pack(parameter=places[table], contents=address, size=size)
