"""Instances of a program's classes whose fields are assigned after they are made.

Such an instance has a record as its last item. Only the fields that some reachable code assigns lie
there; the rest stay plain items. The first assignment to a field adds it to its class's set, and
the kernel is lowered again.
"""

from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.objects import storage
from kernelctl.frontend.objects.inference import heap_of
from kernelctl.frontend.source.symbols import Intrinsic, UserClass
from kernelctl.frontend.values import Reference, Static, Value, literal

IN_RECORD = Static(Intrinsic("a field in the record"))  # the item of one that is surely set


def _flag(name: str) -> str:
    return f"{name} is set"


def new_record(context: Context, symbol: UserClass, fields: dict[str, Value]) -> Reference:
    """Moves the assigned ones among `fields` into it."""
    record = storage.new_record(context, symbol.instance_name)
    for name in heap_of(context).assigned[symbol.host]:
        if name in fields:
            storage.store(context, record, name, fields[name])
            fields[name] = IN_RECORD
        else:
            storage.store(context, record, _flag(name), literal(False))
    return record


def is_set(context: Context, record: Reference, name: str) -> Any:
    """For a field that the instance was made without."""
    return storage.load(context, record, _flag(name))


def write(context: Context, record: Reference, name: str, value: Value, was_set: bool) -> None:
    storage.store(context, record, name, value)
    if not was_set:
        storage.store(context, record, _flag(name), literal(True))


def request_record(context: Context, symbol: UserClass, name: str | None = None) -> bool:
    """Ask that the class have records, with that field. False if it had in this lowering."""
    heap = heap_of(context)
    known = heap.assigned.get(symbol.host)
    if known is not None and (name is None or name in known):
        return False
    heap.requested.setdefault(symbol.host, {}).update({name: None} if name else {})
    heap.is_stale = True
    return True
