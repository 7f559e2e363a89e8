"""Loop versioning: keep a fallback copy of a loop for when a run-time test rules out the fast one.

for i in range(n): body    =>    if doubt:  for i in range(n): body      # cold
                                 else:      for i in range(n): faster body
"""

from dataclasses import replace

from kernelctl.ir.nodes import Body, For, Statement
from kernelctl.ir.walk import clone, transform
from kernelctl.transforms.context import Context


def as_cold(body: Body, context: Context) -> Body:
    """A copy to run when the fast one cannot: it keeps its threads, and gets no lanes."""

    def mark(loop: Statement) -> Body | None:
        if not isinstance(loop, For):
            return None
        return (replace(loop, schedule=loop.schedule._replace(cold=True, lanes=1)),)

    return clone(transform(body, mark), context.names)
