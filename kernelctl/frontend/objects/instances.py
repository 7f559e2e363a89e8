"""Instances of a program's classes whose fields are assigned after they are made.

Such an instance has a record as its last item. Only the fields that some reachable code assigns lie
there; the rest stay plain items. The first assignment to a field adds it to its class's set, and
the kernel is lowered again.
"""

from typing import Any

from kernelctl.boundary.objects import ADDRESSED
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.objects import storage
from kernelctl.frontend.objects.inference import heap_of
from kernelctl.frontend.objects.sharing import references_in
from kernelctl.frontend.source.symbols import Intrinsic, UserClass
from kernelctl.frontend.values import (
    Exported,
    Instance,
    Reference,
    Scalar,
    Static,
    Value,
    identity_of,
    literal,
)
from kernelctl.ir.nodes import Operation
from kernelctl.ir.types import I64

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


def needs_address(context: Context, record: Reference) -> bool:
    """Whether the host may meet it twice, or know it already, among what a kernel gives back."""
    heap, own = heap_of(context), record.type.root
    if any(own in type.inner() for type in heap.types):
        return True
    is_argument = own in (x.type.root for x in heap.arguments.values())
    results = (references_in([edge.variables[VALUE]]) for edge, _ in context.frame.returns)
    return any([x.type.root for x in found].count(own) + is_argument > 1 for found in results)


def with_address(context: Context, record: Reference, exported: Value) -> Value:
    if not needs_address(context, record):
        return exported  # so that the record does not escape
    return Instance((_address(record), exported), Exported("object", (), ADDRESSED))


def _address(record: Reference) -> Value:
    return Scalar(Operation("address", I64, (record.pointer,)), weak=True)


def identity_key(context: Context, instance: Any, symbol: UserClass) -> Value:
    """What a dict or a set hashes, for an instance that equals only itself."""
    if identity_of(instance):
        return _address(instance.items[-1])
    if request_record(context, symbol):
        return literal(0)  # this lowering is dropped
    message = f"{symbol.instance_name} from outside the kernel cannot be a key"
    raise context.error(message, "use one of its fields, or give its class __eq__ and __hash__")


def write_back(context: Context, path: str, instance: Any) -> None:
    """Have each return give the host the fields of an argument that may have been assigned."""
    heap, record, start = heap_of(context), instance.items[-1], len(context.effects)
    heap.arguments[path] = record

    def address() -> Value | None:
        state = Instance((_address(record),), Exported("state", (), path))
        return state if needs_address(context, record) else None

    def fields() -> Value | None:
        origins = (x for x in set().union(*context.effects[start:]) if x.startswith(storage.FIELD))
        written = {storage.field_at(context, origin) for origin in origins}
        names = [name for type, name in written if type is record.type.root]
        values = instance.cls.assigned_values(context, instance, names)
        # Even with no change, the host has to see that two such arguments are not one object.
        if (
            not values
            and [x.type.noun for x in heap.arguments.values()].count(record.type.noun) < 2
        ):
            return None
        return Instance(tuple(values.values()), Exported("fields", (*values,), path))

    context.write_backs.update({path: fields, f"{path} address": address})
