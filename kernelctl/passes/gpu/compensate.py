"""Compensated summation of each thread's share of an array statement's f64 sum.

    share += x[i]                  =>    share, error = two_sum(share, x[i]), keeping the error

The shares are then combined in a tree, so the whole is as accurate as NumPy's pairwise sum.
"""

from dataclasses import replace

from kernelctl.ir.nodes import Body, Parallel, Statement
from kernelctl.ir.walk import transform_outermost
from kernelctl.passes.gpu.state import Decisions
from kernelctl.transforms.compensated_sums import compensate_sums
from kernelctl.transforms.context import Context


def compensate_shares(body: Body, context: Context, decisions: Decisions) -> Body:
    def change(launch: Statement) -> Body | None:
        if not isinstance(launch, Parallel):
            return None
        # A tiled product adds in order, as a BLAS does.
        tiled = launch.first.name in decisions.residents
        inner = launch.body if tiled else compensate_sums(launch.body, context)
        return (launch if inner is launch.body else replace(launch, body=inner),)

    return transform_outermost(body, change)
