"""Whose rules a function follows: Python's, or Numba's with its decorator's options."""

from types import FunctionType
from typing import Any, Literal, NamedTuple

from kernelctl.errors import CompileError
from kernelctl.ir.types import Type

OBJECT_MODE_HINT = "nothing falls back to Python; do that part outside the function"
_MARK = "__kernelctl_dialect__"


class Dialect(NamedTuple):
    """It chooses a row of the front end's `rules/`, and the reference's translator."""

    name: Literal["python", "numba"] = "python"
    error_model: Literal["python", "numpy"] = "numpy"  # whether dividing floats by zero raises
    parallel: bool = True  # whether prange differs from range
    signatures: tuple[Any, ...] = ()  # each a `numba_types.Signature`; none allows any types
    locals: tuple[tuple[str, Type], ...] = ()  # the variables that have a fixed type
    object_mode: bool = False  # which is refused when the function is compiled
    inherits: bool = False  # its decorator names no error model
    is_inlined: bool = False  # inline="always"

    def called_by(self, caller: "Dialect") -> "Dialect":
        """Numba lets a caller's options reach its callee. An inlined one keeps none of its own."""
        if caller.name != "numba" or self.object_mode:
            return self
        if self.is_inlined:
            return self._replace(
                error_model=caller.error_model, parallel=caller.parallel, signatures=(), locals=()
            )
        inherits = self.inherits and not self.signatures
        return self._replace(error_model=caller.error_model) if inherits else self

    @property
    def reads_annotations(self) -> bool:
        return self.name == "python"

    def require_supported(self) -> None:
        if self.object_mode:
            raise CompileError("object mode (forceobj) is not supported", hint=OBJECT_MODE_HINT)


PYTHON = Dialect()


def dialect_of(function: Any) -> Dialect:
    """That of a plain function. `functools.wraps` copies the mark, which then means nothing."""
    code, dialect = getattr(function, "__dict__", {}).get(_MARK, (None, PYTHON))
    return dialect if code is getattr(function, "__code__", None) else PYTHON


def with_dialect(function: FunctionType, dialect: Dialect) -> FunctionType:
    """A marked copy, since one function may be decorated several times."""
    code, defaults = function.__code__, function.__defaults__
    copy = FunctionType(
        code, function.__globals__, function.__name__, defaults, function.__closure__
    )
    for name in "__kwdefaults__", "__qualname__", "__module__", "__doc__":
        setattr(copy, name, getattr(function, name))
    setattr(copy, _MARK, (code, dialect))
    return copy
