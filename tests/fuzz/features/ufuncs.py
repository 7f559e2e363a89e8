"""Ufuncs inside a kernel. Python's side has NumPy apply the same functions."""

from types import FunctionType

import numpy as np

import kernelctl as kc
from tests.fuzz.features import Program

SEEDS = 4

_BODIES = (
    "return x * {c} - y",
    "return x if x > y + {c} else y - x",
    "while x > {c}:\n        x -= 2\n    return x + y",
    "return max(x, {c}) % (abs(y) + 1)",
)
_TERMS = (
    "each({0}, {1})",
    "each({0}, {c}) + {1}",
    "each.outer(v, v)[0] - {0}",
    "each.reduce(a, 0) + {0}",
    "each.accumulate(a, 1) - {0}",
    "core({0}, v) * {c}",
)
_MODULE = """
import numpy as np

def of_numbers(x, y):
    {body}

def of_rows(x, y):
    return x[::-1] * {c} - y.sum()

class Each:
    def __init__(self):
        inner = np.frompyfunc(of_numbers, 2, 1)
        for name in "__call__", "outer", "reduce", "accumulate":
            setattr(self, name, lambda *x, f=getattr(inner, name): f(*x).astype(np.int64))

    def __call__(self, x, y):
        return vars(self)["__call__"](x, y)

each, core = Each(), np.vectorize(of_rows, signature="(n),(n)->(n)")

def fuzzed(a, v):
    a[:] = {term}
    return a[0]
"""


def _with_our_ufuncs(function):
    scope = dict(function.__globals__)
    scope["each"] = kc.vectorize(scope["of_numbers"])
    scope["core"] = kc.guvectorize("(n),(n)->(n)")(scope["of_rows"])
    return kc.kernel(FunctionType(function.__code__, scope))


def generate(rng):
    def term(depth):
        if not depth:
            return rng.choice(("a", "v", "a[::-1]", "a[:1]", "v[::-1]"))
        return f"({rng.choice(_TERMS).format(term(depth - 1), term(0), c=rng.randrange(4))})"

    body = rng.choice(_BODIES).format(c=rng.randrange(4))
    text = _MODULE.format(body=body, c=rng.randrange(4), term=term(rng.randint(1, 2)))
    numbers = np.random.default_rng(rng.randrange(1000)).integers
    runs = [(numbers(-9, 9, shape), numbers(-9, 9, shape[1])) for shape in ((1, 1), (3, 19))]
    return Program(text, runs, decorator=_with_our_ufuncs)
