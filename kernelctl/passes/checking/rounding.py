"""Round each float operation at random, about as far as a correct build may move it.

This is Monte Carlo arithmetic: an output's spread over several seeds measures how much rounding
matters to that very element. An exact operation stays exact, so `x - x` is still 0.

The noise is a hash of the seed and the operation's values. The front end may write one expression
in both a check and the access that it guards, and the two have to agree.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

from kernelctl.errors import Span
from kernelctl.ir import nodes
from kernelctl.ir.build import apply, cast, conjunction, constant, select
from kernelctl.ir.calls import link
from kernelctl.ir.definition import Argument, KernelDefinition
from kernelctl.ir.nodes import Body, Expression, For, Operation, Statement, Variable
from kernelctl.ir.operators import LIBRARY_FLOAT
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, F32, I32, U64, Type
from kernelctl.ir.walk import expressions, names_for, splice, walk, with_bodies, with_expressions
from kernelctl.transforms.widen_floats import widen_floats

_SUMS = ("add", "subtract")
_ARITHMETIC = (*_SUMS, "multiply", "divide", "sqrt")
_EXACT = "ulp frexp_mantissa frexp_exponent fmod remainder nextafter ldexp fma"
_APPROXIMATE = {*LIBRARY_FLOAT, "power"} - {*_EXACT.split()}
# The half-width of an approximate function's noise, in ULP. A bound is thrice the whole width, so
# these cover the 3 ULP that the language promises, and the 8 under `fast_math`.
_ULPS, _FAST_ULPS = 2, 4
_GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, as in Fibonacci hashing


def rounds(definition: KernelDefinition) -> bool:
    """Whether any float operation may be inexact."""
    return not _float_operators(definition.code).isdisjoint({*_ARITHMETIC, *_APPROXIMATE})


def is_reproducible(definition: KernelDefinition) -> bool:
    """Whether the language fixes every bit, with no function, `fast_math` or order left open."""
    if definition.settings.fast_math or _float_operators(definition.code) & _APPROXIMATE:
        return False
    loops = (x for x in walk(definition.code) if isinstance(x, For) and x.parallel)
    return not any(map(_is_float_step, walk(loops)))


def perturb_rounding(definition: KernelDefinition) -> KernelDefinition:
    """The kernel with a last argument, a u64 seed. It has to run in source order.

    A seed and its complement push each regrouped sum in opposite directions.
    """
    perturber, info = _Perturber(definition), definition.info
    seed = Argument(perturber.seed.name, ScalarType(U64), "read", perturber.seed)
    start = nodes.Declare(perturber.steps, perturber.seed, definition.span)
    widened = definition.rewritten(widen_floats)
    perturbed = widened.rewritten(lambda body: (start, *perturber.body(body, None)))
    return link(replace(perturbed, info=replace(info, arguments=(*info.arguments, seed))))


def _is_float_step(statement: Statement) -> bool:
    return (
        isinstance(statement, nodes.Reduce | nodes.Update)
        and not isinstance(statement, nodes.Atomic)
        and statement.value.type.is_float
        and statement.operator in _ARITHMETIC
    )


def _float_operators(body: Body) -> set[str]:
    def within(value: Expression) -> Iterator[str]:
        pending = [value]
        for item in pending:
            if isinstance(item, Operation):
                pending += item.operands
                if item.type.is_float:
                    yield item.operator

    found = {name for x in walk(body) for value in expressions(x) for name in within(value)}
    return found | {"add" for statement in walk(body) if _is_float_step(statement)}


def _size(value: Expression) -> Expression:
    return apply("absolute", value)


def _bits(value: Expression) -> Expression:
    return Operation("bitcast", Type("uint", value.type.bits), (value,))


def _ulp(value: Expression, precision: Type) -> Expression:
    """The spacing at `value` of floats with the mantissa of `precision`."""
    infinity = _bits(constant(value.type, math.inf))
    power = Operation("bitcast", value.type, (apply("and", _bits(value), infinity),))
    return apply(
        "multiply", apply("max", power, value.type.format.smallest_normal), precision.format.epsilon
    )


def _are_counts(precision: Type, *values: Expression) -> Expression:
    """Small whole numbers add exactly in any order."""
    small = (apply("less", _size(x), 2 / precision.format.epsilon) for x in values)
    return conjunction([*small, *(apply("equal", apply("trunc", x), x) for x in values)])


class _Perturber:
    def __init__(self, definition: KernelDefinition) -> None:
        parameters = (x for function in definition.functions for x in function.parameters)
        self.names = names_for(definition.code, parameters)
        self.fast_math = definition.settings.fast_math
        self.seed = self.names.variable(U64, "seed")
        # A sum may stand still, so the noise of its steps comes from this counter instead.
        self.steps = self.names.variable(U64, mutable=True)
        self.sums = 0
        self.emitted: list[Statement] = []
        self.span: Span = definition.span

    def body(self, body: Body, prange: For | None) -> Body:
        return splice(body, lambda statement: self.statement(statement, prange))

    def statement(self, statement: Statement, prange: For | None) -> Body:
        """`prange` is the innermost parallel loop around it."""
        self.emitted = emitted = []
        self.span = span = statement.span
        match statement:
            case nodes.Reduce(total, operator, value) if _is_float_step(statement):
                statement = nodes.Assign(total, self.step(operator, total, value, prange), span)
            case nodes.Update(array, indices, operator, value) if _is_float_step(statement):
                old = self.names.variable(array.element)
                load = with_expressions(nodes.Load(old, array, indices, span), self.value)
                assert isinstance(load, nodes.Load)
                emitted.append(load)
                new = self.step(operator, cast(value.type, old), value, prange)
                statement = nodes.Store(
                    load.array, load.indices, self.cast(array.element, new), span
                )
            case nodes.Assign(total, Operation(operator, type, (first, value))) if (
                first == total and type.is_float and operator in _SUMS
            ):
                term = value if operator == "add" else apply("negate", value)
                statement = nodes.Assign(total, self.step("add", total, term, None), span)
            case _:
                statement = with_expressions(statement, self.value)
        inner = statement if isinstance(statement, For) and statement.parallel else prange
        return (*emitted, with_bodies(statement, lambda body: self.body(body, inner)))

    def let(self, value: Expression) -> Expression:
        if not isinstance(value, Operation):
            return value
        variable: Variable = self.names.variable(value.type)
        self.emitted.append(nodes.Let(variable, value, self.span))
        return variable

    def value(self, value: Expression) -> Expression:
        if not isinstance(value, Operation):
            return value
        operands = tuple(map(self.value, value.operands))
        if value.operator == "cast":
            return self.cast(value.type, *operands)
        if not value.type.is_float or value.operator not in (*_ARITHMETIC, *_APPROXIMATE):
            return replace(value, operands=operands)
        return self.operation(value.operator, tuple(map(self.let, operands)))

    def cast(self, type: Type, value: Expression) -> Expression:
        """A storage-only float has its rounding error here, and not in its arithmetic."""
        if not (type.is_storage_only and value.type.bits > type.bits and value.type.is_float):
            return cast(type, value)
        value = self.let(value)
        is_exact = apply("equal", cast(value.type, cast(type, value)), value)
        noise = self.noise(cast(U64, _bits(value)), _ulp(value, type))
        return cast(type, self.moved(value, noise, is_exact))

    def operation(self, operator: str, operands: tuple[Expression, ...]) -> Expression:
        result = self.let(apply(operator, *operands))
        type = result.type
        key = reduce(partial(apply, "add"), (cast(U64, _bits(x)) for x in (result, *operands)))
        if operator in _APPROXIMATE or (self.fast_math and operator in ("divide", "sqrt")):
            width = apply("multiply", _ulp(result, type), _FAST_ULPS if self.fast_math else _ULPS)
            return self.moved(result, self.noise(key, width), apply("equal", result, 0))
        error = self.error(operator, operands, result)
        stays: Expression = apply("equal", error, 0)
        size = result
        if self.fast_math and operator in _SUMS:  # another grouping rounds at the operands' size
            size = apply("max", apply("max", *map(_size, operands)), _size(result))
            zeros = [apply("equal", x, 0) for x in (*operands, result)]
            stays = apply("or", apply("or", *zeros[:2]), zeros[2])
            stays = apply("or", stays, _are_counts(type, *operands, result))
        return self.moved(result, apply("add", error, self.noise(key, _ulp(size, type))), stays)

    def step(
        self, operator: str, total: Expression, value: Expression, prange: For | None
    ) -> Expression:
        """One step of an accumulation."""
        # NumPy may sum in the terms' own type, where a reduction has a wider total.
        source = value.operands[0].type if isinstance(value, Operation) else value.type
        is_narrow = source.is_storage_only or (
            source == F32 and prange and prange.schedule.generated
        )
        precision = source if is_narrow else value.type
        is_regrouped = operator == "add" and bool(prange or self.fast_math)
        if is_regrouped and isinstance(value, Operation) and value.operator == "multiply":
            # The drift below covers the product's own rounding, and noise is slow.
            value = replace(value, operands=tuple(map(self.value, value.operands)))
        else:
            value = self.value(value)
        operands = total, value = self.let(total), self.let(value)
        result = self.let(apply(operator, total, value))
        error = self.error(operator, operands, result)
        self.emitted.append(nodes.Assign(self.steps, apply("add", self.steps, _GOLDEN), self.span))
        shift = apply("add", error, self.noise(self.steps, _ulp(result, precision)))
        if not is_regrouped:
            return self.moved(result, shift, apply("equal", error, 0))
        # Another order has other partial sums, whose errors grow with the sum of the terms' sizes.
        self.sums += 1
        upward = cast(BOOL, apply("and", self.seed, 1 << self.sums % 64))
        drift = apply("multiply", _size(value), 2 * precision.format.epsilon)
        shift = apply("add", shift, select(upward, drift, apply("negate", drift)))
        stays = apply("or", apply("equal", value, 0), _are_counts(precision, *operands, result))
        return self.moved(result, shift, stays)

    def error(
        self, operator: str, operands: tuple[Expression, ...], result: Expression
    ) -> Expression:
        """The true result less the rounded one. Adding it to the noise removes rounding's bias."""
        first, last = operands[0], operands[-1]
        if operator in _SUMS:  # Knuth's two-sum
            last = last if operator == "add" else apply("negate", last)
            taken = self.let(apply("subtract", result, first))
            lost = apply("subtract", first, apply("subtract", result, taken))
            return self.let(apply("add", lost, apply("subtract", last, taken)))
        if operator == "multiply":
            return self.let(apply("fma", first, last, apply("negate", result)))
        factor = last if operator == "divide" else result
        residue = apply("fma", apply("negate", result), factor, first)
        slope = last if operator == "divide" else apply("add", result, result)
        return self.let(apply("divide", residue, slope))

    def noise(self, key: Expression, width: Expression) -> Expression:
        """Uniform between `-width` and `width`."""
        mixed = self.let(apply("multiply", apply("xor", key, self.seed), _GOLDEN))
        mixed = apply("multiply", apply("xor", mixed, apply("shift_right", mixed, 32)), _GOLDEN)
        top = cast(I32, apply("shift_right", mixed, 32))
        share = apply("multiply", cast(width.type, top), 2.0**-31)
        return apply("multiply", share, width)

    def moved(self, result: Expression, shift: Expression, stays: Expression) -> Expression:
        moved = self.let(apply("add", result, shift))
        is_usable = apply("and", apply("not", stays), apply("less", _size(moved), math.inf))
        return self.let(select(is_usable, moved, result))
