"""Decide whether code may call C functions, which only a kernel that Python loads on a CPU can.

if calls_c(): call lapack:dgesv(...)
else: the library's own loops          =>    one of the two
"""

from dataclasses import replace

from kernelctl.errors import CompileError
from kernelctl.ir.build import FALSE, TRUE
from kernelctl.ir.calls import foreign_calls_in
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.nodes import Body, Let, Statement
from kernelctl.ir.walk import applies, transform, walk


def decide_calls_c(definition: KernelDefinition, answer: bool) -> KernelDefinition:
    def decided(statement: Statement) -> Body | None:
        if type(statement) is Let and applies(statement, "calls_c"):
            return (replace(statement, value=TRUE if answer else FALSE),)
        return None

    if not any(applies(statement, "calls_c") for statement in walk(definition.code)):
        return definition
    return definition.rewritten(lambda body: transform(body, decided))


def refuse_foreign_calls(body: Body, place: str, hint: str) -> Body:
    for call in foreign_calls_in(body):
        from kernelctl.library.foreign import provider_of

        message = f"this calls {provider_of(call.function).title}, which {place} cannot reach"
        raise CompileError(message, call.span, hint)
    return body
