"""Which pointers may lead to the same memory."""

from copy import copy

from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.effects import arrays_written
from kernelctl.ir.nodes import Array, Assign, Body, Declare, Let, Load, Store, Update
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import variables_in, walk

Access = Load | Store | Update


def accesses_in(body: Body) -> list[Access]:
    """Those that the body itself makes. A Call may make others: see `ir.calls.with_footprints`."""
    return [statement for statement in walk(body) if isinstance(statement, Access)]


class Aliases:
    """Groups pointers so that two of different groups never share an element that is written.

    Outside the serial variant, two pointers that do share one are equal.
    """

    def __init__(
        self, body: Body, info: KernelInfo, identical: tuple[tuple[str, str], ...] = ()
    ) -> None:
        self._parents: dict[str, str] = {}
        arrays = {x.name: x.value for x in info.arguments if isinstance(x.value, Array)}
        bases = [array.base.name for array in arrays.values()]
        bases += [x.name for x in info.inputs if x.type == POINTER]  # in a function
        for first, second in info.aliased:
            self._join(first, second)
        for base in bases if info.specialisation.serial else ():
            self._join(bases[0], base)
        for first, second in identical:
            self._join(arrays[first].base.name, arrays[second].base.name)
        written: list[Array] = []
        for statement in walk(body):
            if not isinstance(statement, (Let, Declare, Assign)):
                written += arrays_written(statement)
            elif statement.variable.type == POINTER and statement.value:
                for source in variables_in([statement.value]):
                    if source.type == POINTER:
                        self._join(statement.variable.name, source.name)
        self._written = set(map(self.group, written))

    def root(self, name: str) -> str:
        while name in self._parents:
            name = self._parents[name]
        return name

    def _join(self, first: str, second: str) -> None:
        first, second = self.root(first), self.root(second)
        if first != second:
            self._parents[first] = second

    def group(self, array: Array) -> str:
        return self.root(array.base.name)

    def may_share(self, first: Array, second: Array) -> bool:
        return self.group(first) == self.group(second)

    def within(self, body: Body) -> "Aliases":
        """The same groups, in which only what `body` writes counts as written."""
        local = copy(self)
        local._written = {self.group(array) for x in walk(body) for array in arrays_written(x)}
        return local

    def is_read_only(self, array: Array) -> bool:
        return self.group(array) not in self._written
