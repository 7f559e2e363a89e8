"""Containers that are arguments or globals, from the columns of boundary/columns.py.

One is frozen or thawed, as thawing.py says. A thawed container that changes is exported at each
return, and the host updates the caller's.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from kernelctl.boundary.columns import is_mapping
from kernelctl.boundary.rows import Sort
from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import views
from kernelctl.frontend.classes.user_classes import new_instance
from kernelctl.frontend.containers.exporting import argument_state, assigned_columns, pool_addresses
from kernelctl.frontend.containers.functions import in_library
from kernelctl.frontend.containers.thawing import EVERY_ARGUMENT, argument_leaves
from kernelctl.frontend.containers.wrappers import wrapper
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.objects import storage
from kernelctl.frontend.objects.instances import request_record
from kernelctl.frontend.scalars.numbers import cast, operate
from kernelctl.frontend.source.symbols import Library, UserClass
from kernelctl.frontend.values import NONE, Class, Instance, Scalar, Static, Tuple, Value, literal
from kernelctl.ir import build
from kernelctl.ir.nodes import Expression
from kernelctl.ir.signature import Structure
from kernelctl.ir.types import I64
from kernelctl.lazy import dataclass
from kernelctl.library.containers import frozen

Make = Callable[[Context, Structure, tuple[Value, ...]], Value]  # builds one record


@dataclass(frozen=True)
class Source(Class):
    """A column, whose subscript gives the value in a row. Its items are those of its structure."""

    static: tuple[Any, ...]
    make: Make
    record: Structure | None = None  # of each row
    is_global: bool = False

    def describe(self, instance: Any) -> str:
        return "a column"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return _subscript if name == "__getitem__" else None


def column(make: Make, context: Context, structure: Structure, items: tuple[Value, ...]) -> Value:
    static, record = structure.static, None
    if static[0] == "records":
        record = structure._replace(kind=static[1], static=static[2])
        if not record.host:  # so that like columns of two arguments merge
            record = record._replace(path="", items=())
    return Instance(items, Source(static, make, record, _is_global(structure)))


def _subscript(context: Context, source: Instance, row: Scalar) -> Value:
    return _read(context, source, context.fix(cast(row, I64)))


def _number(context: Context, array: Any, row: Expression) -> Expression:
    return context.as_scalar(arrays.read(context, array.at(row))).expression


def _read(context: Context, source: Any, row: Expression) -> Value:
    cls, items = source.cls, source.items
    match cls.static:
        case "numbers", type:
            return Scalar(_number(context, items[0], row), type.weak)
        case "records", *_:
            return cls.make(context, cls.record, tuple([_read(context, x, row) for x in items]))
        case "instances", symbol:
            values = (_read(context, x, row) for x in items)
            return new_instance(context, symbol, dict(zip(cls.record.fields, values, strict=True)))
        case "arrays", element, rank, is_contiguous:
            (table,) = items
            return storage.foreign_array(
                context, table, row, element, rank, table.origins, is_contiguous
            )
        case "text", is_bytes:
            start, stop = (_number(context, items[1], at) for at in (row, build.add(row, 1)))
            context.extents.add(length := context.fix(build.subtract(stop, start)))
            structure = Structure("", "bytes" if is_bytes else "str")
            return cls.make(context, structure, (views.part(items[0], 0, start, length),))
        case ("either",):
            tag, at = (_number(context, x, row) for x in items[:2])
            return _alternative(context, items[2:], tag, at)
        case "containers", sort:
            first, size = (Scalar(_number(context, x, row)) for x in items[:2])
            return _frozen(Sort(*sort), cls.is_global, first, size, *items[3:])
        case ("one",):
            return items[0]
        case ("pool",):
            return call_method(context, items[0], "__at__", Scalar(row))  # type: ignore[return-value]
    context.limit(build.FALSE, "value", "an empty container is read")
    raise Unreachable


def _alternative(context: Context, cases: Any, tag: Expression, row: Expression) -> Value:
    last = partial(_read, context, cases[-1], row)
    if len(cases) == 1:
        return last()
    others = partial(_alternative, context, cases[:-1], tag, row)
    return branch(context, operate("equal", tag, len(cases) - 1), last, others)


def _frozen(
    sort: Sort,
    is_global: bool,
    start: Value,
    size: Value,
    rows: Any,
    ranked: Value = NONE,
    slots: Value | None = None,
) -> Value:
    extent, is_empty = {"start": start, "size": size}, rows.cls.static == ("unknown",)
    if sort.name in ("list", "deque"):
        cls = frozen.EmptyList if is_empty else frozen.FrozenList
        return wrapper(cls, is_global, source=rows, **extent)
    if not is_mapping(sort):
        return wrapper(frozen.FrozenSet, is_global, entry_keys=rows, ranked=ranked, **extent)
    keys, values = (rows, rows) if is_empty else rows.items
    fields = {"entry_keys": keys, "entry_values": values, "ranked": ranked}
    if slots is not None:
        return wrapper(frozen.IndexedDict, is_global, **fields, slots=slots, **extent)
    return wrapper(frozen.FrozenDict, is_global, **fields, **extent)


def global_container(context: Context, source: Value) -> Value:
    """`source` is a column whose one row is the container."""
    return _read(context, source, build.ZERO)


def _sorts_in(structure: Structure) -> list[Sort]:
    inner = (x.static for x in structure.walk() if x.kind == "column")
    return [Sort(*structure.static), *(Sort(*x[1]) for x in inner if x[0] == "containers")]


def container(context: Context, structure: Structure, items: tuple[Value, ...]) -> Value:
    """An argument, or a global dict of settings."""
    sort = Sort(*structure.static)
    made = (_named if sort.name == "named" else _from_rows)(context, structure, sort, items)
    context.containers[structure.path] = made
    return made


def _is_global(structure: Structure) -> bool:
    return not structure.path[0].isidentifier()


def _named(context: Context, structure: Structure, sort: Sort, values: tuple[Value, ...]) -> Value:
    keys, is_global = Tuple(tuple(map(Static, sort.detail))), _is_global(structure)
    fields: Any = {"entry_keys": keys, "entry_values": Tuple(values), "size": literal(len(values))}
    made: Value = wrapper(frozen.NamedDict, is_global, **fields)
    if is_global or context.thawed.isdisjoint({*argument_leaves(made), EVERY_ARGUMENT}):
        context.has_frozen |= not is_global
        return made
    pairs = Tuple(tuple(map(Tuple, zip(keys.items, values, strict=True))))
    made = in_library(context, "dicts.make_dict", pairs)
    _watch(context, structure.path, made, False)
    return made


def _from_rows(context: Context, structure: Structure, sort: Sort, items: Any) -> Value:
    size, rows, *index = items
    is_lists = all(x.name == "list" for x in _sorts_in(structure)[len(index) :])
    assigned = context.heap.assigned if context.heap else ()
    is_lists &= not any(x.host in assigned for x in map(_mutable_class, structure.walk()) if x)
    leaves = argument_leaves(rows)
    start = Scalar(build.integer(int(sort.is_typed)))
    if is_lists and context.thawed.isdisjoint({*leaves, EVERY_ARGUMENT}):
        context.has_frozen = True
        size = Scalar(cast(context.as_scalar(size), I64))
        made = _frozen(sort, False, start, size, rows, slots=index[0] if index else None)
    else:
        rows = _thawed(context, structure.items[1], rows)
        made = in_library(context, "transfer.built", _described(sort), rows, start, size)
        _watch(context, structure.path, made, False)
    return made


def _described(sort: Sort) -> Value:
    detail = sort.detail
    if isinstance(detail, str):
        detail = Library(f"builtins.{detail}")
    last = literal(detail) if isinstance(detail, int) else Static(detail)
    return Tuple((Static(sort.name), literal(sort.is_typed), last))


def _thawed(context: Context, structure: Structure, source: Any) -> Value:
    """The column, with each column of containers in it replaced by a list of real ones."""
    pairs = zip(structure.items, source.items, strict=True)
    items = [_thawed(context, part, x) if part.kind == "column" else x for part, x in pairs]
    if (symbol := _mutable_class(structure)) and (count := _row_count(source)):
        return _instances(context, structure.path, symbol, source.holding(items), count)
    if structure.static[0] != "containers":
        return source.holding(items)
    pool = in_library(context, "transfer.pooled", _described(Sort(*structure.static[1])), *items)
    _watch(context, structure.path, pool, True)
    return Instance((pool,), Source(("pool",), source.cls.make))


def _mutable_class(structure: Structure) -> UserClass | None:
    """That of a column of instances whose fields a program may assign."""
    has_objects = structure.kind == "column" and structure.static[:2] == ("records", "object")
    symbol = structure.host.value if has_objects and structure.host else None
    is_mutable = isinstance(symbol, UserClass) and "__setattr__" not in symbol.generated
    return symbol if is_mutable else None


def _row_count(source: Any) -> Expression | None:
    """None if every row is a constant."""
    match source.cls.static:
        case "records", *_:
            return next(filter(None, map(_row_count, source.items)), None)
        case "text", _:
            return build.subtract(source.items[1].shape[0], build.ONE)
    return source.items[0].shape[0] if source.items else None


def _instances(
    context: Context, path: str, symbol: UserClass, source: Any, count: Expression
) -> Value:
    """Each is made once, with a record, by whose address the host knows the caller's own."""
    if request_record(context, symbol):
        return source  # this lowering is dropped
    made = Instance(source.items, replace(source.cls, static=("instances", symbol)))
    pool = in_library(context, "transfer.listed", made, Scalar(count))
    context.write_backs[f"{path} addresses"] = partial(pool_addresses, context, path, pool)
    context.write_backs[path] = partial(assigned_columns, context, path, pool)
    return Instance((pool,), Source(("pool",), source.cls.make))


def _watch(context: Context, path: str, made: Any, is_pool: bool) -> None:
    storage.mark_clean(made.items[0])
    context.write_backs[path] = partial(argument_state, context, path, made, is_pool)
