"""A mapped kernel as text: the host program, and then each device function."""

from dataclasses import replace

from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.gpu import DeviceFunction, Program
from kernelctl.ir.nodes import Body, Launch, Let, Statement, Variable
from kernelctl.ir.printer import format_body, format_definition, format_expression
from kernelctl.ir.types import I64
from kernelctl.ir.walk import transform


def format_program(program: Program, definition: KernelDefinition) -> str:
    def spelt(launch: Statement | Launch) -> Body | None:
        """The printer knows no Launch, but shows any variable by its name."""
        if not isinstance(launch, Launch):
            return None
        arguments = ", ".join(map(format_expression, launch.arguments))
        call = Variable(
            f"function{launch.function}[{format_expression(launch.groups)}]({arguments})", I64
        )
        return (Let(Variable("launch", I64), call, launch.span),)

    host = format_definition(replace(definition, body=transform(program.host, spelt)))
    functions = (_function(*numbered) for numbered in enumerate(program.functions))
    return "\n".join([host.replace("launch: i64 = function", "launch function"), *functions])


def _function(number: int, function: DeviceFunction) -> str:
    parameters = ", ".join(f"{x.name}: {x.type}" for x in function.parameters)
    lines = [
        f"{function.group.name}, {function.thread.name} = workgroups({function.workgroup})",
        *(f"{x.variable.name} = {x.space}({x.element}[{x.count}])" for x in function.arrays),
        *format_body(function.body).splitlines(),
    ]
    return f"device function{number}({parameters}):\n" + "".join(f"    {x}\n" for x in lines)
