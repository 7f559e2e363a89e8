"""Chooses the row for a dialect."""

from kernelctl.frontend.rules.python import PythonRules
from kernelctl.language.dialects import Dialect


def rules_for(dialect: Dialect) -> PythonRules:
    return PythonRules(dialect)
