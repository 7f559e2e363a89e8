"""Host containers from columns: those of a kernel's results, and those of boundary/columns.py.

A result's columns differ a little from an argument's, since a kernel writes them in order:

    containers  addresses, sizes, rows        text   a column of codes, and sizes
    either      tags, a column for each tag   cases  the same, with every row in each column

A column is decoded to an iterable, which is endless if its value is a constant.
"""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import accumulate, islice, pairwise, repeat
from typing import Any, NamedTuple

from kernelctl.boundary.kinds import Items, Kind
from kernelctl.ir.signature import Structure

INFERRED = "inferred"  # the detail of one of Numba's containers that has no sample
FACTORIES = {
    x.__name__: x for x in (bool, int, float, complex, list, dict, set, str)
}  # of a defaultdict
_PLAIN: dict[str, Any] = {x.__name__: x for x in (list, tuple, dict, set, frozenset, OrderedDict)}


class Sort(NamedTuple):
    """What a container is, apart from its rows. A `static` holds it as a plain tuple."""

    name: str  # of its class
    is_typed: bool = False  # its first row is the sample
    detail: Any = None  # a deque's `maxlen`, the name of a defaultdict's factory, or named keys


class Decoder:
    """`known` has the containers by address, so that one that is met twice is made once."""

    def __init__(self, builder: Callable[[Structure], Callable[[Items], Any]]) -> None:
        self.builder = builder  # of any other kind
        self.known: dict[int, Any] = {}

    def build(self, structure: Structure, items: Items) -> Any:
        if structure.kind == "column":
            return self.column(structure, dict(zip(structure.fields, items, strict=False)), items)
        if structure.kind != "container":
            return self.builder(structure)(items)
        address, size, rows, *maxlen = items
        sort = Sort(*structure.static)
        sort = sort._replace(detail=next(iter(maxlen), None)) if sort.name == "deque" else sort
        return self.container(sort, address, rows if type(rows) is list else islice(rows, size))

    def container(self, sort: Sort, address: int, rows: Iterable[Any]) -> Any:
        if address not in self.known:
            made = self.new(sort, rows)
            return self.known.setdefault(address, made) if address else made
        return self.known[address]

    def new(self, sort: Sort, rows: Any) -> Any:
        if sort.is_typed:
            sample, *rows = rows
            return typed_container(sort.name, rows, sample)
        if sort.detail == INFERRED:
            return typed_container(sort.name, rows, None)
        if sort.name == "deque":
            return deque(rows, None if type(sort.detail) is bool else sort.detail)
        if sort.name == "defaultdict":
            return defaultdict(FACTORIES[sort.detail], rows)
        if sort.name == "list" and type(rows) is list:
            return rows
        return Counter(dict(rows)) if sort.name == "Counter" else _PLAIN[sort.name](rows)

    def arrays(self, structure: Structure, table: Any) -> Iterable[Any]:
        raise NotImplementedError

    def column(self, structure: Structure, named: dict[str, Any], items: Items) -> Iterable[Any]:
        match structure.static:
            case "numbers", type:
                return items[0].tolist() if type.weak else list(items[0])
            case "records", kind, static:
                record = structure._replace(kind=kind, static=static)
                build = self.builder(record)
                if not items:
                    return repeat(build(()))
                rows = zip(*items, strict=False)
                return rows if build is tuple else map(build, rows)
            case "arrays", *_:
                return self.arrays(structure, items[0])
            case "text", is_bytes:
                return _texts(named, is_bytes)
            case ("one",):
                return list(items)
            case ("either",):
                columns = [iter(x) for name, x in named.items() if name.startswith("case")]
                return map(next, map(columns.__getitem__, items[0].tolist()))
            case ("cases",):
                return map(tuple.__getitem__, zip(*items[1:], strict=True), items[0].tolist())
            case "containers", sort:
                return self._containers(Sort(*sort), named)
        return []

    def _containers(self, sort: Sort, named: dict[str, Any]) -> list[Any]:
        rows, sizes = iter(named["rows"]), named["sizes"].tolist()
        if "addresses" in named:
            parts = (list(islice(rows, size + sort.is_typed)) for size in sizes)
            return list(map(partial(self.container, sort), named["addresses"].tolist(), parts))
        sample, made = list(islice(rows, int(sort.is_typed))), list[Any]()
        for row, (first, size) in enumerate(zip(named["firsts"].tolist(), sizes, strict=True)):
            made.append(
                made[first] if first < row else self.new(sort, [*sample, *islice(rows, size)])
            )
        return made


def typed_container(name: str, rows: Iterable[Any], sample: Any) -> Any:
    from kernelctl.boundary.numba_values import container_like

    return container_like(name, rows, sample)


def _texts(named: dict[str, Any], is_bytes: bool) -> Iterator[Any]:
    import numpy as np

    data: Any = np.asarray(named["codes"], np.uint8 if is_bytes else np.uint32).tobytes()
    whole = data if is_bytes else data.decode("utf-32-le", "surrogatepass")
    is_result = "sizes" in named
    ends = [0, *accumulate(named["sizes"].tolist())] if is_result else named["offsets"].tolist()
    return (whole[start:stop] for start, stop in pairwise(ends))


def refill(original: Any, rows: Iterable[Any], is_mapping: bool) -> None:
    """Give one of the caller's containers new contents."""
    if type(original) is list:
        original[:] = rows
        return
    rows = list(rows)
    original.clear()
    add = original.extend if hasattr(original, "extend") else original.update
    add(dict(rows) if is_mapping else rows)


def _python_numbers(items: Items) -> Any:
    return items[0].tolist()


def _numpy_numbers(items: Items) -> Any:
    return list(items[0])


def _tuples(columns: Items) -> Any:
    return zip(*columns, strict=False)


def _list(items: Items) -> Any:
    _, size, rows = items
    return rows if type(rows) is list else list(islice(rows, size))


class Decoded(Kind):
    """The kinds of result that hold containers, where no object is at two places."""

    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self._kinds = kinds

    def build(self, structure: Structure, items: Items) -> Any:
        return Decoder(self._builder).build(structure, items)

    def builder(self, structure: Structure) -> Callable[[Items], Any]:
        if structure.kind == "column" and structure.static[0] == "numbers":
            return _python_numbers if structure.static[1].weak else _numpy_numbers
        if structure.kind == "column" and structure.static[:2] == ("records", "tuple"):
            is_plain = structure.items and not (structure.fields or structure.host)
            return _tuples if is_plain else super().builder(structure)
        if structure.kind == "container" and structure.static == tuple(Sort("list")):
            return _list
        return super().builder(structure)

    def _builder(self, structure: Structure) -> Callable[[Items], Any]:
        return self._kinds[structure.kind].builder(structure)
