"""Refuse the objects that still need a heap once records are in registers, since a GPU has none."""

from kernelctl.errors import CompileError
from kernelctl.ir.nodes import Allocate, Body
from kernelctl.ir.walk import applies, walk
from kernelctl.transforms.context import Context


def refuse_objects(body: Body, context: Context) -> Body:
    made = [x for x in walk(body) if isinstance(x, Allocate) and x.cells is not None]
    used = [x for x in walk(body) if applies(x, "field") or applies(x, "null")]
    for statement in (*made, *used):
        noun = context.sites[made[0].site].subject if made else "this object"
        hint = "use an array of fixed size and a count, or run it on the CPU"
        raise CompileError(f"{noun} needs a heap, and a GPU has none", statement.span, hint)
    return body
