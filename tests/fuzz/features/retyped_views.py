"""Loops and array statements that reach one memory through views of several types."""

import numpy as np

from tests.fuzz.features import Program

SEEDS = 3
_TYPES = {"a": "uint8", "b": "uint16", "c": "uint32", "d": "int32", "e": "uint64"}


def _value(rng, target, text):
    return f"({text} + {rng.randrange(9)}).astype(np.{_TYPES[target]})"


def _statement(rng):
    target, source = rng.choices(list(_TYPES), k=2)
    ours, theirs = rng.randrange(3), rng.randrange(3)
    operator = rng.choice(["=", "=", "^="])
    match rng.randrange(4):
        case 0:
            value = _value(rng, target, f"{source}[{theirs} : {theirs} + n]")
            return [f"{target}[{ours} : {ours} + n] {operator} {value}"]
        case 1:
            value = _value(rng, target, f"{source}[i + {theirs}]")
            return ["for i in range(n):", f"    {target}[i + {ours}] {operator} {value}"]
        case 2:
            value = _value(rng, target, f"{source}[i]")
            return ["for i in range(n):", f"    {target}[{ours}] {operator} {value}"]
    return [f"total += int({source}[{theirs}]) % 251 + int({target}[:n].max()) % 7"]


def generate(rng):
    owner = rng.choice(["x", "x.copy()", "x * 3", "x[:24].copy()", "np.zeros(24, np.uint32)"])
    lines = [f"own, total = {owner}, 0", "n = len(own) // 2 - 2"]
    lines += [f"{name} = own.view(np.{type})" for name, type in _TYPES.items()]
    lines += [line for _ in range(rng.randint(2, 5)) for line in _statement(rng)]
    text = "\n    ".join(["def fuzzed(x):", *lines, f"return total, {rng.choice([*_TYPES])}"])
    draw = np.random.default_rng(rng.randrange(1 << 32))
    return Program(
        f"import numpy as np\n{text}",
        [(draw.integers(0, 1 << 32, size, np.uint32),) for size in (24, 202)],
    )
