"""Whether two arrays agree, and where they do not."""

from typing import Any, NamedTuple

import numpy as np

from kernelctl.inputs.data import chunks, index_text
from kernelctl.ir.dtypes import is_float, is_inexact
from kernelctl.ir.types import BY_NUMPY_NAME


class Tolerance(NamedTuple):
    """Without `rtol` the dtype decides. Without `atol`, each element is judged by its own size."""

    rtol: float | None = None
    atol: float | None = None
    max_mismatch: float = 0.0  # the fraction of each output that may differ

    @property
    def allows_rounding(self) -> bool:
        """Whether the user left room for an element's own rounding error."""
        return self.atol is None and self.rtol != 0


class Comparison(NamedTuple):
    name: str
    passed: bool
    elements: int
    mismatches: int
    rtol: float
    atol: float
    max_error: float  # the largest finite difference between floats
    detail: str  # the first mismatch, or ""
    within_bound: int = 0  # the elements that match only thanks to their rounding bounds

    def describe(self) -> str:
        if not self.detail:
            return f"{self.name} matches"
        if not self.mismatches:
            return self.detail
        atol = f", atol {self.atol:.3g}" if self.atol else ""
        limits = f" (rtol {self.rtol:.3g}{atol})" if self.rtol or self.atol else ""
        if self.elements == 1:
            return self.detail + limits
        share = f"{self.mismatches:,} of {self.elements:,} elements"
        return f"{self.name} differs in {share}{limits}; first, {self.detail}"


def compare(
    name: str, actual: Any, expected: Any, tolerance: Tolerance, bounds: np.ndarray | None = None
) -> Comparison:
    """Integers compare exactly, and NaNs match. Each element may be off by its own bound more."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        detail = f"{name} has shape {actual.shape}, but {expected.shape} was expected"
        return Comparison(name, False, actual.size, 0, 0.0, 0.0, 0.0, detail)
    if expected.dtype == object:  # what NumPy makes of a Python integer past 64 bits
        detail = f"{name} is {actual}, but an integer of more than 64 bits was expected"
        return Comparison(name, False, actual.size, 0, 0.0, 0.0, 0.0, detail)
    if "U" in (actual.dtype.kind, expected.dtype.kind):
        passed = actual.tolist() == expected.tolist()
        detail = "" if passed else f"{name} is {actual}, but {expected} was expected"
        return Comparison(name, passed, actual.size, 0, 0.0, 0.0, 0.0, detail)
    if "c" in (actual.dtype.kind, expected.dtype.kind):
        actual = actual.astype(np.result_type(actual, 1j), copy=False)
    inexact = is_inexact(actual.dtype)
    rtol, atol, floor = _limits(actual.dtype, tolerance) if inexact else (0.0, 0.0, 0.0)
    mismatches, within_bound, max_error, detail = 0, 0, 0.0, ""
    arrays = (actual, expected) if bounds is None else (actual, expected, bounds)
    for start, got, wanted, *bound in chunks(*arrays):
        if inexact:
            wrong, error = _float_mismatches(got, wanted, rtol, atol + floor)
            max_error = max(max_error, error)
        else:
            wrong = _integer_mismatches(got, wanted)
        if bound:
            beyond = _float_mismatches(got, wanted, rtol, atol + floor + bound[0])[0]
            excused = wrong & (bound[0] > 0) & (~beyond | np.isinf(bound[0]))
            within_bound += int(np.count_nonzero(excused))
            wrong &= ~excused
        if (count := int(np.count_nonzero(wrong))) and not detail:
            first = int(wrong.argmax())
            place = index_text(start + first, actual.shape) if actual.shape else ""
            found, meant = _spelt_apart(got[first], wanted[first])
            detail = f"{name}{place} is {found}, but {meant} was expected"
            if bound and bound[0][first]:
                detail += f", with a rounding bound of {bound[0][first]:.2g}"
        mismatches += count
    # The allowance is nudged up so that 29 in 100 is within 29%, which rounds down as a float.
    passed = mismatches <= tolerance.max_mismatch * actual.size * (1 + 1e-12)
    figures = actual.size, mismatches, rtol, atol, max_error
    return Comparison(name, passed, *figures, detail, within_bound)


def lacking(name: str, is_expected: bool) -> Comparison:
    """For a part of a result that only one side has, as when the other gave None."""
    detail = f"{name} is missing" if is_expected else f"{name} was not expected"
    return Comparison(name, False, 0, 0, 0.0, 0.0, 0.0, detail)


def _spelt_apart(got: np.generic, wanted: np.generic) -> tuple[str, str]:
    """An f32 and an f64 that differ may both be 0.1 at their own precisions."""
    if got.dtype != wanted.dtype:
        return str(got.item()), str(wanted.item())
    return str(got), str(wanted)


def _limits(dtype: np.dtype, tolerance: Tolerance) -> tuple[float, float, float]:
    """`rtol`, `atol`, and what underflow may lose, since a subnormal has few digits."""
    format = BY_NUMPY_NAME[dtype.name].format
    rtol = format.rtol if tolerance.rtol is None else tolerance.rtol
    floor = format.smallest_normal if tolerance.allows_rounding else 0.0
    return rtol, tolerance.atol or 0.0, floor


def _float_mismatches(
    got: np.ndarray, wanted: np.ndarray, rtol: float, atol: float | np.ndarray
) -> tuple[np.ndarray, float]:
    with np.errstate(all="ignore"):
        wide = np.complex128 if got.dtype.kind == "c" else np.float64
        got, wanted = got.astype(wide), wanted.astype(wide)
        errors = np.abs(got - wanted)
        finite = np.isfinite(errors)
        close = (finite & (errors <= atol + rtol * np.abs(wanted))) | (got == wanted)
        close |= np.isnan(got) & np.isnan(wanted)
    return ~close, float(errors.max(initial=0, where=finite))


def _integer_mismatches(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if not is_float(wanted.dtype):
        return got != wanted
    # Against a float, NumPy would round an integer above 2^53 first.
    with np.errstate(all="ignore"):
        return (got != wanted) | (got != wanted.astype(got.dtype))
