"""Numba's exceptions, which all mean a CompileError, and its warnings, for filters to name."""

from kernelctl.errors import CompileError

NumbaError = TypingError = UnsupportedError = LoweringError = CompileError
NumbaTypeError = NumbaValueError = NumbaNotImplementedError = CompileError


class NumbaWarning(Warning):
    pass


class NumbaPerformanceWarning(NumbaWarning):
    pass


class NumbaDeprecationWarning(NumbaWarning, DeprecationWarning):
    pass


class NumbaPendingDeprecationWarning(NumbaWarning, PendingDeprecationWarning):
    pass


class NumbaParallelSafetyWarning(NumbaWarning):
    pass


class NumbaTypeSafetyWarning(NumbaWarning):
    pass


class NumbaExperimentalFeatureWarning(NumbaWarning):
    pass


__all__ = [name for name in dir() if name.endswith(("Error", "Warning")) and name != "CompileError"]
