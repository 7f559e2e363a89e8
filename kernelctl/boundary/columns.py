"""Lists, dicts and sets at a kernel's boundary, where they are laid out by columns, in arrays.

    [(1, [2.0]), (3, [4.0, 5.0])]
    container  size 2, and a column of records, whose two fields are the columns
      numbers     [1, 3]
      containers  starts [0, 1], sizes [1, 2], and the column of numbers [2.0, 4.0, 5.0]

So lengths are run-time values, and neither side knows how the other keeps its objects. A dict's
rows are its pairs. The first item of a column's `static` says what sort of column it is:

    numbers     one array                     text        code points or bytes, and offsets
    records     a column for each field       arrays      a table of addresses, shapes and strides
    containers  starts, sizes, `firsts`, rows either      tags, positions, a column for each tag
    unknown     nothing, since it has no rows

A typed dict also has `slots`, the index of key_index.py.

rows.py goes the other way.
"""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

from kernelctl.boundary.kinds import Key, Kind, Parts, Tracked
from kernelctl.boundary.rows import FACTORIES, Decoded, Sort
from kernelctl.boundary.subclasses import container_refusal, subclass_refusal, value_refusal
from kernelctl.errors import ArgumentError
from kernelctl.ir.signature import ScalarType, Structure
from kernelctl.ir.types import BY_NUMPY_NAME, BY_PYTHON_TYPE, U64
from kernelctl.lazy import lazy_property

SAMPLE = "__kernelctl_items__"  # of a typed container: one item, or a dict's key and value

_CLASSES = Counter, OrderedDict, defaultdict, dict, list, set, frozenset, deque
_MOST_DEPTH = 16
_MOST_NAMES = 32
_MOST_CLASSES = 8  # at one place, besides numbers and None


class Column:
    """The values that are at one place in all the rows."""

    __slots__ = ("is_global", "values")

    def __init__(self, values: Sequence[Any], is_global: bool = False) -> None:
        self.values = values
        self.is_global = is_global  # its keys are searched in place, and so come with their order


def originals(found: Any) -> Sequence[Any]:
    """The caller's objects at one place of an argument."""
    return found.values if type(found) is Column else (found,)


class _Table:
    """The base of a table of arrays, by which a result that lies in one of them is traced."""

    def __init__(self, rows: Any, arrays: Sequence[Any]) -> None:
        self.rows, self.arrays = rows, list(arrays)
        self.__array_interface__ = rows.__array_interface__

    @lazy_property
    def spans(self) -> tuple[Any, Any]:
        """Where its arrays begin in memory, in order, and how far those up to each one reach."""
        import numpy as np

        rank, size = self.arrays[0].ndim, self.arrays[0].itemsize
        rows = self.rows[self.rows[:, 2 : 2 + rank].all(axis=1)]
        steps = (rows[:, 2 : 2 + rank] - 1) * rows[:, 2 + rank :] * size
        starts = rows[:, 0] + np.minimum(steps, 0).sum(axis=1)
        ends, order = starts + np.abs(steps).sum(axis=1) + size, starts.argsort()
        return starts[order], np.maximum.accumulate(ends[order])


def arrays_behind(leaf: Any) -> Sequence[Any]:
    """Those that a leaf stands for, if it is a table of arrays."""
    while hasattr(leaf, "base"):
        leaf = leaf.base
    return leaf.arrays if type(leaf) is _Table else ()


def base_of(cls: type) -> type | None:
    """Which of Python's containers it is, or stands for as Numba's do."""
    if str(cls.__module__).startswith("numba.typed"):
        return dict if hasattr(cls, "keys") else list
    if issubclass(cls, Tracked):
        return dict if issubclass(cls, dict) else list
    return next((base for base in _CLASSES if issubclass(cls, base)), None)


def _sample_in(container: Any) -> Any:
    """Real Numba's containers give Python's numbers, and only their type says how wide."""
    if not str(type(container).__module__).startswith("numba.typed") or not container._typed:
        return getattr(container, SAMPLE, None)
    from kernelctl.boundary.numba_values import sample_of, type_named
    from kernelctl.language.numba_types import Tuple

    type_ = container._numba_type_
    is_dict = hasattr(container, "keys")
    item = Tuple([type_.key_type, type_.value_type]) if is_dict else type_named(type_.dtype)
    return sample_of(item)


def _refuse(path: str, problem: str, hint: str) -> ArgumentError:
    return ArgumentError(f"argument {path.partition('[')[0]!r} {problem}", hint=hint)


def _sort_of(path: str, value: Any) -> Sort:
    if type(value) in (list, dict, set):
        return Sort(type(value).__name__)
    base: Any = base_of(type(value))
    if not hasattr(value, SAMPLE) and (refusal := container_refusal(type(value), base)):
        raise _refuse(path, f"is or holds {refusal[0]}", refusal[1])
    detail = value.maxlen if base is deque else None
    if base is defaultdict:
        detail = getattr(value.default_factory, "__name__", None)
        if value.default_factory is not FACTORIES.get(detail or ""):
            problem = f"is or holds a defaultdict whose factory is none of {', '.join(FACTORIES)}"
            raise _refuse(path, problem, "convert it with dict(), and use get or setdefault")
    name = "dict" if base is defaultdict and detail is None else base.__name__
    return Sort(name, _sample_in(value) is not None, detail)


def is_mapping(sort: Sort) -> bool:
    return sort.name in ("dict", "defaultdict", "Counter", "OrderedDict")


def is_of_objects(structure: Structure) -> bool:
    """Whether it is a column of things that can change with no trace in their container."""
    is_records = structure.kind == "column" and structure.static[0] == "records"
    return is_records and structure.static[1] not in ("tuple", "none", "member")


def is_table(sort: Sort) -> bool:
    return sort.name not in ("list", "deque")


def _rows_of(sort: Sort, containers: Sequence[Any]) -> list[Any]:
    rows = chain.from_iterable([x.items() for x in containers] if is_mapping(sort) else containers)
    if not sort.is_typed:
        return list(rows)
    convert = _conversion_to(sample := _sample_in(containers[0]))
    return [sample, *(map(convert, rows) if convert else rows)]


def _conversion_to(sample: Any) -> Any:
    """What gives a row's Python numbers the widths of the sample's, or None if they have them."""
    if type(sample) is not tuple:
        return type(sample) if getattr(sample, "ndim", None) == 0 else None
    parts = [*map(_conversion_to, sample)]
    if not any(parts):
        return None
    return lambda row: tuple.__new__(
        type(row), [f(x) if f else x for f, x in zip(parts, row, strict=True)]
    )


def has_named_values(value: Any) -> bool:
    """Whether it may be a dict of settings."""
    is_small = type(value) is dict and 0 < len(value) <= _MOST_NAMES
    return is_small and all(type(key) is str for key in value)


def _type_of(value: Any) -> Any:
    return (value.dtype, value.ndim) if hasattr(value, "ndim") else type(value)


class Containers(Decoded):
    """A container that is an argument, or is in one's tuples and fields.

    A dict of settings whose values differ in type is "named". Its keys are part of the variant, and
    its values are taken apart one by one, so that each keeps its own type. A warm call takes any
    other container apart by rereading.py.
    """

    def claims(self, cls: type) -> bool:
        return base_of(cls) is not None

    def take_apart(self, path: str, value: Any) -> Parts:
        parts = self.parts(path, value)
        if parts.static[0] != "named":
            return parts
        routes = tuple([(Key(name),) for name in value])
        return parts._replace(routes=routes, expected=(((_names,), _names(value)),))

    def parts(self, path: str, value: Any, is_indexed: bool = True) -> Parts:
        if has_named_values(value) and len(set(map(_type_of, value.values()))) > 1:
            return Parts(dict(enumerate(value.values())), tuple(Sort("named", detail=(*value,))))
        sort = _sort_of(path, value)
        rows = value.copy() if type(value) is list else _rows_of(sort, [value])
        items = {"size": len(rows) - sort.is_typed, "rows": Column(rows)}
        if sort.is_typed and is_mapping(sort):
            from kernelctl.boundary import key_index

            if key_index.has_index(sample := rows[0][0]) and len(rows) < key_index.MOST_KEYS:
                keys = [*map(itemgetter(0), rows)][1:] if is_indexed else []
                items["slots"] = key_index.index_of(keys, sample)
        return Parts(items, tuple(sort), routes=())


def _names(settings: dict[Any, Any]) -> str:
    return repr([*settings])


class Columns(Decoded):
    def __init__(self, kinds: Mapping[str, Kind], kind_of: Callable[[Any], str | None]) -> None:
        super().__init__(kinds)
        self._kind_of = kind_of

    def claims(self, cls: type) -> bool:
        return cls is Column

    def take_apart(self, path: str, value: Any) -> Parts:
        return self.parts(path, value)._replace(routes=())

    def parts(self, path: str, value: Any) -> Parts:
        import numpy as np

        values = value.values
        if path.count("[rows]") > _MOST_DEPTH:
            raise _refuse(path, "holds itself, or is nested too deeply", "link items by index")
        classes = set(map(type, values))
        if len(classes) != 1:
            return _either(path, value, classes) if classes else Parts({}, ("unknown",))
        cls: Any = classes.pop()
        if cls in (str, np.str_, bytes):
            return _text(values, cls is bytes)
        if issubclass(cls, np.ndarray):
            return _arrays(path, values)
        if base_of(cls):
            return _containers(path, value)
        if kind := self._kind_of(values[0]):
            return self._records(path, value, kind)
        return _numbers(path, values, cls)

    def _records(self, path: str, column: Column, kind: str) -> Parts:
        values, take_apart = column.values, self._kinds[kind].take_apart
        if (first := take_apart(path, values[0])) is None:
            return _numbers(path, values, type(values[0]))
        if kind == "tuple":
            if len(set(map(len, values))) > 1:
                hint = "give them one length, or make them lists"
                raise _refuse(path, "holds tuples of different lengths", hint)
            fields = [list(map(itemgetter(k), values)) for k in range(len(first.items))]
        else:
            rows: list[Any] = [take_apart(path, x) for x in values] if kind != "none" else []
            if any((x.static, x.host, *x.items) != (*first[1:3], *first.items) for x in rows):
                problem = f"holds objects of the class {type(values[0]).__name__} that are unalike"
                raise _refuse(path, problem, "give all the same fields, or pass them in a tuple")
            fields = [[x.items[label] for x in rows] for label in first.items]
        columns = (Column(field, column.is_global) for field in fields)
        items = dict(zip(first.items, columns, strict=True))
        return Parts(items, ("records", kind, first.static), first.host)


@lru_cache(maxsize=64)
def _element_of(dtype: Any) -> Any:
    """NumPy takes microseconds to spell a dtype's name."""
    import numpy as np

    return BY_NUMPY_NAME.get(np.dtype(dtype).name)


def _numbers(path: str, values: Sequence[Any], cls: type) -> Parts:
    import numpy as np

    python = next((x for x in BY_PYTHON_TYPE if issubclass(cls, x)), None)
    is_numpy = issubclass(cls, np.generic)
    element = _element_of(cls) if is_numpy else BY_PYTHON_TYPE.get(python or cls)
    if element is None or value_refusal(cls):
        hint = "a container may hold numbers, strings, arrays, None, and tuples or containers"
        raise _refuse(path, f"holds a {cls.__name__}, which a kernel cannot take", hint)
    for choice in element, U64:
        try:
            array = np.fromiter(values, choice.dtype, len(values))
        except OverflowError:
            continue
        return Parts({"values": array}, ("numbers", ScalarType(choice, not is_numpy)))
    raise _refuse(path, "holds integers that do not fit 64 bits", "reduce them, or use floats")


def _text(values: Sequence[Any], is_bytes: bool) -> Parts:
    import numpy as np

    data = b"".join(values) if is_bytes else "".join(values).encode("utf-32-le", "surrogatepass")
    offsets = np.fromiter(chain([0], map(len, values)), np.int64, len(values) + 1).cumsum()
    codes = np.frombuffer(data, np.uint8 if is_bytes else np.uint32)
    return Parts({"codes": codes, "offsets": offsets}, ("text", is_bytes))


def _arrays(path: str, values: Sequence[Any]) -> Parts:
    import numpy as np

    first = values[0]
    if refusal := subclass_refusal(type(first)):
        raise _refuse(path, f"holds not a plain array, but {refusal[0]}", refusal[1])
    if len(forms := {(x.dtype, x.ndim) for x in values}) > 1:
        listed = " and ".join(sorted(f"{rank}-D {dtype}" for dtype, rank in forms))
        raise _refuse(path, f"holds arrays that are {listed}", "convert them, or pass a tuple")
    element, size = _element_of(first.dtype), first.itemsize
    if element is None or not first.dtype.isnative or not first.ndim:
        problem = f"holds {first.ndim}-D arrays of {first.dtype}, which a container cannot bring in"
        raise _refuse(path, problem, "give them an axis and a plain dtype, or pass a tuple")
    rows = [(x.__array_interface__["data"][0], 0, *x.shape, *x.strides) for x in values]
    table = np.array(rows, np.int64)
    strides = table[:, 2 + first.ndim :]
    if (table[:, 0] % size).any() or (strides % size).any():
        raise _refuse(path, "holds an array that is not aligned", "pass a copy of it")
    strides //= size
    is_contiguous = all(x.flags.c_contiguous for x in values)
    return Parts(
        {"table": np.asarray(_Table(table, values))}, ("arrays", element, first.ndim, is_contiguous)
    )


def _containers(path: str, column: Column) -> Parts:
    """`firsts` has, for each row, the first row that is the very same object."""
    import numpy as np

    values, count = column.values, len(column.values)
    is_plain = type(values[0]) in (list, dict, set)
    sorts = {_sort_of(path, x) for x in (values[:1] if is_plain else values)}
    if len(sorts) > 1:
        raise _refuse(path, f"holds {type(values[0]).__name__}s that are unalike", "convert them")
    sort = sorts.pop()
    sizes = np.fromiter(map(len, values), np.int64, count)
    firsts = np.arange(count)
    if len(set(map(id, values))) < count:
        earliest = dict(zip(map(id, reversed(values)), range(count)[::-1], strict=True))
        firsts = np.fromiter(map(earliest.__getitem__, map(id, values)), np.int64, count)
        values = [values[row] for row in sorted(earliest.values())]
    own = np.where(firsts == np.arange(count), sizes, 0)
    starts = (own.cumsum() - own + sort.is_typed)[firsts]
    rows = _rows_of(sort, values)
    items: dict[str, Any] = {"starts": starts, "sizes": sizes, "firsts": firsts}
    items["rows"] = Column(rows, column.is_global)
    if column.is_global and is_table(sort):
        keys = [row[0] for row in rows] if is_mapping(sort) else rows
        if all(map(_has_order, keys)) and len({_pattern(key) for key in keys}) == 1:
            spans = sorted({*zip(starts.tolist(), sizes.tolist(), strict=True)})
            ranked = (sorted(range(at, at + size), key=keys.__getitem__) for at, size in spans)
            items["ranked"] = np.array([*range(sort.is_typed), *chain(*ranked)], np.int64)
    return Parts(items, ("containers", tuple(sort)))


def _has_order(key: Any) -> bool:
    if isinstance(key, tuple):
        return all(map(_has_order, key))
    is_number = type(key) in BY_PYTHON_TYPE or type(key).__module__ == "numpy"
    is_number = is_number and "complex" not in type(key).__name__
    return type(key) in (str, bytes) or (is_number and key == key)


def _pattern(key: Any) -> Any:
    return tuple(map(_pattern, key)) if isinstance(key, tuple) else isinstance(key, str | bytes)


def _either(path: str, column: Column, classes: set[type]) -> Parts:
    """Items of several classes, which the kernel holds as a union."""
    import numpy as np

    ordered = sorted(classes, key=lambda cls: (cls.__module__, cls.__name__))
    others = [cls for cls in ordered if cls is not type(None)]
    rest = [x for x in others if not issubclass(x, int | float | complex | np.number | np.bool_)]
    # In a ragged nest of containers, each depth would be another type.
    is_nested = any(base_of(x) or issubclass(x, np.ndarray) for x in rest)
    if len(others) > 1 and (is_nested or len(rest) > _MOST_CLASSES):
        listed = " and ".join(cls.__name__ for cls in others)
        raise _refuse(path, f"mixes items of the types {listed}", "use one type, or a tuple")
    values, numbers = column.values, {cls: tag for tag, cls in enumerate(ordered)}
    tags = np.fromiter(map(numbers.__getitem__, map(type, values)), np.int64, len(values))
    items: dict[str, Any] = {"tags": tags, "positions": np.empty_like(tags)}
    for tag in range(len(ordered)):
        rows = np.flatnonzero(tags == tag)
        items["positions"][rows] = np.arange(len(rows))
        items[f"case{tag}"] = Column([*map(values.__getitem__, rows.tolist())], column.is_global)
    return Parts(items, ("either",))
