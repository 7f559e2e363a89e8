import numpy as np
import pytest

from kernelctl.checking.comparison import Tolerance, compare
from kernelctl.inputs.outputs import summarise

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("dtype", "actual", "expected", "tolerance", "passed"),
    [
        ("f4", [1.00009], [1], {}, True),
        ("f4", [1.00011], [1], {}, False),
        ("f8", [1 + 0.9e-10], [1], {}, True),
        ("f8", [1 + 1.1e-10], [1], {}, False),
        ("f4", [100, 0.009], [100, 0], {}, False),
        ("f4", [100, 0.009], [100, 0], {"atol": 0.01}, True),
        ("f4", [1e6, 0, 0, 0], [1e6, 50, -70, 3], {}, False),
        ("f8", [1e6, 1e-20], [1e6, 2e-20], {"rtol": 0.1}, False),
        ("f4", [0], [1e-40], {}, True),
        ("f4", [0], [1e-40], {"rtol": 0}, False),
        ("f4", [0], [1e-37], {}, False),
        ("f4", [INF, 1.1], [INF, 1], {}, False),
        ("f4", [1.1], [1], {"rtol": 0.11}, True),
        ("f4", [1.1], [1], {"rtol": 0.06}, False),
        ("f4", [NAN, INF, -INF], [NAN, INF, -INF], {}, True),
        ("f4", [NAN], [1], {}, False),
        ("f4", [1], [NAN], {}, False),
        ("f4", [1], [INF], {}, False),
        ("f4", [-INF], [INF], {}, False),
        ("f8", [], [], {}, True),
        ("f8", [1, 1], [1], {"max_mismatch": 1}, False),
        ("i8", [2**62 + 1], [2**62], {"rtol": 0.5, "atol": 9}, False),
        ("i4", [1] * 29 + [0] * 71, [0] * 100, {"max_mismatch": 0.29}, True),
        ("i4", [1] * 30 + [0] * 70, [0] * 100, {"max_mismatch": 0.29}, False),
    ],
)
def test_what_matches(dtype, actual, expected, tolerance, passed):
    arrays = np.array(actual, dtype), np.array(expected, dtype)
    assert compare("y", *arrays, Tolerance(**tolerance)).passed is passed


def test_a_bound_serves_only_its_own_element():
    actual, expected = np.array([0.5, 0.5, 0.0, NAN]), np.zeros(4)
    result = compare("y", actual, expected, Tolerance(), np.array([1, 0.25, 9, 9]))
    assert (result.mismatches, result.within_bound) == (2, 1)
    assert result.detail == "y[1] is 0.5, but 0.0 was expected, with a rounding bound of 0.25"
    large = np.array([2**62 + 1]), np.array([2**62])
    assert not compare("y", *large, Tolerance(), np.zeros(1)).passed


def test_integers_compare_exactly_with_floats():
    assert compare("y", np.array([3]), np.array([3.0]), Tolerance()).passed
    assert not compare("y", np.array([2**53 + 1]), np.array([2.0**53]), Tolerance()).passed


def test_the_first_mismatch_is_located_in_any_layout():
    expected = np.zeros((700, 500), np.int32)
    actual = np.asfortranarray(expected)
    actual[600, 3] = actual[650, 1] = 7
    assert compare("y", actual, expected, Tolerance()).describe() == (
        "y differs in 2 of 350,000 elements; first, y[600, 3] is 7, but 0 was expected"
    )


def test_a_summary_is_of_the_finite_elements():
    array = np.arange(400_000, dtype=np.float32)
    array[[0, -1]] = NAN, INF
    summary = summarise(array)
    assert (summary["min"], summary["max"], summary["non_finite"]) == (1, 399_998, 2)
    assert summary["mean"] == pytest.approx(199_999.5) and "values" not in summary
    assert summarise(np.full(4, 1e308))["mean"] == 1e308
    assert "min" not in summarise(np.empty((0, 3)))


def test_numbers_of_two_precisions_are_shown_to_differ():
    detail = compare("o", np.float64([0.1]), np.float32([0.1]), Tolerance()).detail
    assert detail == "o[0] is 0.1, but 0.10000000149011612 was expected"


def test_an_integer_past_64_bits_is_a_mismatch():
    assert not compare("result", np.int64(0), 1 << 64, Tolerance()).passed
