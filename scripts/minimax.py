"""Weighted minimax fits by polynomials and rational functions, with rounded coefficients."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from mpmath import mp

Number = Any  # an mpmath float
Curve = Callable[[Number], Number]
GRID_POINTS = 400


class Sample(NamedTuple):
    x: Number
    value: Number
    weight: Number


class Fit(NamedTuple):
    """Coefficients start at the constant term. The denominator's last one is 1."""

    numerator: tuple[float, ...]
    denominator: tuple[float, ...]
    error: float  # the greatest weighted error on the grid, after rounding


def rounded(value: Number, bits: int) -> Number:
    with mp.workprec(bits):
        return +value


def fit(
    function: Curve,
    weight: Curve,
    interval: tuple[Number, Number],
    degrees: tuple[int, int],
    bits: int,
) -> Fit:
    """Minimise the greatest `|weight * (numerator / denominator - function)|`."""
    low, high = map(mp.mpf, interval)
    angles = (mp.pi * (index + 0.5) / GRID_POINTS for index in range(GRID_POINTS))
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    problem = Problem([Sample(x, function(x), abs(weight(x))) for x in grid], *degrees)
    unknowns = problem.round(problem.exchange(problem.least_squares()), bits)
    numerator, denominator = problem.parts(unknowns)
    error = max(map(abs, problem.errors(unknowns)))
    return Fit(tuple(map(float, numerator)), tuple(map(float, denominator)), float(error))


def evaluate(coefficients: Sequence[Number], x: Number) -> Number:
    total = 0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def solve(rows: list[list[Number]], right: list[Number]) -> list[Number]:
    return list(mp.lu_solve(mp.matrix(rows), mp.matrix(right)))


def gram(rows: list[list[Number]]) -> list[list[Number]]:
    columns = list(zip(*rows, strict=True))
    return [[mp.fdot(first, second) for second in columns] for first in columns]


class Problem(NamedTuple):
    """The unknowns are the numerator's coefficients, then the denominator's but for its last."""

    samples: list[Sample]
    above: int  # the numerator's degree
    below: int

    def parts(self, unknowns: list[Number]) -> tuple[list[Number], list[Number]]:
        return unknowns[: self.above + 1], [*unknowns[self.above + 1 :], 1]

    def errors(self, unknowns: list[Number]) -> list[Number]:
        top, bottom = self.parts(unknowns)
        return [w * (evaluate(top, x) / evaluate(bottom, x) - y) for x, y, w in self.samples]

    def equation(self, sample: Sample, unknowns: list[Number] | None) -> list[Number]:
        """The weighted error made linear around `unknowns`: a row, then its right side."""
        x, value, weight = sample
        bottom = evaluate(self.parts(unknowns)[1], x) if unknowns else (1 + abs(x)) ** self.below
        row = [x**power for power in range(self.above + 1)]
        row += [-value * x**power for power in range(self.below)]
        return [entry * weight / bottom for entry in (*row, value * x**self.below)]

    def least_squares(self) -> list[Number]:
        """A start whose error already changes sign often enough for the exchange."""
        unknowns = None
        for _ in range(5 if self.below else 1):
            normal = gram([self.equation(sample, unknowns) for sample in self.samples])[:-1]
            unknowns = solve([row[:-1] for row in normal], [row[-1] for row in normal])
        assert unknowns is not None
        return unknowns

    def exchange(self, unknowns: list[Number]) -> list[Number]:
        """Remez's algorithm: level the error at its alternating peaks until they stop moving."""
        for _ in range(40):
            errors = self.errors(unknowns)
            peaks = alternating_peaks(errors, len(unknowns) + 1)
            if max(map(abs, errors)) < 1.001 * min(abs(errors[peak]) for peak in peaks):
                return unknowns
            equations = [self.equation(self.samples[peak], unknowns) for peak in peaks]
            rows = [[*row[:-1], (-1) ** index] for index, row in enumerate(equations)]
            unknowns = solve(rows, [row[-1] for row in equations])[:-1]
        raise ArithmeticError("the exchange did not converge")

    def round(self, unknowns: list[Number], bits: int) -> list[Number]:
        """Round the weightiest coefficient first, and let the others make up for each change."""
        normal = gram([self.equation(sample, unknowns)[:-1] for sample in self.samples])
        unknowns = list(unknowns)
        free = sorted(range(len(unknowns)), key=lambda i: normal[i][i] * unknowns[i] ** 2)
        while free:
            chosen = free.pop()
            change = rounded(unknowns[chosen], bits) - unknowns[chosen]
            unknowns[chosen] = rounded(unknowns[chosen], bits)
            if free:
                rows = [[normal[i][j] for j in free] for i in free]
                shifts = solve(rows, [-normal[i][chosen] * change for i in free])
                for index, shift in zip(free, shifts, strict=True):
                    unknowns[index] += shift
        return unknowns


def alternating_peaks(errors: list[Number], count: int) -> list[int]:
    runs = groupby(range(len(errors)), key=lambda index: errors[index] > 0)
    peaks = [max(run, key=lambda index: abs(errors[index])) for _, run in runs]
    if len(peaks) < count:
        raise ArithmeticError("the error changes sign too seldom")
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks
