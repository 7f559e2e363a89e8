"""Serial draws among branches, loops, helpers and lazy arrays, each of which must be made once."""

import numpy as np

from tests.fuzz.features import Program

CPU_ONLY = True
SEEDS = 3

_NUMBERS = (
    "rng.random()",
    "rng.normal()",
    "np.random.randn()",
    "float(rng.integers(1, 5))",
    "random.random()",
    "random.gauss(0, 1)",
    "twice(rng)",
)
_FORMS = (
    "({0} - {1})",
    "({0} if {1} < s else {2})",
    "min({0}, {1})",
    "float(s > 0 and {0} < 0.5)",
    "float(0 < {0} < {1})",
    "float((rng.random(4) * {0} + a).max())",
)
_STATEMENTS = (
    "s = {0}",
    "{0}",
    "a[rng.integers(4)] += {0}",
    "a[:] = np.where(a > {0}, rng.random(4), a + {1})",
    "for _ in range(n): s += {0}",
    "for k in range(4): a[k] = {0}",
    "while rng.random() < 0.5: s -= {0}",
    "if {0} < {1}: rng.shuffle(a)",
    "np.random.seed(n)",
)


def _number(rng, depth):
    if not depth or rng.random() < 0.4:
        return rng.choice(_NUMBERS)
    return rng.choice(_FORMS).format(*(_number(rng, depth - 1) for _ in range(3)))


def generate(rng):
    lines = (rng.choice(_STATEMENTS).format(_number(rng, 2), _number(rng, 1)) for _ in range(5))
    text = [
        "import random\nimport numpy as np",
        "def twice(rng):\n    return rng.random() - rng.random()",
        "def fuzzed(seed, n, a):",
        "    rng, s = np.random.default_rng(seed), 0.5",
        "    np.random.seed(seed)\n    random.seed(seed)",
        *(f"    {line}" for line in lines),
        "    return s, rng.random(), np.random.randn(), random.random()",
    ]
    return Program("\n".join(text), [(rng.randrange(99), n, np.arange(4.0)) for n in (0, 1, 9)])
