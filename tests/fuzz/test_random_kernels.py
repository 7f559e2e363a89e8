"""The CI-sized run, and every kernel that once failed. Both follow KERNELCTL_TARGET."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.fuzz import cpython, damage, features, peepholes
from tests.fuzz.campaign import CI_SEEDS, try_case, try_seed
from tests.fuzz.cases import from_table
from tests.fuzz.program import ON_CPU
from tests.fuzz.worker import Worker

BATCH = 20
REGRESSIONS = tomllib.loads(Path(__file__).with_name("regressions.toml").read_text())


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


@pytest.mark.parametrize("first", CI_SEEDS[::BATCH])
def test_compiled_code_agrees_with_the_reference(worker, first):
    for seed in range(first, first + BATCH):
        if report := try_seed(worker, seed, shrink_steps=60):
            pytest.fail(report, pytrace=False)


@pytest.mark.parametrize("first", range(0, 200 if ON_CPU else 60, BATCH))
def test_compiled_code_agrees_with_untouched_python(first):
    for seed in range(first, first + BATCH):
        if report := cpython.try_seed(seed, shrink_steps=60)[1]:
            pytest.fail(report, pytrace=False)


@pytest.mark.parametrize("name", features.NAMES)
def test_a_feature_agrees_with_untouched_python(name):
    module, compared = features.feature(name), 0
    if getattr(module, "CPU_ONLY", False) and not ON_CPU:
        pytest.skip("only the CPU runs this")
    for seed in range(getattr(module, "SEEDS", 8)):
        verdicts, report = cpython.try_feature(name, seed)
        if report:
            pytest.fail(report, pytrace=False)
        compared += verdicts["equal"]
    assert compared, "every run was refused, or raised"


@pytest.mark.parametrize("first", range(0, 400 if ON_CPU else 0, 100))
def test_a_damaged_kernel_compiles_or_is_a_compile_error(first):
    outcomes = [damage.try_seed(seed) for seed in range(first, first + 100)]
    assert set(outcomes) == {"compiles", "refused"}


@pytest.mark.parametrize("name", REGRESSIONS)
def test_regression(worker, name):
    case = from_table(REGRESSIONS[name])
    if not ON_CPU and (case.inputs[0].overlap or case.builds[0].cpu):
        pytest.skip("only the CPU runs this")
    if report := try_case(worker, name, case):
        pytest.fail(report, pytrace=False)


# What NVIDIA's compilers get wrong if they are let.
MISREAD = {
    "i32": ["np.minimum(np.minimum(A, -B), -C)", "np.maximum(np.maximum(~A + 1, 0 - B), C * -1)"],
    "i64": ["A * 2 > 0", "(A << 2) <= 3", "A + A > -3", "np.minimum(abs(A), 0)", "abs(A) < 0"],
    "f32": ["abs(A) > -2", "-abs(A) < 1"],
}


@pytest.mark.parametrize("type", MISREAD)
def test_a_short_expression_that_a_driver_misread(type):
    texts = [
        re.sub("[ABC]", lambda name, at=column: f"x[i, {at}, {'ABC'.index(name[0])}]", text)
        for column, text in enumerate(MISREAD[type])
    ]
    assert list(peepholes.failures(type, texts)) == []


def test_short_random_expressions():
    for seed in range(4):
        assert list(peepholes.failures(*peepholes.generate(seed, 6), seed)) == []
