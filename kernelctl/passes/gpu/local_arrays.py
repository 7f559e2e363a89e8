"""Places for the arrays that a kernel makes inside a launch, since a device cannot allocate.

A small one of constant size goes to shared memory or to the thread's own. Any other gets a slot in
scratch memory, whose size the host works out before the launch.
"""

from math import prod

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.values import Values
from kernelctl.errors import CompileError
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import ONE, ZERO, add, apply, bitcast, cast, integer, multiply, select
from kernelctl.ir.nodes import (
    Allocate,
    Assign,
    Body,
    Constant,
    Declare,
    Expression,
    For,
    Let,
    Statement,
    Update,
    Variable,
    While,
)
from kernelctl.ir.types import F64, POINTER, U8, U64
from kernelctl.ir.walk import bodies, defines, reads, splice, variables_in, walk, with_bodies
from kernelctl.passes.gpu.arithmetic import advance, flat_array
from kernelctl.passes.gpu.launches import Launcher

_MODEST_EXTENT = 1 << 16
_HUGE = float(1 << 62)


def greatest(extent: Expression, inside: set[str], values: Values) -> Expression | None:
    """A bound on `extent` in variables that are not `inside`."""
    form = _bound(values.exact(extent), inside, values)
    return None if form is None else apply("max", values.expression(form), 0)


def _bound(form: Affine, inside: set[str], values: Values) -> Affine | None:
    varying = [name for name in form.terms if name in inside]
    if not varying:
        return form
    name = max(varying, key=values.order.__getitem__)
    upper, definition = form.terms[name] > 0, values.definitions[name]
    operation = values.operation(values.variables[name])
    if isinstance(definition, For):
        edge = values.exact(definition.stop) - 1 if upper else values.exact(definition.start)
        return _bound(form.replace(name, edge), inside, values)
    is_choice = operation and operation.operator in ("min", "max", "select")
    choices = operation.operands[-2:] if operation and is_choice else _merged(name, inside, values)
    if choices and not is_choice and (rest := form.replace(name, Affine(0))).terms:
        # Apart, since the value may come from another iteration than the other terms.
        own, other = _bound(form - rest, inside, values), _bound(rest, inside, values)
        return None if own is None or other is None else own + other
    sides = (form.replace(name, values.exact(x)) for x in choices)
    found = [x for side in sides if (x := _bound(side, inside, values))]
    if found and operation and operation.operator == ("min" if upper else "max"):
        return found[0]
    terms = sorted({term for x in found for term in x.terms})
    is_positive = all(values.interval(Affine.atom(term))[0] >= 0 for term in terms)
    if found and len(found) == len(choices) and is_positive:
        most = {term: max(x.coefficient(term) for x in found) for term in terms}
        constant = max(x.constant for x in found)
        return Affine(constant, {x: factor for x, factor in most.items() if factor})
    end = values.interval(Affine.atom(name))[upper]
    return (
        _bound(form.replace(name, Affine(end)), inside, values)
        if abs(end) <= _MODEST_EXTENT
        else None
    )


def _merged(name: str, inside: set[str], values: Values) -> list[Expression]:
    """The values that branches give a variable, if all are defined before it is read."""
    reading = values.definitions[name]
    source = reading.value if isinstance(reading, Let) else None
    if not (isinstance(source, Variable) and source.mutable and source.name in inside):
        return []
    declaration, changes = values.definitions[source.name], values.changes.get(source.name, [])
    if not isinstance(declaration, Declare) or any(type(x) is not Assign for x in changes):
        return []
    given = [x.value for x in (declaration, *changes) if x.value]
    order = values.order
    return (
        [] if any(x.mutable or order[x.name] >= order[name] for x in variables_in(given)) else given
    )


class LocalArrays:
    """Decides for every Allocate of `body`. Those in `of_workgroup` are made once a workgroup."""

    def __init__(
        self,
        body: Body,
        inside: set[str],
        launcher: Launcher,
        of_workgroup: frozenset[Statement] = frozenset(),
        threads: Expression | None = None,
    ) -> None:
        """`threads` is a bound on the numbers, across the launch, of those that have work."""
        self._launcher, self._inside, self._threads = launcher, inside, threads
        self._of_workgroup = of_workgroup
        self._private_bytes = 0
        self._replacements: dict[Statement, Body] = {}
        self._needs_address = _pointers_with_addresses(body, launcher)
        self._survey(body, [], [])

    def replace(self, body: Body) -> Body:
        if not self._replacements:
            return body

        def change(statement: Statement) -> Body:
            found = self._replacements.get(statement)
            return (with_bodies(statement, self.replace),) if found is None else found

        return splice(body, change)

    def _survey(self, body: Body, older: list[Variable], newer: list[Variable]) -> None:
        """`older` pointers were defined outside the innermost loop, and `newer` ones in it."""
        newer = list(newer)
        for statement in body:
            if isinstance(statement, Allocate):
                self._replacements[statement] = self._place(statement, older, newer)
            elif isinstance(statement, Let | Declare) and statement.variable.type == POINTER:
                newer.append(statement.variable)
            for inner in bodies(statement):
                if isinstance(statement, For | While):
                    self._survey(inner, [*older, *newer], [])
                else:
                    self._survey(inner, older, newer)

    def _place(self, made: Allocate, older: list[Variable], newer: list[Variable]) -> Body:
        launcher, variable, span = self._launcher, made.variable, made.span
        common, remark = made in self._of_workgroup, launcher.mapper.context.remark
        known = [x.value for x in made.shape if isinstance(x, Constant)]
        if len(known) == len(made.shape) and variable.name not in self._needs_address:
            count = max(prod(known), 1)
            size = count * made.element.size
            if common and size + 16 <= launcher.spare_bytes:
                remark("memory", span, f"a local array takes {size} bytes of shared memory")
                return (Let(variable, launcher.shared(made.element, count).base, span),)
            if not common and self._private_bytes + size <= launcher.tuning.private_bytes:
                self._private_bytes += size
                return (made,)
        remark("memory", span, "a local array lies in device memory, set aside before the launch")
        aliases = launcher.mapper.aliases

        def may_hold(pointer: Variable) -> bool:
            return aliases.may_share(flat_array(pointer, U8), flat_array(variable, U8))

        # An earlier iteration's array lives on while a variable from outside the loop holds it.
        carried = any(x.mutable and may_hold(x) for x in older)
        holders = [x for x in (*older, *newer) if may_hold(x)] if carried else []
        return self._in_scratch(made, holders, common)

    def _in_scratch(self, made: Allocate, holders: list[Variable], common: bool) -> Body:
        launcher, span = self._launcher, made.span
        size: Expression = integer(made.element.size)
        rough: Expression = cast(F64, size)
        for extent in made.shape:
            bound = greatest(extent, self._inside, launcher.mapper.values)
            if bound is None:
                raise CompileError(
                    "on a GPU, the size of an array made inside a prange needs a bound that is "
                    "known before the loop",
                    span,
                    "give it the largest size that it can need, and use a slice of it",
                )
            size, rough = multiply(size, bound), apply("multiply", rough, cast(F64, bound))
        size = select(
            apply("less", rough, _HUGE), apply("and", add(size, 16), -16), integer(1 << 62)
        )
        copies, per_group = len(holders) + 1, 1 if common else launcher.workgroup
        share = integer(launcher.tuning.scratch_bytes // (copies * per_group))
        launcher.limit(apply("max", apply("floor_divide", share, size), ONE))
        slots = multiply(launcher.groups, per_group)
        if self._threads and not common:
            slots = apply("min", slots, self._threads)
        scratch = launcher.names.variable(POINTER, "scratch")
        launcher.before.append(
            Allocate(scratch, U8, (multiply(slots, copies), size), made.site, span)
        )
        slot = add(multiply(launcher.group, per_group), ZERO if common else launcher.thread)
        places = [
            advance(scratch, multiply(add(multiply(slot, copies), x), size)) for x in range(copies)
        ]
        chosen = places[0]
        for place in places[1:]:
            held = [apply("equal", bitcast(U64, x), bitcast(U64, place)) for x in holders]
            taken = held[0]
            for other in held[1:]:
                taken = apply("or", taken, other)
            chosen = select(taken, chosen, place)
        return (Let(made.variable, chosen, span),)


def _pointers_with_addresses(body: Body, launcher: Launcher) -> set[str]:
    """Those used as more than the base of a plain access, or of one that the device has."""
    found = set()
    elements = {x.variable: x.element for x in walk(body) if isinstance(x, Allocate)}
    for statement in walk(body):
        array = statement.array if isinstance(statement, Access) else None
        if array and elements.get(array.base, array.element) != array.element:
            found.add(array.base.name)  # a view as another type
        elif isinstance(statement, Update):
            element = statement.array.element
            native = (statement.operator, element) in launcher.capabilities.atomics
            if not native or statement.value.type != element:
                found.add(statement.array.base.name)
        elif not isinstance(statement, Access):
            found.update(x.name for x in reads(statement) if x.type == POINTER)
    return found


def escapes(loop: For | While) -> bool:
    """Whether an array made in the loop may outlive it."""
    inside = {x.name for statement in walk(loop.body) for x in defines(statement)}
    made = {x.variable.name for x in walk(loop.body) if isinstance(x, Allocate)}
    count = -1
    while count != len(made):
        count = len(made)
        for statement in walk(loop.body):
            if isinstance(statement, Access) or not any(x.name in made for x in reads(statement)):
                continue
            if not isinstance(statement, Let | Declare | Assign):
                return True
            made.add(statement.variable.name)
    return not made <= inside
