"""Strip-mining: run a loop's iterations a strip at a time.

for i in range(n): body        =>    for strip in range(ceil(n / width)):
                                         left = strip * width; right = min(left + width, n)
                                         for i in range(left, right): body
"""

from dataclasses import replace

from kernelctl.ir.build import ZERO, Names, add, apply, divide_up, multiply, subtract, trip_count
from kernelctl.ir.nodes import Body, Expression, For, Let
from kernelctl.ir.types import I64


class Strips:
    def __init__(self, loop: For, width: Expression, names: Names) -> None:
        self.loop = loop
        self.width = width
        self.strip, self.left, self.right = (
            names.variable(I64, name) for name in ("strip", "left", "right")
        )
        self.column = subtract(loop.variable, self.left)

    def across(self, body: Body) -> For:
        """`body` for each iteration of the strip."""
        return replace(self.loop, start=self.left, stop=self.right, body=body)

    def each(self, work: Body) -> For:
        """`work` for each strip, in parallel if the loop was."""
        loop, trips = self.loop, trip_count(self.loop)
        done = multiply(self.strip, self.width)
        length = apply("min", subtract(trips, done), self.width)
        edges = (
            Let(self.left, add(loop.start, done), loop.span),
            Let(self.right, add(self.left, length), loop.span),
        )
        schedule = loop.schedule._replace(strips=True)
        count = divide_up(trips, self.width)
        body = (*edges, *work)
        return For(
            self.strip, ZERO, count, body, loop.parallel, loop.span, 1, schedule, loop.origin
        )
