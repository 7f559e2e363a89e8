"""Outlining: lift each launch out of the mapped body, as a device function with parameters.

parallel: y[i] = a * x[i]      =>    launch f(y, x, a)           # in the host program
                                     def f(y, x, a): y[i] = a * x[i]
"""

from dataclasses import replace
from math import prod

from kernelctl.ir import nodes
from kernelctl.ir.build import add, cast
from kernelctl.ir.gpu import FIRST_GROUP, RECORD, DeviceFunction, LocalArray, Program
from kernelctl.ir.nodes import (
    Allocate,
    Body,
    Constant,
    Expression,
    Launch,
    Let,
    Statement,
    Variable,
)
from kernelctl.ir.types import I32, I64, U8
from kernelctl.ir.walk import free_variables, names_for, transform, transform_outermost, walk
from kernelctl.passes.gpu.arithmetic import from_word, to_word, word_type
from kernelctl.passes.gpu.state import Decisions


def outline(body: Body, entrypoint: str, decisions: Decisions) -> Program:
    names = names_for(body)
    functions: list[DeviceFunction] = []

    def lift(launch: nodes.Parallel) -> Body:
        span = launch.span
        tables = [x for x in walk(launch.body) if isinstance(x, nodes.Table)]
        made = [x for x in walk(launch.body) if isinstance(x, Allocate)]
        inner = transform(
            launch.body, lambda x: () if isinstance(x, nodes.Table | Allocate) else None
        )
        group, thread = names.variable(I32, "group"), names.variable(I32, "thread")
        inner = (
            Let(launch.first, add(FIRST_GROUP, cast(I64, group)), span),
            Let(launch.worker, cast(I64, thread), span),
            *inner,
        )
        own = {group, thread, *(x.variable for x in made)}
        passed: dict[Variable, Expression] = {}
        for variable in (x for x in free_variables(inner) if x not in own):
            if variable.type.bits >= 32:
                passed[variable] = variable
            else:
                word = names.variable(word_type(variable.type), variable.name)
                passed[word] = to_word(variable)
                inner = (Let(variable, from_word(variable.type, word), span), *inner)
        parameters = tuple(sorted(passed, key=lambda variable: -variable.type.bits))
        assert isinstance(launch.cost, Constant)
        functions.append(
            DeviceFunction(
                name=f"{entrypoint}${len(functions)}" if functions else entrypoint,
                parameters=parameters,
                group=group,
                thread=thread,
                workgroup=int(launch.cost.value),
                arrays=tuple(_local_array(x, inner, decisions) for x in made),
                body=inner,
                span=span,
                residents=decisions.residents.get(launch.first.name, 1),
                mailbox=next(
                    (at for at, x in enumerate(parameters) if x.name in decisions.mailboxes), None
                ),
            )
        )
        arguments = tuple(passed[parameter] for parameter in parameters)
        return *tables, Launch(len(functions) - 1, launch.count, arguments, span)

    def change(statement: Statement) -> Body | None:
        if isinstance(statement, Allocate) and statement.variable == RECORD:
            return ()
        if isinstance(statement, nodes.If) and statement.rare:
            # The usual variant is lifted first, since the first function describes the kernel.
            otherwise = transform_outermost(statement.otherwise, change)
            then = transform_outermost(statement.then, change)
            return (replace(statement, then=then, otherwise=otherwise),)
        return lift(statement) if isinstance(statement, nodes.Parallel) else None

    return Program(transform_outermost(body, change), tuple(functions))


def _local_array(made: Allocate, body: Body, decisions: Decisions) -> LocalArray:
    vectors = [
        (x.variable if isinstance(x, nodes.Load) else x.value).type.lanes
        for x in walk(body)
        if isinstance(x, nodes.Load | nodes.Store) and x.array.base == made.variable
    ]
    return LocalArray(
        made.variable,
        "shared" if made.variable.name in decisions.shared else "private",
        U8 if made.element.is_bool else made.element,
        max(prod(x.value for x in made.shape), 1),  # type: ignore[union-attr]
        max(vectors, default=1),
    )
