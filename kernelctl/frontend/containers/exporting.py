"""Containers that a kernel returns or has changed, as the columns of boundary/columns.py.

Each column is filled by a loop over a list of rows, in which `select` picks one part of each row.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from kernelctl.boundary.rows import FACTORIES, INFERRED, Sort
from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.containers.functions import in_library
from kernelctl.frontend.containers.primitives import sample_of
from kernelctl.frontend.containers.thawing import NeedsHeap
from kernelctl.frontend.containers.wrappers import Wrapper, kind_of
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.forms import cases_of
from kernelctl.frontend.inference.joining import ReferenceForm
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.inference.unions import alternatives, is_union
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.objects import storage
from kernelctl.frontend.objects.classes import class_of, field
from kernelctl.frontend.objects.inference import ObjectType, parts_of, reachable
from kernelctl.frontend.objects.sharing import references_in
from kernelctl.frontend.scalars.numbers import cast, choose
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import (
    Exported,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.build import ZERO
from kernelctl.ir.nodes import Expression, For, If, Operation, Schedule, Store
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import I64, U64

Select = Callable[[Any], Any]
_CONTAINERS = ("list", "deque", "dict", "set", "tuple")


def is_container(value: Value) -> bool:
    return kind_of(value) in _CONTAINERS


def _node(static: tuple[Any, ...], host: Any = None, /, **items: Value) -> Value:
    return Instance(tuple(items.values()), Exported("column", tuple(items), static, host))


def _call(context: Context, owner: Value, name: str, *values: Value) -> Any:
    return call_method(context, owner, name, *values)


def _count(context: Context, rows: Value) -> Expression:
    context.extents.add(count := context.fix(_call(context, rows, "__len__").expression))
    return count


def _each(context: Context, rows: Value, body: Callable[[Any, Expression], Any]) -> None:
    count, row = _count(context, rows), context.names.variable(I64)
    with context.into([]) as draft:
        try:
            body(_call(context, rows, "__at__", Scalar(row)), row)
        except Unreachable:
            return
    context.emit(For(row, ZERO, count, draft, False, context.span, schedule=Schedule(cold=True)))


def _array(context: Context, rows: Value, element: Any, select: Select) -> View:
    """`select` gives an expression."""
    result = arrays.allocate(context, element, [_count(context, rows)])

    def store(item: Value, row: Expression) -> None:
        context.emit(Store(result.root, (row,), select(item), context.span))

    _each(context, rows, store)
    return result


def _gathered(context: Context, rows: Value, add: Callable[[Value, Any], Any]) -> Value:
    result = in_library(context, "lists.make_list")
    _each(context, rows, lambda item, _: add(result, item))
    return result


def _column(context: Context, rows: Value, select: Select) -> Value:
    sample = sample_of(context, lambda: select(_call(context, rows, "__at__", Scalar(ZERO))))
    if sample is None:
        return _node(("unknown",))
    if isinstance(sample, Scalar):
        return _numbers(context, rows, lambda x: context.exact(select(x)), sample)
    if isinstance(sample, View):
        kept = _gathered(context, rows, lambda to, x: _call(context, to, "append", select(x)))
        items = field(context, kept, "items").items[0]  # type: ignore[union-attr]
        table = storage.exported_arrays(context, items, _count(context, kept))  # type: ignore[arg-type]
        return _node(("arrays", sample.element), table=table)
    if is_union(sample):
        return _either(context, rows, select, len(alternatives(sample)))
    if is_container(sample):
        return _containers(context, rows, select, _sort_of(context, sample))
    return _records(context, rows, select, sample)


def _numbers(context: Context, rows: Value, select: Select, sample: Scalar) -> Value:
    """One that may have several types has a column for each, with a row for every number."""

    def column(number: int, type: ScalarType) -> Value:
        def as_type(item: Value) -> Expression:
            value = select(item)
            digits = cases_of(value)[number].digits
            return cast(Scalar(digits) if digits else value, type.element)

        return _node(("numbers", type), values=_array(context, rows, type.element, as_type))

    is_large = sample.element == U64
    types = [
        ScalarType(U64, True) if is_large and x.type == (I64, True) else x.type
        for x in cases_of(sample)
    ]
    cases = {f"case{k}": column(k, type) for k, type in enumerate(types)}
    if len(cases) == 1:
        return cases["case0"]
    tags = _array(context, rows, I64, lambda x: _tag([y.flag for y in cases_of(select(x))]))
    return _node(("cases",), tags=tags, **cases)


def _tag(flags: list[Expression]) -> Expression:
    tag: Expression = ZERO
    for number, flag in enumerate(flags[1:], 1):
        tag = choose(flag, build.integer(number), tag)
    return tag


def _either(context: Context, rows: Value, select: Select, count: int) -> Value:
    def keep(number: int, to: Value, item: Value) -> None:
        flag, value = alternatives(select(item))[number]
        with context.into([]) as then:
            _call(context, to, "append", value)
        context.emit(If(flag, then, (), context.span))

    tags = _array(context, rows, I64, lambda x: _tag([y.flag for y in alternatives(select(x))]))
    lists = [_gathered(context, rows, partial(keep, k)) for k in range(count)]
    cases = {f"case{k}": _column(context, kept, lambda x: x) for k, kept in enumerate(lists)}
    return _node(("either",), tags=tags, **cases)


def _records(context: Context, rows: Value, select: Select, sample: Any) -> Value:
    def parts(item: Value) -> Any:
        value = select(item)
        return (isinstance(value, Instance) and value.cls.exported(context, value)) or value

    shown = sample_of(context, lambda: parts(_call(context, rows, "__at__", Scalar(ZERO))))
    match shown:
        case Static(None | str() | bytes() as constant):
            return _node(("records", "none", constant))
        case Instance(_, Exported("str" | "bytes" as kind)):
            codes = _gathered(
                context, rows, lambda to, x: _call(context, to, "extend", *parts(x).items)
            )
            sizes = _array(context, rows, I64, lambda x: parts(x).items[0].shape[0])
            return _node(
                ("text", kind == "bytes"), codes=_column(context, codes, lambda x: x), sizes=sizes
            )
        case Tuple(_, fields, cls):
            shell = Exported("tuple", fields, None, cls.host if cls else None)
        case Instance(_, Exported() as shell):
            pass
        case _:
            message = f"a kernel cannot return a container that holds {describe(sample)}"
            raise context.error(message, "keep numbers, arrays, strings and the like in it")
    columns = [
        _column(context, rows, lambda x, k=k: parts(x).items[k])  # type: ignore[misc]
        for k in range(len(shown.items))
    ]
    static = "records", shell.kind, shell.static
    return Instance(tuple(columns), Exported("column", shell.fields, static, shell.host))


def _address(value: Any) -> Expression:
    """What tells one container from another. A global is copied, and has none."""
    return (
        ZERO
        if isinstance(value.cls, Wrapper)
        else Operation("address", I64, (value.items[-1].pointer,))
    )


def _containers(context: Context, rows: Value, select: Select, sort: Sort) -> Value:
    addresses = _array(context, rows, I64, lambda x: _address(select(x)))
    sizes = _array(context, rows, I64, lambda x: _call(context, select(x), "__len__").expression)
    inner = _gathered(
        context, rows, lambda to, x: in_library(context, "transfer.add_rows", to, select(x))
    )
    items = _column(context, inner, _as_returned(context, sort))
    return _node(("containers", tuple(sort)), addresses=addresses, sizes=sizes, rows=items)


def _as_returned(context: Context, sort: Sort) -> Select:
    """The sample of a typed container must keep its type."""
    return (lambda x: x) if sort.is_typed else partial(context.user_rules.returned, context)


def _sort_of(context: Context, value: Any) -> Sort:
    if isinstance(value.cls, Wrapper) and not value.cls.is_global:
        raise NeedsHeap(value)
    source: Any = class_of(value)
    detail: Any = INFERRED if hasattr(source, "is_numbas") else None
    if source.noun == "defaultdict":
        factory = getattr(sample_of(context, lambda: field(context, value, "factory")), "symbol", 0)
        detail = str(factory) if isinstance(factory, Library) else ""
        if detail not in FACTORIES:
            message = f"a defaultdict that leaves a kernel needs one of {', '.join(FACTORIES)}"
            raise context.error(message, "convert it with dict()")
    if source.noun == "deque":
        detail = isinstance(sample_of(context, lambda: field(context, value, "limit")), Scalar)
    return Sort(source.noun, source.is_typed, detail)


def exported(context: Context, value: Value, with_identity: bool) -> Value:
    sort = _sort_of(context, value)
    rows = in_library(context, "transfer.rows_of", value)
    items = {
        "address": Scalar(_address(value) if with_identity else ZERO, True),
        "size": _call(context, rows, "__len__"),
        "rows": _column(context, rows, _as_returned(context, sort)),
    }
    if sort.name == "deque" and sort.detail:
        items["maxlen"] = field(context, value, "limit")
    return Instance(tuple(items.values()), Exported("container", tuple(items), tuple(sort)))


def _types_under(type: ObjectType) -> Iterator[ObjectType]:
    yield type.root
    for inner in () if type.is_recursive else type.inner():
        yield from _types_under(inner)


def may_repeat(result: Value) -> bool:
    """Whether one object may be at two places in it. Objects of different types never are."""
    types = [type for x in references_in([result]) for type in _types_under(x.type)]
    return len(set(types)) < len(types)


def _is_only_read(context: Context) -> bool:
    """Whether just one argument was copied, and nothing of it changes or comes back."""
    copied = list(references_in(context.containers.values()))
    if len(copied) != 1 or context.heap.assigned:
        return False
    results = references_in(edge.variables[VALUE] for edge, _ in context.frame.returns)
    returned, own = reachable(x.type for x in results), reachable([copied[0].type])
    return not storage.was_changed(copied[0]) and set(returned).isdisjoint(own)


def argument_state(context: Context, path: str, made: Any, is_pool: bool) -> Value | None:
    """The addresses of an argument's containers, and their contents if those may have changed."""
    if _is_only_read(context):
        return None
    if not is_pool:
        address = Scalar(_address(made), True)
        contents = exported(context, made, True) if _was_changed(made) else None
    else:
        address = _array(context, made, I64, _address)  # type: ignore[assignment]
        first = sample_of(context, lambda: _call(context, made, "__at__", literal(0)))
        contents = _column(context, made, lambda x: x) if _was_changed(first) else None
    return Instance((address, contents) if contents else (address,), Exported("state", (), path))


def pool_addresses(context: Context, path: str, pool: Value) -> Value:
    """Those of the records of an argument's instances."""
    addresses = _array(context, pool, I64, lambda x: _address(x))
    return Instance((addresses,), Exported("state", (), path))


def assigned_columns(context: Context, path: str, pool: Value) -> Value | None:
    """A column for each field of those instances that the kernel assigns."""

    def values(item: Any) -> dict[str, Value]:
        return item.cls.assigned_values(context, item)

    names = sample_of(context, lambda: values(_call(context, pool, "__at__", literal(0))))
    columns = [_column(context, pool, lambda x, name=name: values(x)[name]) for name in names]  # type: ignore[misc]
    return Instance(tuple(columns), Exported("instances", (*names,), path)) if names else None


def _was_changed(container: Any) -> bool:
    """Its own record or columns, as against the objects that it holds."""
    own = container.items[0].type.root
    forms = (x.form for name, x in own.fields.items() if name != "sample")
    columns = [x.type.root for form in forms for x in parts_of(form) if type(x) is ReferenceForm]
    return any(type.is_changed for type in (own, *columns))
