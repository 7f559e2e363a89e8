"""Whether two arrays agree, and where they do not."""

from typing import Any, NamedTuple

import numpy as np

from kernelctl.runtime.inputs.conversion import chunks, index_text

_DEFAULT_RTOL = {4: 1e-4, 8: 1e-10}  # by the bytes of a float


class Tolerance(NamedTuple):
    """Without `rtol` the dtype decides, and without `atol` the largest expected magnitude does."""

    rtol: float | None = None
    atol: float | None = None
    max_mismatch: float = 0.0  # the fraction of each output that may differ


class Comparison(NamedTuple):
    name: str
    passed: bool
    elements: int
    mismatches: int
    rtol: float
    atol: float
    max_error: float  # the largest finite difference between floats
    detail: str  # the first mismatch, or ""

    def describe(self) -> str:
        if not self.detail:
            return f"{self.name} matches"
        if not self.mismatches:
            return self.detail
        limits = f" (rtol {self.rtol:.3g}, atol {self.atol:.3g})" if self.rtol or self.atol else ""
        if self.elements == 1:
            return self.detail + limits
        share = f"{self.mismatches:,} of {self.elements:,} elements"
        return f"{self.name} differs in {share}{limits}; first, {self.detail}"


def compare(name: str, actual: Any, expected: Any, tolerance: Tolerance) -> Comparison:
    """Integers compare exactly, and NaNs match."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        detail = f"{name} has shape {actual.shape}, but {expected.shape} was expected"
        return Comparison(name, False, actual.size, 0, 0.0, 0.0, 0.0, detail)
    inexact = actual.dtype.kind == "f"
    rtol, atol = _limits(actual, expected, tolerance) if inexact else (0.0, 0.0)
    mismatches, max_error, detail = 0, 0.0, ""
    for start, got, wanted in chunks(actual, expected):
        if inexact:
            wrong, error = _float_mismatches(got, wanted, rtol, atol)
            max_error = max(max_error, error)
        else:
            wrong = _integer_mismatches(got, wanted)
        if (count := int(np.count_nonzero(wrong))) and not detail:
            first = int(wrong.argmax())
            place = index_text(start + first, actual.shape) if actual.shape else ""
            detail = f"{name}{place} is {got[first]!s}, but {wanted[first]!s} was expected"
        mismatches += count
    # The allowance is nudged up so that 29 in 100 is within 29%, which rounds down as a float.
    passed = mismatches <= tolerance.max_mismatch * actual.size * (1 + 1e-12)
    return Comparison(name, passed, actual.size, mismatches, rtol, atol, max_error, detail)


def _limits(actual: np.ndarray, expected: np.ndarray, tolerance: Tolerance) -> tuple[float, float]:
    rtol = _DEFAULT_RTOL[max(actual.itemsize, 4)] if tolerance.rtol is None else tolerance.rtol
    if tolerance.atol is not None:
        return rtol, tolerance.atol
    magnitudes = (np.abs(piece.astype(np.float64)) for _, piece in chunks(expected))
    largest = max((x.max(initial=0, where=np.isfinite(x)) for x in magnitudes), default=0)
    return rtol, rtol * float(largest)


def _float_mismatches(
    got: np.ndarray, wanted: np.ndarray, rtol: float, atol: float
) -> tuple[np.ndarray, float]:
    with np.errstate(all="ignore"):
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        errors = np.abs(got - wanted)
        close = np.isclose(got, wanted, rtol, atol, equal_nan=True)
    return ~close, float(errors.max(initial=0, where=np.isfinite(errors)))


def _integer_mismatches(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if wanted.dtype.kind != "f":
        return got != wanted
    # Against a float, NumPy would round an integer above 2^53 first.
    with np.errstate(all="ignore"):
        return (got != wanted) | (got != wanted.astype(got.dtype))
