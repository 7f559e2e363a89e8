"""The values of a program's classes, objects and functions, from globals or from arguments.

In a structure that reaches here, the value of each host is its symbol.
"""

from collections.abc import Callable
from typing import Any

from kernelctl.frontend.classes.enums import class_value, member_of
from kernelctl.frontend.classes.user_classes import (
    Builtin,
    ClassObject,
    Partial,
    instance_of,
    new_instance,
    symbol_of,
)
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.applying import symbol_value
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import (
    Applied,
    Intrinsic,
    Member,
    Namespace,
    Record,
    UserClass,
)
from kernelctl.frontend.values import Instance, Static, Value, identity_of, literal
from kernelctl.ir.signature import Structure

Items = tuple[Value, ...]


def from_symbol(context: Context, symbol: Any, name: str) -> Value:
    match symbol:
        case UserClass():
            return class_value(symbol)
        case Member(cls, number):
            symbol_value(context, cls, name)  # which may refuse it
            return member_of(cls, literal(number))
        case Intrinsic(function):
            is_constant = function == "NotImplemented"
            return Static(symbol) if is_constant else Instance((), Builtin(function))
        case Applied(items, keywords):
            return Instance(tuple([_item(context, x, name) for x in items]), Partial(keywords))
        case Record():
            fields, own = dict(zip(symbol._fields, symbol, strict=True)), symbol._class
        case _:
            fields, own = symbol.members, symbol.cls
    assert own is not None
    return instance_of(own, {x: _item(context, y, x) for x, y in fields.items()})


def _item(context: Context, symbol: Any, name: str) -> Value:
    """One that no kernel can use is an error only where it is read."""
    is_refused = type(symbol) is Namespace and symbol.hint
    return Static(symbol) if is_refused else symbol_value(context, symbol, name)


def is_instance(value: Value, classinfo: Value) -> bool | None:
    """None unless `classinfo` is a class of the program."""
    if not (isinstance(classinfo, Instance) and isinstance(classinfo.cls, ClassObject)):
        return None
    own = symbol_of(value)
    return own is not None and classinfo.cls.symbol.host in own.bases


def is_own_object(value: Value) -> bool:
    """Whether it is an instance of the program's classes, and of none of Python's."""
    own = symbol_of(value)
    return own is not None and own.kind != "tuple" and not own.mixes


def _symbol(structure: Structure) -> Any:
    return structure.host and structure.host.value


def _instance(context: Context, structure: Structure, items: Items) -> Value:
    if not isinstance(cls := _symbol(structure), UserClass):
        return Static(Namespace(f"an instance of {cls.description}", {}, "use a plain class"))
    fields = dict(zip(structure.fields, items, strict=True))
    if not structure.path[:1].isidentifier() or "[rows]" in structure.path:
        return instance_of(cls, fields)  # a row of a container, which is made anew at each read
    made = new_instance(context, cls, fields)
    if identity_of(made):
        from kernelctl.frontend.objects.instances import write_back

        write_back(context, structure.path, made)
    return made


def _function(context: Context, structure: Structure, items: Items) -> Value:
    function = symbol_value(context, _symbol(structure), structure.path)
    if not (items and isinstance(parsed := _symbol(structure), ParsedFunction)):
        return function
    positional = enumerate(x.arg for x in (*parsed.tree.args.posonlyargs, *parsed.tree.args.args))
    defaults = tuple([(name, k) for k, name in positional if name in structure.fields])
    return Instance((function, *items), Partial(structure.fields, defaults))


def _opaque(context: Context, structure: Structure, items: Items) -> Value:
    hint = "a kernel takes numbers, arrays and structures of them; convert it outside"
    return Static(Namespace(structure.static, {}, hint))


ARGUMENTS: dict[str, Callable[[Context, Structure, Items], Value]] = {
    "tuple": _instance,
    "object": _instance,
    "member": lambda _, structure, items: member_of(_symbol(structure), items[0]),
    "constant": _function,
    "function": _function,
    "partial": lambda _, structure, items: Instance(items, Partial(structure.fields)),
    "opaque": _opaque,
}
