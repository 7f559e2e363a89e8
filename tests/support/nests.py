"""Random loop nests as IR, and an interpreter that records all that happens in them.

The interpreter is the oracle for the analyses, so it shares no arithmetic with the compiler.
"""

import operator
import random
from collections import defaultdict
from dataclasses import replace
from itertools import count

from kernelctl.ir import nodes
from kernelctl.ir.nodes import Constant, Variable
from kernelctl.transforms.context import Context
from kernelctl.transforms.simplify import simplify
from tests.support.ir import AVX2, parsed

HEADING = "kernel f(x: i64[s], y: i64[s, s], z: i64[m, n], p: i64, q: i64):"
MOST_TRIPS = 9
# With these, sums wrap around.
HUGE = [sign * (1 << bits) + near for sign in (1, -1) for bits in (31, 62) for near in (-1, 0, 1)]
HUGE += [(1 << 63) - 1, (1 << 63) - 3, -(1 << 63), 2 - (1 << 63)]

_OPERATORS = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul},
    **{"negate": operator.neg, "absolute": abs, "min": min, "max": max, "cast": int},
    **{"floor_divide": operator.floordiv, "modulo": operator.mod},
    **{"shift_left": operator.lshift, "shift_right": operator.rshift},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
    **{"less": operator.lt, "less_equal": operator.le, "equal": operator.eq},
    **{"greater": operator.gt, "greater_equal": operator.ge, "not_equal": operator.ne},
    "not": lambda value: not value if isinstance(value, bool) else ~value,
    "select": lambda condition, if_true, if_false: if_true if condition else if_false,
}


def simplified(text):
    """The kernel in the form that the analyses expect."""
    definition = parsed(text)
    return replace(definition, body=simplify(definition.body, Context(definition, AVX2)))


def evaluate(expression, values):
    if type(expression) is Constant:
        return expression.value
    if type(expression) is Variable:
        return values[expression.name]
    result = _OPERATORS[expression.operator](*(evaluate(x, values) for x in expression.operands))
    if expression.type.is_bool:
        return bool(result)
    if expression.type.is_float:  # only ever an estimate of a size
        return float(result)
    size = 1 << expression.type.bits
    return (
        (result + size // 2) % size - size // 2 if expression.type.kind == "int" else result % size
    )


class _Stop(Exception):
    pass


class Run:
    """One call. It stops at a failed check, and cuts a long loop short."""

    def __init__(self, body, inputs, watch=lambda statement, values: None):
        self.values = dict(inputs)
        self.accesses = defaultdict(list)  # by statement: the indices, and each loop's counter
        self.trace = []  # what a caller could see
        self._counters, self._watch = {}, watch
        try:
            self._body(body)
        except _Stop:
            self.trace.append("fault")

    def _body(self, body):
        for statement in body:
            self._statement(statement)

    def _statement(self, statement):
        values = self.values
        match statement:
            case nodes.Let(variable, value) | nodes.Declare(variable, value):
                values[variable.name] = evaluate(value, values)
            case nodes.Assign(variable, value):
                values[variable.name] = evaluate(value, values)
            case nodes.Index(variable, value, extent, wraps, site):
                index, extent = evaluate(value, values), evaluate(extent, values)
                values[variable.name] = index = index + extent * (wraps and index < 0)
                if site is not None and not 0 <= index < extent:
                    raise _Stop
            case nodes.Load() | nodes.Store():
                indices = tuple(evaluate(index, values) for index in statement.indices)
                self.accesses[statement].append((indices, dict(self._counters)))
                if type(statement) is nodes.Load:
                    values[statement.variable.name] = sum(indices) * 5 % 7
                else:
                    self.trace.append((indices, evaluate(statement.value, values)))
            case nodes.If(condition, then, otherwise):
                return self._body(then if evaluate(condition, values) else otherwise)
            case nodes.For(variable, start, stop, body):
                start, stop = evaluate(start, values), evaluate(stop, values)
                for counter in range(start, stop, statement.step)[:MOST_TRIPS]:
                    values[variable.name] = self._counters[variable.name] = counter
                    self._watch(statement, values)
                    self._body(body)
                return self._counters.pop(variable.name, None)
            case _:
                assert type(statement) is nodes.Return, statement
                return None
        return self._watch(statement, values)


class Generator:
    """Imperfect nests with triangular bounds, strides, negative factors and symbolic offsets."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self._numbers = count()

    def name(self, stem):
        return f"{stem}{next(self._numbers)}"

    def inputs(self, scalars=range(-3, 6)):
        rng = self.rng
        sizes = {"s": 200, "n": rng.randint(1, 5), "m": rng.randint(1, 5)}
        return sizes | {"p": rng.choice(scalars), "q": rng.choice(scalars)}

    def affine(self, names):
        rng = self.rng
        chosen = rng.sample(names, min(len(names), rng.choice([0, 1, 1, 1, 1, 2, 2, 3])))
        terms = [f"{x} * {rng.choice([1, 1, 1, 1, 2, 3, 4, -1, -2])}" for x in chosen]
        terms += rng.choice([[], [], [], [], ["p"], ["n"], ["p - q"]])
        return " + ".join([*terms, str(rng.choice([0, 0, 0, 1, 2, 3, 8]))])

    def integer(self, names):
        """Any arithmetic that the analyses have a rule for."""
        rng, a, b = self.rng, f"({self.affine(names)})", f"({self.affine(names)})"
        k, one = rng.randint(1, 4), rng.choice(names)
        return rng.choice(
            [
                *(f"min({a}, {b})", f"max({a}, {b})", f"absolute({a})", f"{a} * {b}"),
                *(f"{a} // {k}", f"{a} % {k}", f"{a} % max({b}, 1)", f"{a} // max({b}, 1)"),
                *(f"{a} % {-k}", f"{a} // {-k}", f"{a} >> {k}", f"{a} << {rng.choice([k, 61])}"),
                *(f"{a} & {b}", f"{a} & {k}", f"{a} | {k}", f"{a} ^ {b}", f"{one} * m + {a}"),
                *(f"i64(i32({a}) + i32({b}))", f"i64(u8({a}) + u8({k * 63}))"),
                *(f"select({self.comparison(names)}, {a}, {b})", f"{one} * (n + 1 - n - 1) + {k}"),
            ]
        )

    def comparison(self, names):
        sign = self.rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{self.affine(names)} {sign} {self.affine(names)}"

    def nest(self, depth, statements, names=(), indent="    "):
        """The lines of a nest. `statements(names)` gives those of one piece of its body."""
        rng, own, outer = self.rng, self.name("i"), [*names[-2:], *names[-1:]]
        start = rng.choice(["0", "0", "0", "1", "p", *outer, *(f"{x} + 1" for x in outer)])
        stop = rng.choice(["n", "n", "m", "4", "q", *outer, *(f"min({x} + 2, n)" for x in outer)])
        step = ", 2" if rng.random() < 0.1 else ""
        names, inner = [*names, own], indent + "    "
        lines = [f"{indent}for {own} in range({start}, {stop}{step}):"]
        parts = [self.nest(depth - 1, statements, names, inner)] if depth > 1 else []
        if depth == 1 or rng.random() < 0.3:
            parts.insert(rng.randint(0, 1), [inner + line for line in statements(names)])
        return lines + [line for part in parts for line in part]

    def kernel(self, depth, statements, before=()):
        lines = [HEADING, *(f"    {line}" for line in before), *self.nest(depth, statements)]
        return "\n".join(lines)
