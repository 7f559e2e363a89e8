"""Checks many expressions in one kernel, against CPython and NumPy one element at a time."""

import itertools
import math

import numpy as np

from tests.support.language import LONG, NUMPY, ON_CPU, ON_VULKAN, SHORT, build


def wrapped(value, name="i64"):
    info = np.iinfo(NUMPY[name])
    return NUMPY[name]((int(value) - info.min) % (1 << info.bits) + info.min)


def saturated(value, name="i64"):
    info, value = np.iinfo(NUMPY[name]), float(value)
    return NUMPY[name](0 if math.isnan(value) else int(min(max(value, info.min), info.max)))


_SCOPE = {**NUMPY, "math": math, "np": np, "wrapped": wrapped, "saturated": saturated}
_NAMES = {kind: name for name, kind in NUMPY.items()}


class Table:
    """Expressions of the named operands, at every combination of their values.

    An expression is its text, or a pair of that and the Python that it must equal.
    Results are stored as i64 or f64, so one that is computed in the wrong type shows.
    """

    def __init__(self, expressions, combine=itertools.product, ulps=0, **operands):
        pairs = [(x, x) if isinstance(x, str) else x for x in expressions]
        self.texts, self.ulps = [text for text, _ in pairs], ulps
        self.types = {name: _NAMES[values.dtype.type] for name, values in operands.items()}
        self.points = [dict(zip(operands, x, strict=True)) for x in combine(*operands.values())]
        self.columns = {name: np.array([x[name] for x in self.points]) for name in operands}
        codes = [compile(meaning, meaning, "eval") for _, meaning in pairs]
        with np.errstate(all="ignore"):
            self.rows = [[eval(code, _SCOPE, point) for point in self.points] for code in codes]
        self.expected = [self._stored(row) for row in self.rows]

    @staticmethod
    def _stored(row):
        if any(isinstance(value, float | np.floating) for value in row):
            return np.array(row, np.float64)
        return np.array([int(value) % (1 << 64) for value in row], np.uint64).view(np.int64)

    def _kernel(self, parameters, body):
        count = len(self.texts)
        parameters = [*parameters, f"ints: i64[{count}, n]", f"floats: f64[{count}, n]"]
        return build("\n    ".join([f"def table({', '.join(parameters)}):", *body]))

    def _stores(self, column):
        for row, (text, values) in enumerate(zip(self.texts, self.rows, strict=True)):
            output = "floats" if self.expected[row].dtype.kind == "f" else "ints"
            is_unsigned = output == "ints" and any(type(x) is np.uint64 for x in values)
            yield f"{output}[{row}, {column}] = {f'i64({text})' if is_unsigned else text}"

    def _loop(self, scalar=None):
        arrays = [name for name in self.types if name != scalar]
        parameters = [
            f"{name}: {type}" if name == scalar else f"all_{name}: {type}[n]"
            for name, type in self.types.items()
        ]
        body = [f"{name} = all_{name}[i]" for name in arrays] + [*self._stores("i")]
        return self._kernel(parameters, ["for i in prange(n):", *(f"    {x}" for x in body)])

    def _run(self, function, arguments, chosen):
        shape = len(self.texts), len(chosen)
        ints, floats = np.zeros(shape, np.int64), np.zeros(shape)
        function(*arguments, ints, floats)
        for row, expected in enumerate(self.expected):
            actual = (floats if expected.dtype.kind == "f" else ints)[row]
            wrong = np.flatnonzero(~self._agree(actual, expected[chosen], type(self.rows[row][0])))
            assert not wrong.size, (
                f"{self.texts[row]} at {self.points[chosen[wrong[0]]]} is {actual[wrong[0]]}, not "
                f"{expected[chosen[wrong[0]]]} (element {wrong[0]} of {len(chosen)})"
            )

    def _agree(self, actual, expected, kind):
        if expected.dtype.kind != "f":
            return actual == expected
        same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
        if self.ulps:
            with np.errstate(all="ignore"):
                spacing = np.spacing(np.abs(expected).astype(kind))
                near = np.abs(actual - expected) <= self.ulps * spacing.astype(np.float64)
                same |= near & (actual.astype(kind) == actual) & ((actual != 0) | (expected != 0))
        if ON_VULKAN:
            tiny = np.finfo(kind if issubclass(kind, np.floating) else float).smallest_normal
            same |= (actual == 0) & (expected != 0) & (np.abs(expected) < tiny)
        return same | (np.isnan(actual) & np.isnan(expected))

    def check_reference(self):
        everything = np.arange(len(self.points))
        self._run(self._loop().reference, self.columns.values(), everything)

    def check_arrays(self):
        count = len(self.points)
        for length in count, *SHORT, LONG // len(self.texts):
            chosen = (np.arange(length) + 5 * length) % count
            self._run(self._loop(), [column[chosen] for column in self.columns.values()], chosen)

    def check_scalar_argument(self):
        """The last operand is the same in every lane."""
        *others, last = self.columns
        bits = self.columns[last].view(f"u{self.columns[last].itemsize}")
        for value in np.unique(bits):
            chosen = np.resize(np.flatnonzero(bits == value), 70)
            arguments = [*(self.columns[x][chosen] for x in others), self.columns[last][chosen[0]]]
            self._run(self._loop(scalar=last), arguments, chosen)

    def check_constants(self, count=16):
        """Operands that the compiler can fold."""
        chosen = np.random.default_rng(0).permutation(len(self.points))[:count]
        body = []
        for column, number in enumerate(chosen):
            for name, value in self.points[number].items():
                text = repr(value.item()).replace("inf", "math.inf").replace("nan", "math.nan")
                body.append(f"{name} = {self.types[name]}({text})")
            body += self._stores(column)
        self._run(self._kernel([], body), [], chosen)

    def check(self, constants=8):
        if ON_CPU:
            self.check_reference()
        self.check_arrays()
        if constants:
            self.check_constants(constants)
