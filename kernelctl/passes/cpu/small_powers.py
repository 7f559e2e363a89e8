"""Multiply, where a loop's invariant exponent turns out to be small, as for a literal one.

    for i in range(n):                   for i in range(n):
        y[i] = x[i] ** k           =>        y[i] = x[i] * x[i] if k == 2 else x[i] ** k

An integer exponent does so from 1 to 4. A float does only at 2, which loses no accuracy.
"""

from dataclasses import replace
from functools import partial, reduce

from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir.build import apply, constant, select
from kernelctl.ir.nodes import Assign, Body, Declare, For, If, Let, Operation, Statement, Variable
from kernelctl.ir.walk import transform, walk
from kernelctl.transforms.context import Context


def multiply_small_powers(body: Body, context: Context) -> Body:
    if not any(map(_power, walk(body))):
        return body
    values, changes = context.values(body), dict[Statement, Body]()
    for loop in (x for x in walk(body) if isinstance(x, For)):
        inside = defined_in(loop)
        for statement in walk(loop.body):
            exponent = (power := _power(statement)) and power.operands[1]
            if isinstance(exponent, Variable) and exponent.name not in inside:
                assert power and isinstance(statement, Let)
                changes[statement] = _multiplied(statement, power, values, context)
    return transform(body, changes.get)


def _power(statement: Statement) -> Operation | None:
    if isinstance(statement, Let) and isinstance(value := statement.value, Operation):
        return value if value.operator == "power" and value.type.is_float else None
    return None


def _multiplied(let: Let, power: Operation, values: Values, context: Context) -> Body:
    (base, exponent), span = power.operands, let.span
    square = apply("multiply", base, base)
    products = {2: square}
    source = values.operation(exponent)
    if source and source.operator == "cast" and source.operands[0].type.is_integer:
        products |= {1: apply("multiply", base, constant(base.type, 1))}
        products |= {3: apply("multiply", square, base), 4: apply("multiply", square, square)}
    tests = {k: apply("equal", exponent, k) for k in products}
    product = reduce(lambda rest, k: select(tests[k], products[k], rest), products, square)
    result = context.names.variable(base.type, mutable=True)
    quick, general = (Assign(result, product, span),), (Assign(result, power, span),)
    is_small = reduce(partial(apply, "or"), tests.values())
    return (
        Declare(result, None, span),
        If(is_small, quick, general, span),
        replace(let, value=result),
    )
