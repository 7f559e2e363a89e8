"""Structured arguments and results in the shell."""

import re

import numpy as np
import pytest

from tests.support.cli import invoke

SOURCE = """
import enum
from dataclasses import dataclass, field
from typing import NamedTuple
import numpy as np
from kernelctl import f64, kernel, prange

class Mode(enum.Enum):
    UP = 1
    DOWN = -1

@dataclass
class Params:
    x: np.ndarray
    k: float = 1.0
    pair: tuple = (1, 2)
    twice: float = field(init=False)

    def __post_init__(self):
        self.twice = 2 * self.k

class Point(NamedTuple):
    a: float
    b: int = 1

class Fit(NamedTuple):
    total: float
    mode: Mode

def square(v):
    return v * v

def cube(v):
    return v * v * v

@kernel(example=lambda rng, n=3: {"params": Params(np.arange(float(n)))})
def fit(params, mode=Mode.UP, f=square, out: f64[:] | None = None):
    for i in prange(len(params.x)):
        params.x[i] = f(params.x[i]) * params.twice * mode.value + params.pair[1]
    return Fit(params.x.sum(), mode), None if out is None else len(out)

@kernel
def plain(point: Point, dtype=np.float64, *rest):
    return np.full(2, point.a + point.b + len(rest), dtype)

@kernel(example={"counts": {1: 2}, "rows": [np.ones(2), np.ones(3)]})
def tally(counts, rows):
    for row in rows:
        counts[len(row)] = 1
    return [len(row) for row in rows], {"a": 0.5}

PARTICLE = np.dtype([("x", "f8"), ("hits", "u1")])

@kernel(example={"ps": np.ones(3, PARTICLE), "total": np.array(0.5)})
def move(ps, total):
    for i in prange(len(ps)):
        ps[i]["x"] += ps[i]["hits"]
    total[()] += 1

@dataclass
class Log:
    count: int = 0

@kernel(example={"rows": [np.ones(1), np.ones(2)], "options": {"by": 2, "name": "a"}})
def scale(rows, options, log: Log, seen: list = None):
    for row in rows:
        row *= options["by"]
        log.count += 1
    if seen is not None:
        seen.append(7)

@kernel(example={"stack": [1, 2], "rows": [np.ones(1), np.ones(2)]})
def drain(stack: list, rows):
    rows[1] *= 2
    return stack.pop() + stack.pop() + rows[1].sum()

@kernel(example={"text": "to be"})
def echo(text):
    return text

@kernel
def ranks(x: f64[:]):
    return sorted([(v, str(i)) for i, v in enumerate(x) if v > 0.5])

@kernel(example={"price": 3.0})
def payoff(price, kind="call", point=Point(1.0)):
    return price - point.a if kind == "call" else 1 - price
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "k.py").write_text(SOURCE)
    return tmp_path / "k.py"


def run(file, name, *words):
    return invoke("run", f"{file}:{name}", *words, "--json").json


@pytest.mark.parametrize(
    ("words", "values", "mode", "length"),
    [
        ([], [2, 4, 10], "UP", None),
        (["params.k=2", "mode=down", "out=none"], [2, -2, -14], "DOWN", None),
        (["params.pair[1]=0", "f=cube", "n=4", "out=[1, 2]"], [0, 2, 16, 54], "UP", 2),
        (["params.x=[3, 1]", "params.pair.1=1"], [19, 3], "UP", None),
    ],
)
def test_the_parts_of_an_argument_can_be_given(file, words, values, mode, length):
    record = run(file, "fit", *words, "--check")
    assert record["outputs"]["params.x"]["values"] == values and record["check"]["passed"]
    assert record["result"] == [{"total": sum(values), "mode": f"Mode.{mode}"}, length]


def test_an_annotation_gives_the_class_and_a_default_the_kind(file):
    record = run(file, "plain", "point.a=2", "dtype=i16", "rest=(1, 2)")
    assert (record["result"]["dtype"], record["result"]["values"]) == ("int16", [5, 5])
    assert [run(file, "payoff", *x)["result"] for x in ([], ["kind=put"])] == [2, -2]


def test_a_container_that_changes_is_an_output(file):
    record = run(file, "tally", "--check")
    assert record["outputs"]["counts.keys"]["values"] == [1, 2, 3] and record["check"]["passed"]
    assert record["result"][0]["values"] == [2, 3]


def test_records_come_from_files_and_go_to_them(file, tmp_path):
    given, saved = tmp_path / "ps.npy", tmp_path / "o.npz"
    np.save(given, np.array([(1, 2), (3, 4)], [("x", "f8"), ("hits", "u1")]))
    record = run(file, "move", f"ps={given}", "total=2", "--check", "-o", saved)
    assert list(record["check"]["outputs"]) == ["ps.x", "ps.hits", "total"]
    assert np.load(saved)["ps"].tolist() == [(3, 2), (7, 4)] and np.load(saved)["total"] == 3
    assert run(file, "move", f"ps={given}", "total=2", "--expect", saved)["expect"]["passed"]
    again = invoke("run", f"{file}:move", "--inputs", saved, "total=2", "--expect", saved)
    assert "ps.x[0] is 5.0, but 3.0 was expected" in again.err
    assert "holds records" in invoke("run", f"{file}:ranks", f"x={given}").err
    assert "contiguous: ps" not in invoke("inspect", f"{file}:move").out


def test_only_what_changes_is_an_output_and_each_run_has_its_own(file):
    record = run(file, "scale", "options.by=3", "seen=[1]", "--check")
    values = {name: summary["values"] for name, summary in record["outputs"].items()}
    assert values == {"rows[0]": [3], "rows[1]": [3, 3], "log.count": 2, "seen": [1, 7]}
    assert record["check"]["passed"]


def test_a_list_of_tuples_is_records(file, tmp_path):
    record = run(file, "ranks", "x=[2, 0, 1]", "-o", tmp_path / "r.npy")
    assert record["result"]["f1"]["values"] == ["2", "0"]
    assert np.load(tmp_path / "r.npy").tolist() == [(1, "2"), (2, "0")]


@pytest.mark.parametrize("words", [["move"], ["scale", "seen=[1]"], ["drain"]])
def test_each_side_of_a_comparison_starts_from_the_same_arguments(file, tmp_path, words):
    (tmp_path / "plain.py").write_text(re.sub("@kernel.*", "", SOURCE))
    kernel, rival = f"{file}:{words[0]}", f"py:{tmp_path / 'plain.py'}:{words[0]}"
    for other in kernel, rival:
        done = invoke(
            "bench", kernel, *words[1:], "--against", other, "--budget=0.01", "--limits=none"
        )
        assert done.code == 0 and "differ" not in done.err
    tuned = invoke("tune", kernel, *words[1:], "--budget=0.3")
    assert tuned.code == 0 and "rejected" not in tuned.err


def test_inspect_speaks_of_the_users_own_loops_and_types(file):
    (record,) = invoke("inspect", f"{file}:ranks", "--json").json["kernels"]
    assert len(record["loops"]) == 1 and record["returns"] == "list"
    assert "while" not in invoke("inspect", f"{file}:ranks").out
    (record,) = invoke("inspect", f"{file}:scale", "--json").json["kernels"]
    assert (record["returns"], record["changes"]) == ("None", ["log"])
    assert "tuple[Fit, None]" in invoke("inspect", f"{file}:fit").out


def test_several_words_are_a_string(file):
    assert run(file, "echo")["result"] == "to be"
    assert run(file, "echo", "text=or not")["result"] == "or not"


def test_c_takes_no_container(file, tmp_path):
    refused = invoke("compile", f"{file}:tally", "--emit=header", "-o", tmp_path / "k.h")
    assert "tally cannot be a C function, because 'counts'" in refused.err


def test_outputs_are_printed_saved_and_expected_by_their_paths(file, tmp_path):
    kernel, saved = f"{file}:fit", tmp_path / "o.npz"
    assert "result0.mode = Mode.UP" in invoke("run", kernel).out
    invoke("run", kernel, "-o", saved)
    assert list(np.load(saved)) == ["params.x", "result0.total", "result0.mode"]
    assert run(file, "fit", "--expect", saved)["expect"]["passed"]
    assert "result0.mode is Mode.DOWN" in invoke("run", kernel, "mode=DOWN", "--expect", saved).err


def test_the_other_commands_take_them(file, tmp_path):
    kernel = f"{file}:fit"
    assert "params" in invoke("inspect", kernel, "params.k=3").out
    assert invoke("bench", kernel, "params.k=1,2", "--budget=0.01", "--limits=none").code == 0
    invoke("compile", kernel, "--emit=header", "-o", tmp_path / "fit.h")
    assert "result_0__total" in (tmp_path / "fit.h").read_text()


@pytest.mark.parametrize(
    ("name", "word", "message"),
    [
        ("fit", "params.kk=2", "did you mean 'k'"),
        ("fit", "params.pair[1]=0.5", "params.pair[1]: this takes an integer"),
        ("fit", "mode=sideways", "its members are UP, DOWN"),
        ("fit", "f=cub", "did you mean 'cube'"),
        ("plain", "point.b=2", "point: TypeError"),
        ("payoff", "price.x=2", "whose class nothing gives"),
    ],
)
def test_mistakes(file, name, word, message):
    assert message in invoke("run", f"{file}:{name}", word).err
