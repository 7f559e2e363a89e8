"""A kernel as one thread runs it in source order, and the passes that such a build needs."""

from dataclasses import replace

from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.nodes import Body, Check, For, Print, Reduce, Statement, Update
from kernelctl.ir.walk import transform
from kernelctl.passes.pipeline import CPU_PASSES

SERIAL_PASSES = tuple(step for step in CPU_PASSES if not step.optional)
_OVERFLOWS = ("overflow", "from_f32", "from_f64")


def in_source_order(definition: KernelDefinition) -> KernelDefinition:
    """With no parallel loop, no licence to regroup arithmetic, and nothing printed."""

    def change(statement: Statement) -> Body | None:
        match statement:
            case For(parallel=True):
                return (replace(statement, parallel=False),)
            case Update():
                return (replace(statement, shared=False),)
            case Print():
                return ()
        return None

    settings = replace(definition.settings, fast_math=False, debug=False, lanes=1)
    return replace(definition, body=transform(definition.body, change), settings=settings)


def wrapping(definition: KernelDefinition) -> KernelDefinition:
    """Integers wrap and floats saturate, as with `checked=False`, but indices are still checked."""

    def change(statement: Statement) -> Body | None:
        match statement:
            case Check() if definition.sites[statement.site].kind in _OVERFLOWS:
                return ()
            case Reduce():
                return (replace(statement, site=None),)
        return None

    return replace(definition, body=transform(definition.body, change))
