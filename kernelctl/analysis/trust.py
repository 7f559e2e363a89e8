"""Which pairs of accesses a `prange` is trusted to keep apart, as their indices come from data."""

from itertools import permutations

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.provenance import Provenance, Source
from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir.nodes import Expression, For, If, Load, Statement, Update, While
from kernelctl.ir.walk import array_expressions, variables_in, walk
from kernelctl.lazy import lazy_property


class Trust:
    """Reading an element and writing it back is no sign that other iterations leave it alone.

    It is how a histogram, a queue or a hash table is written, so it is never trusted.
    """

    def __init__(self, loop: For, provenance: Provenance, values: Values) -> None:
        self._loop = loop
        self._provenance = provenance
        self._values = values

    def sources(self, access: Access) -> set[Source]:
        array = access.array
        return self._provenance.sources(self._loop, *access.indices, array.offset, *array.strides)

    def covers(self, write: Access, other: Access) -> bool:
        ours, theirs = self.sources(write), self.sources(other)
        if ours & self._segment_ends and theirs & self._segment_ends:
            return True
        if isinstance(write, Update) or isinstance(other, Update):
            return False
        if isinstance(other, Load):
            return bool(set(map(_array_of, theirs)) - set(map(_array_of, ours)))
        return bool(ours or theirs)

    def key(self, pairs: list[tuple[Access, Access]]) -> Load | None:
        """The one `at[i]` that the untrusted indices come from, if the loop leaves `at` alone."""
        values, loop = self._values, self._loop
        accesses = (x for pair in pairs if not self.covers(*pair) for x in pair)
        sources = set[Source]().union(*map(self.sources, accesses))
        loads = [x for x in walk(loop.body) if isinstance(x, Load) and x in sources]
        if len(loads) != len(sources) or len(set(map(values.element, loads))) != 1:
            return None
        key, inside = loads[0], defined_in(loop)
        parts = (*array_expressions(key.array), *map(values.before_wrapping, key.indices))
        moving = [x for x in variables_in(parts) if x.name in inside]
        is_plain = moving == [loop.variable] and loop.variable in parts[-len(key.indices) :]
        is_kept = self._provenance.aliases.within(loop.body).is_read_only(key.array)
        return key if is_plain and is_kept and key.variable.type.is_integer else None

    @lazy_property
    def _segment_ends(self) -> set[Source]:
        """The loads of `start[i]` and `start[i + 1]`, if a loop runs between the two.

        Such segments, the rows of a sparse matrix among them, lie end to end.
        """
        places: set[object] = set()
        for inner in walk(self._loop.body):
            bounds = self._bounds(inner)
            loads = [
                x for x in self._provenance.sources(self._loop, *bounds) if isinstance(x, Load)
            ]
            for first, second in permutations(loads, 2):
                if self._place(first, 1) == self._place(second) and not self.sources(first):
                    places |= {self._place(first), self._place(second)}
        loads = [x for x in walk(self._loop.body) if isinstance(x, Load)]
        return {load for load in loads if places and self._place(load) in places}

    def _bounds(self, loop: Statement) -> tuple[Expression, ...]:
        """Those of a `for` loop, or what a `while` loop compares."""
        if isinstance(loop, For):
            return loop.start, loop.stop
        body = loop.body if isinstance(loop, While) else ()
        parts = tuple(x.condition for x in body if isinstance(x, If))[:1]
        while len(parts) == 1 and (operation := self._values.operation(parts[0])):
            parts = operation.operands
        return parts

    def _place(self, load: Load, ahead: int = 0) -> object:
        forms = [self._values.form(self._values.before_wrapping(x)) for x in load.indices]
        forms[-1:] = [form + ahead for form in forms[-1:]]
        return load.array, *((form.constant, frozenset(form.terms.items())) for form in forms)


def _array_of(source: Source) -> object:
    return source.array.base if isinstance(source, Load) else source
