"""The optional packages that plots and traces need."""

from importlib import import_module
from types import ModuleType

from kernelctl.errors import ArgumentError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ArgumentError(
            f"{purpose} needs the package {module.partition('.')[0]} ({error})",
            hint=f"pip install 'kernelctl[{extra}]'",
        ) from None
