"""Overflow checks that are made only if the whole of a value turns out to matter.

Machine arithmetic gets the low 64 bits of a Python integer right, however large it grows. So each
operation leaves its check unmade, and a use of the result asks for as many bits as it needs. A mask
needs few; an index or a comparison needs all, which switches on every check behind the value.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from kernelctl.errors import CompileError
from kernelctl.ir.build import TRUE
from kernelctl.ir.nodes import Body, Expression, If

if TYPE_CHECKING:
    from kernelctl.frontend.values import Scalar

WHOLE = 65  # any demand past the 64 bits that are always right


class Term(NamedTuple):
    """How a value was computed, from operands that no assignment can change."""

    operator: str
    operands: tuple[Scalar, ...]


@dataclass(slots=True, eq=False)
class Deferred:
    """The checks behind a value. In a draft, it stands for the statements of its own check."""

    # Each operand's checks, and how many more of that operand's bits than of this value's count.
    sources: list[tuple[Deferred, int]] = field(default_factory=list)
    checked: Body = ()
    unchecked: Body = ()  # what runs if the low bits are enough
    condition: Expression = TRUE  # under which this step does not overflow
    term: Term | None = None
    mark: int = 0  # above the number of each variable in `term` and `condition`
    unsigned: Scalar | None = None  # the same bits read as a u64, which is exact for longer
    refusal: CompileError | None = None
    guards: list[Expression] = field(default_factory=list)  # where it was lifted out of branches
    needed: int = 0

    def require(self, bits: int = WHOLE) -> None:
        pending = [(self, bits)]
        while pending:
            node, bits = pending.pop()
            if (bits := min(bits, WHOLE)) > node.needed:
                node.needed = bits
                pending += [(source, bits + more) for source, more in node.sources]

    def depend_on(self, sources: Iterable[Deferred]) -> None:
        """Add the values that reach a merge, which may already have been used."""
        for source in sources:
            self.sources.append((source, 0))
            source.require(self.needed)

    def statements(self) -> Body:
        if self.needed < WHOLE:
            return self.unchecked
        if self.refusal:
            raise self.refusal
        body = self.checked
        for guard in self.guards if body else ():
            body = (If(guard, body, (), body[0].span),)
        return body
