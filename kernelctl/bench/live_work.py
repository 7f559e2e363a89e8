"""The work that a timed call really does: the source's, less what no result depends on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body
from kernelctl.ir.walk import reads, walk, with_bodies
from kernelctl.passes.common.pipeline import COMMON_PASSES
from kernelctl.passes.manager import apply_passes
from kernelctl.report.counting import Work, count_work
from kernelctl.transforms.prune import prune

_NEGLIGIBLE_BYTES = 1e-3  # a share that a rate of three digits does not show
# These find dead code, and leave the loops in a form that can still be counted.
_FOLDING = ("restructure", "simplify", "fuse", "contract-arrays", "prove")


def live_work(
    definition: KernelDefinition, sizes: Mapping[str, int], values: Mapping[str, Any]
) -> Work:
    """Nothing is known if the compiler can skip more than the statements that are never used."""

    def count(body: Body) -> Work:
        return count_work(replace(definition, body=prune(body)), sizes, values, _NEGLIGIBLE_BYTES)

    work = count(definition.body)
    if not work.bytes:
        return work
    passes = [step for step in COMMON_PASSES if step.name in _FOLDING]
    folded = apply_passes(definition, Machine(), None, passes).definition.body
    least = count(_without_last_values(folded)).bytes
    return Work() if least is not None and least < (1 - _NEGLIGIBLE_BYTES) * work.bytes else work


def _without_last_values(body: Body) -> Body:
    """Drop each assignment that only its loop's last iteration needs."""
    kept = []
    for statement in (with_bodies(x, _without_last_values) for x in body):
        if isinstance(statement, nodes.For):
            read = {variable for inner in walk(statement.body) for variable in reads(inner)}
            needed = (
                x for x in statement.body if not isinstance(x, nodes.Assign) or x.variable in read
            )
            statement = replace(statement, body=tuple(needed))
        kept.append(statement)
    return tuple(kept)
