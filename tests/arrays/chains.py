"""Seeded chains of statements on square arrays of one size, so that many of them could fuse."""

import random

from tests.arrays.support import assert_like_numpy, numbers
from tests.support.language import build

MATRIX_VIEWS = ["{}"] * 9 + ["{}.T", "{}[::-1]", "{}[:, ::-1]", "{}[p]", "{}[:, p, None]"]
VECTOR_VIEWS = ["{}"] * 3 + ["{}[:, None]"] * 3 + ["{}[::-1]", "{}[p]", "{}.sum()"]
SHIFTS = ["[1:]", "[:-1]"]


def chain(seed):
    rng = random.Random(seed)
    matrices, vectors, lines = ["a", "b"], ["x"], []

    def recent(names):
        return rng.choice([*names, names[-1], names[-1]])

    def matrix():
        other = rng.choice(MATRIX_VIEWS).format(recent(matrices))
        other = rng.choice([other, other, rng.choice(VECTOR_VIEWS).format(recent(vectors))])
        return f"({recent(matrices)} {rng.choice('+-*')} {other})"

    def vector():
        reduction = f"{rng.choice(['sum', 'max'])}(axis={rng.choice([0, 1, 1])})"
        product = f"{recent(matrices)} @ {recent(vectors)}"
        return rng.choice([f"{matrix()}.{reduction}", product, f"{recent(vectors)} + x[::-1]"])

    def changing():
        target, source = recent(matrices), recent(matrices)
        return rng.choice(
            [
                f"{target} += {matrix()}",
                f"{target}[:] = {matrix()}",
                f"{target}{rng.choice(SHIFTS)} -= {source}{rng.choice(SHIFTS)}",
                f"{target}[p] = {vector()}",
                f"{recent(vectors)}[:] = {vector()}",
                f"{target}[p, 0] = {source}[0, p] + 1",
                f"{target} = {matrix()}",
                f"{target}, {source} = {source}, {target}",
            ]
        )

    for number in range(7):
        kind = rng.choice(["matrix", "matrix", "matrix", "vector", "change", "change", "loop"])
        if kind == "loop":
            lines += ["for _ in range(2):", f"    {changing()}", f"    {changing()}"]
        elif kind == "change":
            lines.append(changing())
        else:
            lines.append(f"t{number} = {matrix() if kind == 'matrix' else vector()}")
            (matrices if kind == "matrix" else vectors).append(f"t{number}")
    lines.append(f"return {matrix()}, {rng.choice(vectors)}")
    parameters = rng.choice(["a, b, x, p", "a: i64[n, n], b: i64[n, n], x: i64[n], p: int"])
    return f"def chained({parameters}):\n" + "".join(f"    {line}\n" for line in lines)


def check_chain(seed):
    """Integers wrap alike in any order, so the answers are exact."""
    text = chain(seed)
    for size in 2, 19:
        arrays = [numbers((size,) * rank, "int64", k) for k, rank in enumerate((2, 2, 1))]
        try:
            assert_like_numpy(build(text), *arrays, 1)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}, size {size}\n{text}") from error
