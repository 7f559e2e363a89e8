"""Chooses the row for a dialect."""

from kernelctl.frontend.rules.python import PythonRules
from kernelctl.language.dialects import Dialect


def rules_for(dialect: Dialect) -> PythonRules:
    if dialect.name == "python":
        return PythonRules(dialect)
    from kernelctl.frontend.rules.numba import NumbaRules

    return NumbaRules(dialect)
