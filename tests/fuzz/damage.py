"""Valid kernels with a mistake in them: python -m tests.fuzz.damage --count 5000

Each must still compile, or be a CompileError that points into its file.
"""

import argparse
import ast
import copy
import random
import re
import sys
import traceback
from collections import Counter

from kernelctl import CompileError, kernel
from tests.fuzz import cases, generator, plain_python
from tests.fuzz.cpython import defined, plain_inputs

# `E` stands for the expression that one of these replaces.
_EXPRESSIONS = """
    vlaue; None; 'text'; 1.5; True; 2**70; (); ...; np; math.pi; f32; fuzzed; len; range(3); 1j; b''
    E, E; [E]; {E}; E[0]; E[0, 0]; E[:]; E[None]; E.shape; E.T; E.real; E(); E(E); E.sum(); -E; ~E
    not E; E @ E; E / E; E ** E; E << E; E % 0; E if E else None; E if E else (E, E); E and ()
    E is E; E in E; E < (E, E); len(E); int(E, 2); u64(E); b8(E); min(E); max(E, ()); abs(E, E)
    sum(E); round(E, E); pow(E, E, E); divmod(E, E); math.sqrt()
    math.comb(E, E); math.gcd(); np.where(E, E)
    math.lcm(E); np.zeros(E); np.full(E, E); np.arange(E); np.array(E); np.sum(E, axis=E)
    np.clip(E, E, None); np.ones((E, E))[E]; np.exp(E, out=E); enumerate(E, E); zip(E, E); print(E)
    lambda: E; [x for x in E]; (y := E); f'{E}'; damaged(E); damaged(E, E); damaged(*E); prange(E)
"""
_STATEMENTS = """
    return; return E; return E, E; break; continue; raise E; raise ValueError(E); assert E, E; del x
    q: f32 = E; q: E = 1; q, r = E; q += E; E; global q; import os; q = r = E; q: u8; with E: pass
    for q in E: pass; for q, r in E: pass; for q in prange(E): break; while E: q = E
"""
_HELPER = "def damaged(value):\n    for k in range(2):\n        value = value * vlaue\n\n\n"


def _templates(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";") if part.strip()]


def _places(tree, kind):
    """Each (container, key) that holds a node of that kind, within the functions' bodies."""
    for node in (
        x for function in tree.body for statement in function.body for x in ast.walk(statement)
    ):
        for field, value in ast.iter_fields(node):
            pairs = enumerate(value) if type(value) is list else [(field, value)]
            container = value if type(value) is list else vars(node)
            for key, item in pairs:
                if isinstance(item, kind) and not isinstance(getattr(item, "ctx", None), ast.Store):
                    yield container, key


def _damage(tree, rng):
    expressions = list(_places(tree, ast.expr))
    statements = [*_places(tree, ast.stmt), *((x.body, 0) for x in tree.body)]
    container, key = rng.choice(
        statements if rng.random() < 0.3 or not expressions else expressions
    )
    is_statement = isinstance(container[key], ast.stmt)
    if rng.random() < 0.35:  # another part of the same kernel, in the wrong place
        other, place = rng.choice(statements if is_statement else expressions)
        container[key] = copy.deepcopy(other[place])
        return
    other, place = rng.choice(expressions) if is_statement and expressions else (container, key)
    inner = ast.unparse(other[place]) if isinstance(other[place], ast.expr) else "1"
    text = rng.choice(_templates(_STATEMENTS if is_statement else _EXPRESSIONS))
    (new,) = ast.parse(re.sub(r"\bE\b", lambda _: f"({inner})", text)).body
    container[key] = new if is_statement else new.value


def damaged(seed):
    """A module's text, and sample arguments for its kernel."""
    rng = random.Random(seed)
    if seed % 2:
        header, source, samples = cases.HEADER, generator.generate(seed).source, {}
    else:
        source, types, _ = plain_python.generate(seed)
        header, samples = plain_python.HEADER, next(plain_inputs(seed, types))[0]
    while True:
        tree = ast.parse(source)
        try:
            for _ in range(rng.choice([1, 1, 2])):
                _damage(tree, rng)
            text = header + _HELPER + ast.unparse(tree)
            with defined(text):
                return text, samples
        except SyntaxError:
            continue  # Python itself reports those


def try_seed(seed):
    """Gives "compiles", "refused", or a report."""
    text, samples = damaged(seed)
    with defined(text) as namespace:
        try:
            kernel(namespace["fuzzed"]).compile(**samples)
        except CompileError as error:
            if error.file == namespace["fuzzed"].__code__.co_filename and error.line:
                return "refused"
            return f"seed {seed}: no place in the source for: {error}\n{text}"
        except Exception as error:
            return f"seed {seed}:\n{''.join(traceback.format_exception(error, limit=-4))}\n{text}"
    return "compiles"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.damage", description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest count up")
    options, tally = parser.parse_args(), Counter()
    for seed in range(options.seed, options.seed + options.count):
        outcome = try_seed(seed)
        if outcome.startswith("seed"):
            print(outcome, flush=True)
        tally["failed" if outcome.startswith("seed") else outcome] += 1
    print("#", ", ".join(f"{outcome} {count}" for outcome, count in tally.most_common()))
    return int("failed" in tally)


if __name__ == "__main__":
    sys.exit(main())
