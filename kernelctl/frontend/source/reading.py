"""Reading the running program for a snapshot: a guard for each value, and what to compile in.

A value starts as a constant, which gives the best code. One that is seen to change becomes a hidden
argument, so that the next change needs no compilation.
"""

from collections.abc import Collection
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple

from kernelctl.boundary.arrays import layout_of
from kernelctl.boundary.generators import ADDRESS_OF
from kernelctl.frontend.limits import MAX_TABLE_BYTES
from kernelctl.frontend.source.guards import (
    FETCHERS,
    ArrayLike,
    Equal,
    Fetch,
    Guard,
    Guards,
    Hidden,
    OfType,
    Path,
    Same,
    Test,
    Values,
    Within,
    bits_of,
    hidden_name,
)
from kernelctl.frontend.source.symbols import resolve_lazy_import
from kernelctl.ir.affine import Affine
from kernelctl.ir.signature import ArrayType, Layout, ScalarType, ValueType
from kernelctl.ir.types import BY_NUMPY_NAME, BY_PYTHON_TYPE, I64, limits

# A call compares an array of up to this size with its compiled copy in a few tens of nanoseconds.
_MOST_COMPARED_BYTES = 2048
_CHANGES_TO_HIDE = 2  # one change is an edit, and a second a habit
_MOST_WATCHED_ITEMS = 32  # of a tuple whose items are guarded one by one


def _state_of(array: Any) -> Any:
    return id(array), array.tobytes()


class History:
    """What one kernel's snapshots have found out about the values that it reads."""

    def __init__(self) -> None:
        self.constant: set[Path] = set()  # numbers that the kernel needs at compile time
        self.in_place: set[Path] = set()  # arrays that a call writes through an argument
        self._seen: dict[Path, tuple[Any, int]] = {}

    def changes(self, path: Path, state: Any) -> int:
        """Note today's state, and give how often it has differed from the one before."""
        before, count = self._seen.get(path, (state, 0))
        self._seen[path] = state, (count := count + (before != state))
        return count


class Read(NamedTuple):
    guard: Guard
    value: Any

    def expect(self, test: Test) -> None:
        """A number or a tuple that is also read for its attributes keeps its own test."""
        if type(self.guard.test) is OfType and self.guard.test.length is None:
            self.guard.test = test


class Reader:
    """Without a `history`, all is fixed at today's value but what `hide` and `in_place` say."""

    def __init__(
        self, history: History | None = None, hide: Collection[Path] = (), in_place: bool = False
    ) -> None:
        self._history, self._hide, self._in_place = history, hide, in_place
        self.changing: set[Path] = set()
        self._reads: dict[Any, Read] = {}
        self._paths: dict[Path, int] = {}
        self._symbols: dict[Guard, Any] = {}
        self._hidden: dict[str, Hidden] = {}
        self.containers: dict[Guard, Any] = {}  # what watches each; see containers.py

    def read(self, owner: Any, fetch: Fetch, key: Any, path: Path) -> Read:
        """`owner` is a fixed object or an earlier guard. The value is guarded by its type alone."""
        if (id(owner), fetch, key) not in self._reads:
            source = self._reads[owner].value if type(owner) is Guard else owner
            value = FETCHERS[fetch](source, key)
            # Two closures of one function have the same names, and are told apart by their order.
            self._paths[path] = twins = self._paths.get(path, -1) + 1
            path = (twins, *path) if twins else path
            guard = Guard(owner, fetch, key, path, OfType(type(value)))
            self._reads[id(owner), fetch, key] = self._reads[guard] = Read(guard, value)
        return self._reads[id(owner), fetch, key]

    def same(self, owner: Any, fetch: Fetch, key: Any = None) -> Any:
        """A value that is guarded by its identity."""
        found = self.read(owner, fetch, key, ())
        found.expect(Same(found.value))
        return found.value

    def fixed(self, value: Any, path: Path) -> Read:
        """A value that only a guarded one leads to."""
        return self.read(value, Fetch.ITSELF, None, path)

    def member(self, owner: Read, name: str) -> Read:
        path, value = (*owner.guard.path, name), owner.value
        if type(value) is ModuleType and name in vars(value):  # quicker than an attribute
            resolve_lazy_import(vars(value), name)
            return self.read(vars(value), Fetch.KEY, name, path)
        is_fixed = type(owner.guard.test) is Same or owner.guard.fetch is Fetch.ITSELF
        return self.read(value if is_fixed else owner.guard, Fetch.ATTRIBUTE, name, path)

    def items(self, found: Read) -> list[Read]:
        """Of a tuple. Once it has been replaced, its items are followed one by one."""
        items, path = found.value, found.guard.path
        places = [(*path, index) for index in range(len(items))]
        if found.guard not in self._symbols:
            replaced = self._history and self._history.changes(path, id(items))
            wanted = replaced or any(x[: len(path)] == path for x in self._hide)
            can_change = found.guard.fetch is not Fetch.ITSELF
            self._symbols[found.guard] = wanted and can_change and len(items) <= _MOST_WATCHED_ITEMS
        if not self._symbols[found.guard]:
            found.guard.test = Same(items)
            return [self.fixed(item, place) for item, place in zip(items, places, strict=True)]
        found.guard.test = OfType(type(items), len(items))
        return [self.read(found.guard, Fetch.ITEM, place[-1], place) for place in places]

    def number(self, found: Read) -> Any:
        """The symbol of a Python or NumPy number."""
        if found.guard not in self._symbols:
            self._symbols[found.guard] = self._number(found)
        return self._symbols[found.guard]

    def _number(self, found: Read) -> Any:
        guard, value = found
        kind = type(value)
        element = BY_PYTHON_TYPE.get(kind) or BY_NUMPY_NAME[value.dtype.name]
        whole = Within(*limits(I64))
        can_pass = guard.fetch is not Fetch.ITSELF and (kind is not int or whole.passes(value))
        if can_pass and self._hides(guard.path, bits_of(value)):
            guard.test = whole if kind is int else OfType(kind)
            return self._hidden_as(guard, ScalarType(element, weak=kind in BY_PYTHON_TYPE))
        guard.test = Equal(value)
        return value

    def _hides(self, path: Path, state: Any) -> bool:
        if self._history is None:
            hides = path in self._hide
        else:
            changes = self._history.changes(path, state)
            hides = changes >= _CHANGES_TO_HIDE and path not in self._history.constant
        self.changing.update([path] * hides)
        return hides

    def text(self, found: Read) -> str:
        found.guard.test = Equal(found.value)
        return found.value

    def generator(self, found: Read, engine: str) -> Hidden:
        """Each call passes its address. A fixed kernel goes on drawing from today's object."""
        if found.guard not in self._symbols:
            is_fixed = self._history is None or found.guard.fetch is Fetch.ITSELF
            owner = found.value if is_fixed else found.guard
            guard = self.read(owner, Fetch.CALL, ADDRESS_OF[engine], found.guard.path).guard
            guard.test = Within(*limits(I64))
            hidden = self._hidden_as(guard, ScalarType(I64, weak=True))
            self._symbols[found.guard] = self._hidden[hidden.name] = replace(hidden, engine=engine)
        return self._symbols[found.guard]

    def form(self, found: Read) -> ArrayLike:
        """Guard an array by all but its elements."""
        array = found.value
        found.guard.test = form = ArrayLike(type(array), array.dtype, array.shape, layout_of(array))
        return form

    def array(self, found: Read) -> Any:
        """The symbol of an array of a dtype that kernels have."""
        if found.guard not in self._symbols:
            self._symbols[found.guard] = self._array(found)
        return self._symbols[found.guard]

    def _array(self, found: Read) -> Any:
        import numpy

        guard, array = found
        element, path = BY_NUMPY_NAME[array.dtype.name], guard.path
        form = self.form(found)
        if not array.ndim and self._hides(path, _state_of(array)):
            return self._hidden_as(guard, ScalarType(element))
        if array.ndim and array.dtype.isnative and self._reads_in_place(found):
            if self._hides((*path, "shape"), array.shape):
                guard.test = form = form._replace(shape=(None,) * array.ndim)
            extents = tuple(None if size is None else Affine(size) for size in form.shape)
            return self._hidden_as(guard, ArrayType(element, extents), form.layout)
        if array.nbytes > MAX_TABLE_BYTES:
            return self._copy_beside_code(array, path)
        copy = numpy.array(array, dtype=array.dtype.name, order="K")
        copy.flags.writeable = False
        guard.test = Same(array)
        table = Guard(array, Fetch.ITSELF, None, path, form._replace(contents=array.tobytes()))
        self._reads[table] = Read(table, array)
        return copy if copy.ndim else copy[()]

    def _reads_in_place(self, found: Read) -> bool:
        guard, array = found
        if self._history is None:
            return self._in_place
        if array.nbytes > _MOST_COMPARED_BYTES or layout_of(array) is not Layout.CONTIGUOUS:
            return True
        changes = self._history.changes(guard.path, _state_of(array))
        return changes >= _CHANGES_TO_HIDE or guard.path in self._history.in_place

    def _copy_beside_code(self, array: Any, path: Path) -> Hidden:
        """For an array that is to be fixed, and is too large to compile in."""
        import numpy

        distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        copy = numpy.broadcast_to(numpy.array(distinct, order="K"), array.shape)
        found = self.fixed(copy, path)
        declared = ArrayType(BY_NUMPY_NAME[copy.dtype.name], tuple(map(Affine, copy.shape)))
        return self._hidden_as(found.guard, declared, self.form(found).layout)

    def _hidden_as(
        self, guard: Guard, type: ValueType, layout: Layout = Layout.CONTIGUOUS
    ) -> Hidden:
        variable = next(x for x in reversed(guard.path) if isinstance(x, str))
        variable = variable if variable.isidentifier() else "value"
        names = (hidden_name(variable, number) for number in range(len(self._hidden) + 1))
        name = next(name for name in names if name not in self._hidden)
        self._hidden[name] = hidden = Hidden(name, type, layout, guard)
        return hidden

    def adopt(self, hidden: Collection[Hidden]) -> bool:
        """Take on the arrays of a kernel that is already fixed, unless their names are taken."""
        if any(self._hidden.get(x.name, x) is not x for x in hidden):
            return False
        for each in hidden:
            self._hidden[each.name] = each
            self._reads[each.guard] = Read(each.guard, each.guard.value())
        return True

    def finish(self) -> tuple[Guards, Values]:
        """The guards that can fail or that give a hidden argument, and the value that each saw."""
        hidden = self._hidden.values()
        values = dict(self._reads.values())
        if self._history is None:
            copies = (x.guard for x in hidden if x.guard.fetch is Fetch.ITSELF or x.engine)
            return Guards(copies, hidden), values
        kept = (x for x in values if x.fetch is not Fetch.ITSELF or type(x.test) is ArrayLike)
        return Guards(kept, hidden), values
