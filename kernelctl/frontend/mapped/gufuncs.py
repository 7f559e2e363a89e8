"""Applies a ufunc to the core dimensions of its operands, in a `prange` over all their others.

    y = matvec(a, x)                  y = np.empty((k, m))
    "(m,n),(n)->(m)"            =>    for i in prange(k):
    a: (k, m, n) and x: (n,)              function(a[i], x, y[i])

An element-wise ufunc with `where=` or several outputs is the case with no core dimensions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import elementwise, stores
from kernelctl.frontend.arrays.arguments import constant_integer, flag, operand_of
from kernelctl.frontend.arrays.nests import Operand, Positions, StatementLoops, emit_versions
from kernelctl.frontend.arrays.overlap import share_memory
from kernelctl.frontend.arrays.pending import copy_of, require_rank, scratch, shape_of
from kernelctl.frontend.arrays.shapes import Shape, broadcast, require, same_extent
from kernelctl.frontend.arrays.views import with_axes
from kernelctl.frontend.mapped.mapping import pranges
from kernelctl.frontend.mapped.ufunc_loops import UfuncCall, type_of
from kernelctl.frontend.scalars.numbers import cast, joined, promote, truth
from kernelctl.frontend.values import NEW_AXIS, NONE, Scalar, Tuple, Value, View
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ONE, ZERO
from kernelctl.ir.nodes import Body, Expression, If, Let, Operation, Store, Update
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import F64, Type
from kernelctl.ir.walk import walk
from kernelctl.language.mapped import Core, OperandShapeError


class CoreLoops:
    """One call. Each operand is held as a view whose core axes come last."""

    def __init__(self, call: UfuncCall, axis: Value, axes: Value, keepdims: Value) -> None:
        self.call, self.context, self.ufunc = call, call.context, call.ufunc
        self.sizes: dict[str | int, Expression] = {}
        inputs, outputs = self.ufunc.inputs, self.ufunc.outputs
        self.kept = 0  # the axes of extent 1 that `keepdims` leaves in each output
        if flag(self.context, keepdims, "keepdims"):
            if any(outputs) or len(set(map(len, inputs))) > 1:
                raise self._error("takes no keepdims, which needs like inputs and outputs ()")
            self.kept = len(inputs[0])
        self.cores: list[Core] = [*inputs, *((1,) * self.kept or core for core in outputs)]
        self.axes = self._core_axes(axis, axes)

    def _error(self, problem: str) -> OperandShapeError:
        hint = self.ufunc.layout and f"its layout is {self.ufunc.layout}"
        return OperandShapeError(f"{self.call.name!r} {problem}", self.context.span, hint)

    def _core_axes(self, axis: Value, axes: Value) -> list[list[int]]:
        """For each operand, where its core dimensions lie."""
        found = [list(range(-len(core), 0)) for core in self.cores]
        given: Sequence[Value] = ()
        if axis != NONE:
            shared = {core for core in (*self.ufunc.inputs, *self.ufunc.outputs) if core}
            if axes != NONE or [len(core) for core in shared] != [1]:
                raise self._error("takes no axis, which needs just one core dimension and no axes")
            given = [Tuple((axis,) * len(core)) for core in self.cores]
        elif axes != NONE:
            given = axes.items if isinstance(axes, Tuple) else ()
            least = len(self.cores if any(self.ufunc.outputs) else self.ufunc.inputs)
            if len(given) not in (least, len(self.cores)):
                raise self._error("needs an entry of axes for each operand")
        for k, entry in enumerate(given):
            items = entry.items if isinstance(entry, Tuple) else (entry,)
            found[k] = [constant_integer(self.context, item, "an axis") for item in items]
        return found

    def _order(self, number: int, rank: int) -> list[int]:
        """An operand's axes, with those of its core last."""
        count, axes = len(self.cores[number]), self.axes[number]
        if rank < count:
            raise self._error(f"needs {count} axes in operand {number + 1}, which has {rank}")
        core = [axis % rank for axis in axes if -rank <= axis < rank]
        if not len(set(core)) == len(axes) == count:
            raise self._error(f"cannot take the axes {axes} of operand {number + 1}")
        return [*(axis for axis in range(rank) if axis not in core), *core]

    def _arranged(self, number: int, operand: Scalar | View) -> Any:
        order = self._order(number, len(shape_of(operand)))
        if isinstance(operand, Scalar):
            return operand
        view = with_axes(operand, [operand.axes[axis] for axis in order])
        core = self.cores[number]
        for name, extent in zip(core, view.shape[len(order) - len(core) :], strict=True):
            size = build.integer(name) if type(name) is int else self.sizes.setdefault(name, extent)
            message = f"operand {number + 1} has {{0}} for the core dimension {name}, not {{1}}"
            self.context.check(same_extent(extent, size), "value", message, extent, size)
        return view

    def _outer(self, number: int, operand: Operand) -> Shape:
        shape = shape_of(operand)
        return shape[: len(shape) - len(self.cores[number])]

    def _ready(self, operand: Operand, element: Type | None, outs: Sequence[View]) -> Scalar | View:
        """An input in memory that no output overwrites, unless the two are the same view."""
        context = self.context
        if isinstance(operand, Scalar):
            return context.as_scalar(context.fixed(operand))
        if element and operand.element != element:
            operand = elementwise.converted(context, operand, element)
        view = scratch(context, operand)  # type: ignore[arg-type]
        for out in outs:
            is_same = (out.root, out.start, out.axes) == (view.root, view.start, view.axes)
            if not is_same and share_memory(context, out, view) != FALSE:
                return copy_of(context, view)
        return view

    def lower(
        self, operands: Sequence[Operand], outs: Sequence[View | None], where: Value
    ) -> Value:
        context, call, count = self.context, self.call, len(operands)
        given = [out for out in outs if out]
        whole = [call.inputs[k].element if self.cores[k] else None for k in range(count)]
        ready = [self._ready(*pair, given) for pair in zip(operands, whole, strict=True)]
        inputs = [self._arranged(*pair) for pair in enumerate(ready)]
        targets = [out and self._arranged(k, out) for k, out in enumerate(outs, count)]
        mask = None if where == NONE else self._ready(operand_of(context, where), None, given)
        if mask:
            call.require_cast(type_of(mask), build.TRUE.type, "the mask", "safe")
        shapes = [self._outer(k, x) for k, x in enumerate([*inputs, *targets]) if x]
        shape = reduce(partial(broadcast, context), [*shapes, shape_of(mask) if mask else ()])
        for k, target in enumerate(targets, count):
            self._require_room(k, target, shape)
        shape = next((self._outer(k, x) for k, x in enumerate(targets, count) if x), shape)
        self._settle_outputs(inputs, targets)
        results, filled = [], []
        for k, (out, target) in enumerate(zip(outs, targets, strict=True)):
            element: Any = call.outputs[k]
            if out and target:
                call.require_cast(ScalarType(element), out.element, "an output")
                if self.ufunc.fills_outputs and element != out.element:
                    target = copy_of(context, elementwise.converted(context, target, element))  # type: ignore[arg-type]
            else:
                out, target = self._allocate(count + k, shape, element, clear=bool(mask))
            results.append(out)
            filled.append(target)

        def emit(nest: StatementLoops) -> None:
            with pranges(context, shape, cold=nest.cold) as at:
                test = truth(nest.read(mask, at)) if mask else None
                with context.into([]) as body:
                    self._apply(nest, at, inputs, filled)
                context.emit(If(test, body, (), context.span) if test else body)

        emit_versions(context, emit)
        for target, written in zip(targets, filled, strict=True):
            if target and written is not target:
                stores.assign(context, target, written)
        values = [arrays.read(context, result) for result in results]
        return values[0] if len(values) == 1 else Tuple(tuple(values))

    def _require_room(self, number: int, target: View | None, shape: Shape) -> None:
        """An output is never broadcast, and a new one needs every extent from some operand."""
        if target is None:
            for name in (x for x in self.cores[number] if type(x) is str and x not in self.sizes):
                raise self._error(f"needs its output passed in, since no input has {name}")
            return
        own = self._outer(number, target)
        if len(own) < len(shape):
            raise self._error(f"needs an output with {len(shape) - len(own)} more axes")
        message = "an output with the shape {} cannot take the broadcast shape {}"
        require(self.context, [*map(same_extent, own, shape)], message, own, shape)

    def _core_shape(self, number: int) -> list[Expression]:
        return [self.sizes.get(x) or build.integer(int(x)) for x in self.cores[number]]

    def _allocate(self, number: int, shape: Shape, element: Type, clear: bool) -> tuple[View, View]:
        """A new output, and the same with its core axes last. One of no axes is an element."""
        context, extents = self.context, [*shape, *self._core_shape(number)]
        order = self._order(number, len(extents))
        require_rank(context, len(order) or 1)
        placed = [extents[order.index(axis)] for axis in range(len(order))]
        result = arrays.allocate(context, element, placed or [ONE])
        if clear:
            arrays.fill(context, result, lambda _: Scalar(build.constant(element, 0)))
        result = result if order else result.at(ZERO)
        return result, with_axes(result, [result.axes[axis] for axis in order])

    def _part(self, nest: StatementLoops, at: Positions, number: int, operand: Any) -> Any:
        """The core of an operand at one position of the loops."""
        if isinstance(operand, Scalar):
            return operand
        indices = [index for index, _ in nest.fit(self._outer(number, operand), at)]
        return arrays.element_of(operand, indices)

    def _arguments(self, parts: Sequence[Scalar | View]) -> Iterator[Value]:
        context = self.context
        for k, part in enumerate(parts):
            value = arrays.read(context, part) if isinstance(part, View) else part
            if isinstance(value, Scalar):
                value = self.call.as_input(k, value)
            if k in self.ufunc.boxed:
                box = arrays.allocate(context, value.element, [ONE])
                arrays.write(context, box.at(ZERO), value)
                value = box
            yield value

    def _apply(self, nest: StatementLoops, at: Positions, inputs: list, targets: list) -> None:
        context, call, count = self.context, self.call, len(inputs)
        parts = [self._part(nest, at, *pair) for pair in enumerate([*inputs, *targets])]
        outputs = [arrays.element_of(x, [ZERO] * self.kept) for x in parts[count:]]
        arguments = list(self._arguments(parts[:count]))
        if self.ufunc.fills_outputs or not outputs:
            boxes = [x if x.axes else replace(x, axes=(NEW_AXIS,)) for x in outputs]
            call.call([*arguments, *boxes], in_loop=False)
            return
        results = call.results(call.call(arguments, in_loop=False), len(outputs))
        for output, result, element in zip(outputs, results, call.outputs, strict=True):
            if output.axes:
                stores.assign(context, output, result)
            else:
                number = call.as_output(result, element)
                arrays.write(context, output, Scalar(cast(number, output.element)))

    def _settle_outputs(self, inputs: list, targets: list) -> None:
        """Find the types that no signature gives, by lowering the function for a first core."""
        call, context = self.call, self.context
        known = list(call.outputs)
        if self.ufunc.fills_outputs:
            known = [x or (y and y.element) for x, y in zip(known, targets, strict=True)]
        if not all(known):
            nest = StatementLoops(context, cold=False)
            parts = [self._part(nest, (), *pair) for pair in enumerate(inputs)]
            infer = self._stored_types if self.ufunc.fills_outputs else self._returned_types
            known = [x or y for x, y in zip(known, infer(parts, known), strict=True)]
        call.settle(known)  # type: ignore[arg-type]

    def _returned_types(self, parts: list, known: list[Type | None]) -> list[Type]:
        call = self.call

        def lower() -> list[Type]:
            results = call.results(call.call(list(self._arguments(parts))), len(known))
            return [(x if isinstance(x, View) else call.as_output(x)).element for x in results]

        return call.try_out(lower)[0]

    def _stored_types(self, parts: list, known: list[Type | None]) -> list[Type]:
        """The inputs' common type, widened where the function stores what that would not hold."""
        call, context = self.call, self.context
        types = [x or promote(context, call.inputs).element for x in known]

        def lower() -> list[View]:
            shapes = (self._core_shape(k) for k in range(len(parts), len(self.cores)))
            shapes = (shape if not self.kept and shape else [ONE] for shape in shapes)
            outputs = [*map(partial(arrays.allocate, context), types, shapes)]
            call.call([*self._arguments(parts), *outputs])
            return outputs

        while True:
            outputs, body = call.try_out(lower)
            wider = [x or _widened(y, body) for x, y in zip(known, outputs, strict=True)]
            if wider == types:
                return types
            types = wider


def _widened(output: View, body: Body) -> Type:
    """A float keeps its precision, as it does in NumPy's own gufuncs."""
    element = output.element
    values: dict[Any, Any] = {x.variable: x.value for x in walk(body) if isinstance(x, Let)}
    for write in walk(body) if not element.is_inexact else ():
        if isinstance(write, Store | Update) and write.array.base == output.root.base:
            value = values.get(write.value, write.value)
            if isinstance(value, Operation) and value.operator in ("cast", "truncate"):
                value = value.operands[0]
            both = joined(ScalarType(element), ScalarType(value.type))
            element = both.element if both else F64
    return element
